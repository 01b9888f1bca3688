"""What ./dev installs for the tests is left neither running nor enabled."""

import os

import pytest

from harness.programs import ROOT, run

pytestmark = pytest.mark.no_sanitizer

# Its maintainer script does what debhelper's would.
SERVER = {
    "DEBIAN/control": "Package: made-up-server\nVersion: 1\nArchitecture: all\n"
                      "Maintainer: Nobody <nobody@tracerd.invalid>\nDescription: a server\n",
    "DEBIAN/postinst": "#!/bin/sh -e\nupdate-rc.d made-up defaults\n"
                       "deb-systemd-helper enable made-up.service\n"
                       "if ! [ -x /usr/sbin/policy-rc.d ] || /usr/sbin/policy-rc.d made-up start\n"
                       "then /etc/init.d/made-up start; fi\n",
    "etc/init.d/made-up": "#!/bin/sh\n### BEGIN INIT INFO\n# Provides: made-up\n"
                          "# Default-Start: 2 3 4 5\n# Default-Stop: 0 1 6\n### END INIT INFO\n"
                          "case $1 in start) touch /etc/made-up.running;;\n"
                          "stop) rm -f /etc/made-up.running;; esac\n",
    "usr/lib/systemd/system/made-up.service":
        "[Service]\nExecStart=/bin/true\n[Install]\nWantedBy=multi-user.target\n",
}
# Nothing that happens in here reaches the machine.
SANDBOX = """
    mount -t tmpfs none layers
    for place in etc usr var; do
        mkdir layers/$place layers/$place-work
        mount -t overlay -o lowerdir=/$place,upperdir=layers/$place,workdir=layers/$place-work \\
            none /$place || exit 77
    done
    mount -t tmpfs none /run
    rm -f /usr/sbin/policy-rc.d /var/lib/dpkg/updates/* /var/lib/dpkg/lock*
    : >/var/lib/dpkg/status
    [ -z "$POLICY" ] || install "$POLICY" /usr/sbin/policy-rc.d
    "$@" >&2
    ls /etc/made-up.running /etc/rc?.d/S*made-up /etc/systemd/system/*/made-up.service \\
        /usr/sbin/policy-rc.d 2>/dev/null || true
"""


def test_a_server_is_left_neither_running_nor_enabled(folder):
    files = {**{f"server/{name}": text for name, text in SERVER.items()},
             "bin/apt-get": "#!/bin/sh\n[ $1 = update ] || dpkg --install server.deb\n",
             "allow": "#!/bin/sh\n"}
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
        (folder / name).chmod(0o755)
    (folder / "layers").mkdir()
    (folder / "server/DEBIAN").chmod(0o755)
    run("dpkg-deb", "--build", folder / "server")

    def left_by(*command, policy=""):
        result = run("unshare", "--mount", "sh", "-ec", SANDBOX, "sh", *command, cwd=folder,
                     status=None, env={**os.environ, "POLICY": policy,
                                       "PATH": f"{folder}/bin:{os.environ['PATH']}"})
        if result.returncode == 77:
            pytest.skip("It needs overlayfs: load that module")
        assert result.returncode == 0, result.stderr
        return result.stdout.split()

    assert {"/etc/made-up.running", "/etc/rc2.d/S01made-up",
            "/etc/systemd/system/multi-user.target.wants/made-up.service"} <= \
        set(left_by("apt-get", "install"))
    install = ROOT / "tools/install-packages", "made-up-server"
    assert left_by(*install) == []
    assert left_by(*install, policy="allow") == ["/usr/sbin/policy-rc.d"]
