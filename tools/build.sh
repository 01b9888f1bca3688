# shellcheck shell=bash
# The builds, and the package.

# build KIND [TARGET...]
build() {
	local folder=build/$1 compiler=${CC:-cc} options=(-Dwerror=true)
	# These builds are run once, so they are made quickly, with line tables only.
	local quick=(-Doptimization=0 -Ddebug=false) flags='-g1 -fno-sanitize-recover=all'

	case $1 in
	default) ;;
	asan) options+=("${quick[@]}" "-Dc_args=$flags" '-Db_sanitize=address,undefined') ;;
	tsan) options+=("${quick[@]}" "-Dc_args=$flags" -Db_sanitize=thread) ;;
	fuzz)
		compiler=clang
		# GCC checks these two. clang 14 overlooks cleanup functions, and flags every enum.
		flags+=' -fsanitize=fuzzer-no-link -Wno-unused-variable -Wno-conversion'
		options+=(-Doptimization=1 -Ddebug=false "-Dc_args=$flags" -Db_lundef=false
			'-Db_sanitize=address,undefined')
		;;
	arm64)
		sysroot_need_libraries || return
		options+=(-Ddebug=false -Dc_args=-g1 --cross-file "$SYSROOT/cross.ini")
		;;
	*) fail "there is no build called '$1'. The kinds are default, asan, tsan, fuzz and arm64." ;;
	esac

	announce "Building $folder"
	# meson keeps the compiler and the flags that a folder was first given.
	[[ $(cat "$folder/options" 2>/dev/null) == "$compiler ${options[*]}" ]] || rm -rf "$folder"
	mkdir -p "$folder"
	echo "$compiler ${options[*]}" >"$folder/options"
	# Configuring again finds new packages, such as cmocka.
	[[ ! -f $folder/build.ninja ]] || options+=(--reconfigure)
	CC=$compiler meson setup "${options[@]}" "$folder" >"$folder/setup.log" 2>&1 || {
		tail -n 20 "$folder/setup.log" >&2
		return 1
	}
	[[ -t 2 ]] || set -- "$1" --quiet "${@:2}"
	ninja -C "$folder" -k 10 "${@:2}" >&2
}

dev_build() {
	if [[ ${1:-} == fuzz ]]; then
		need_to_build "${FUZZ_PACKAGES[@]}"
		build fuzz fuzzers
	else
		need_to_build
		[[ ${1:-} != arm64 ]] || need_to_cross_compile
		build "${1:-default}" tracerd tracectl
	fi
}

# dpkg-buildpackage writes beside the source, so it works on a copy.
dev_package() {
	local output work command=(dpkg-buildpackage --build=binary --no-sign)
	need_to_build "${PACKAGING_PACKAGES[@]}"
	if [[ ${1:-} == --arm64 ]]; then
		shift
		need_to_cross_compile
		sysroot_need_libraries
		command=(env "TRACERD_SYSROOT=$SYSROOT" DEB_BUILD_OPTIONS=nocheck
			"${command[@]}" --host-arch arm64 --no-check-builddeps)
	fi
	output=${1:-build/package}
	work=$(mktemp -d)
	# shellcheck disable=SC2064 # the variable is gone by then
	trap "rm -rf '$work'" EXIT
	mkdir -p "$output" "$work/tracerd"
	tar c --exclude=./build --exclude=./.git --exclude=__pycache__ . | tar x -C "$work/tracerd"
	(cd "$work/tracerd" && "${command[@]}") >&2
	lintian --allow-root --fail-on error "$work"/tracerd_*.deb >&2
	cp "$work"/*.deb "$output"
	echo "$output/$(basename "$work"/tracerd_*.deb)"
}
