"""What the arm64 build does besides recording."""

import pytest

from guest.rig.arm64 import ARM64_BUILD, SYSROOT
from harness.programs import BUILD, ROOT, run, tracectl

UNIT_TESTS = sorted(path.stem for path in (ROOT / "tests/unit").glob("test_*.c"))


@pytest.mark.parametrize("name", UNIT_TESTS)
def test_the_unit_tests_pass(machine, name):
    """A native build of the package runs them."""
    machine.shell("[ -d /dev/pts ] || { mkdir /dev/pts; busybox mount -t devpts pts /dev/pts; }")
    result = machine.run(BUILD / "tests" / name, timeout=600)
    assert "[  PASSED  ]" in result.stdout + result.stderr


def test_the_package_holds_programs_that_run(machine, monkeypatch):
    """`./dev package` fails on any error of lintian's."""
    monkeypatch.setenv("TRACERD_PREBUILT", str(ARM64_BUILD))
    monkeypatch.setenv("XDG_CACHE_HOME", str(SYSROOT.parents[1]))
    package = run(ROOT / "dev", "package", "--arm64", machine.folder, timeout=900).stdout.strip()
    fields = run("dpkg-deb", "--field", package, "Architecture", "Depends").stdout
    run("dpkg-deb", "--extract", package, machine.folder / "root")

    assert "Architecture: arm64" in fields and "libdw1" in fields and "libipt" not in fields
    assert machine.run(machine.folder / "root/usr/bin/tracectl", "--version").stdout == \
        tracectl("--version").stdout
