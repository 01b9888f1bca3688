# shellcheck shell=bash
# Debian's arm64 packages, unpacked into a folder. This machine's own packages and lists stay as they are.

SYSROOT=${XDG_CACHE_HOME:-$HOME/.cache}/tracerd/sysroot-arm64
# The sysroot is also the arm64 guest's /usr.
SYSROOT_GUEST_PACKAGES=(
	busybox-static coreutils dash libc-bin linux-image-arm64 linux-perf musl-dev nodejs
	openjdk-17-jre-headless python3 strace systemtap-sdt-dev util-linux
)

# sysroot_apt ARGUMENT...: apt-get for an arm64 machine on which nothing is installed.
sysroot_apt() {
	local state=$SYSROOT/.apt
	apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o Debug::NoLocking=true \
		-o "Dir::State::lists=$state/lists" -o "Dir::State::status=$state/status" \
		-o "Dir::Cache=$state" -o "APT::Sandbox::User=$(id -un)" "$@" >&2
}

# The package's entry goes into apt's private status, so that it is not fetched again. DEBIAN/
# tells dpkg-shlibdeps which package each library comes from.
sysroot_unpack() {
	local control=$SYSROOT/.apt/control table
	dpkg-deb --fsys-tarfile "$1" | tar x -C "$SYSROOT" --keep-directory-symlink --no-same-owner \
		--exclude=./usr/share/{doc,locale,man}
	rm -rf "$control"
	dpkg-deb --control "$1" "$control"
	for table in shlibs symbols; do
		[[ ! -f $control/$table ]] || cat "$control/$table" >>"$SYSROOT/DEBIAN/$table"
	done
	printf '%s\nStatus: install ok installed\n\n' "$(<"$control/control")" >>"$SYSROOT/.apt/status"
	rm "$1"
}

# An absolute link would lead out of the sysroot.
sysroot_mend_links() {
	local link
	find "$SYSROOT/usr" -type l -lname '/*' -print0 | while read -rd '' link; do
		ln -sfnr "$SYSROOT$(readlink "$link")" "$link"
	done
}

# sysroot_need PACKAGE...: unpacks those that it lacks, and what they depend on.
sysroot_need() (
	local folder package missing
	mkdir -p "$SYSROOT"/{.apt/{lists,archives}/partial,DEBIAN,usr/{bin,lib,sbin}}
	exec 9>>"$SYSROOT/.apt/status"
	flock 9
	mapfile -t missing < <(comm -23 <(printf '%s\n' "$@" | sort -u) \
		<(sed -n 's/^Package: //p' "$SYSROOT/.apt/status" | sort -u))
	((${#missing[@]})) || return 0

	announce "Unpacking for arm64: ${missing[*]}"
	for folder in bin lib sbin; do
		ln -sfn "usr/$folder" "$SYSROOT/$folder"
	done
	sysroot_apt update || return
	sysroot_apt install --download-only --no-install-recommends --no-upgrade "${missing[@]}" || return
	for package in "$SYSROOT"/.apt/archives/*.deb; do
		[[ ! -f $package ]] || sysroot_unpack "$package" || return
	done
	sysroot_mend_links
)

# Gives the sysroot the libraries that debian/control lists, and meson a file that describes it.
sysroot_need_libraries() {
	local libraries
	mapfile -t libraries < <(build_dependencies arm64 | sed -n 's/^\(.*-dev\)\( .*\)\?$/\1/p')
	sysroot_need libc6-dev libgcc-12-dev "${libraries[@]}" || return
	# The tests run as root, and find it by this link.
	mkdir -p build
	ln -sfn "$SYSROOT" build/sysroot-arm64
	[[ -f $SYSROOT/cross.ini ]] || cat >"$SYSROOT/cross.ini" <<-END
		[binaries]
		c = ['aarch64-linux-gnu-gcc', '--sysroot=$SYSROOT']
		ar = 'aarch64-linux-gnu-ar'
		strip = 'aarch64-linux-gnu-strip'
		pkgconfig = 'pkgconf'

		[properties]
		sys_root = '$SYSROOT'
		pkg_config_libdir = ['$SYSROOT/usr/lib/aarch64-linux-gnu/pkgconfig', '$SYSROOT/usr/share/pkgconfig']

		[host_machine]
		system = 'linux'
		cpu_family = 'aarch64'
		cpu = 'aarch64'
		endian = 'little'
	END
}

# Python's bytecode is the same on every architecture, and slow to make under emulation.
sysroot_need_guest() {
	sysroot_need "${SYSROOT_GUEST_PACKAGES[@]}" &&
		/usr/bin/python3 -m compileall -qq -s "$SYSROOT" -p / "$SYSROOT"/usr/lib/python3.*
}
