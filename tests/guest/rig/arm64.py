"""
Debian's arm64 kernel under QEMU. Its /usr is the sysroot, and it sees the arm64 build at the path
of the host's. So the same command runs the arm64 programs there and the x86-64 ones here.
"""

import re
from pathlib import Path

from harness.programs import BUILD, ROOT

from .guest import COMMON_ARGUMENTS, Guest
from .initrd import build_initrd

SYSROOT = (ROOT / "build/sysroot-arm64").resolve()
ARM64_BUILD = ROOT / "build/arm64"
# In the order that they load.
DRIVERS = ("virtio_pci_modern_dev", "virtio_pci_legacy_dev", "virtio_pci", "virtio_console",
           "netfs", "fscache", "9pnet", "9pnet_virtio", "9p")
# It signs return addresses, by QEMU's quick algorithm in place of Arm's.
CPU = "max,pauth-impdef=on,sve=off"
# Under emulation every interrupt is slow, and the kernel would keep lowering its highest rate.
ARGUMENTS = "console=ttyAMA0 mitigations=off sysctl.kernel.perf_cpu_time_max_percent=0"


def newest_kernel():
    images = list(SYSROOT.glob("boot/vmlinuz-*"))
    assert images and (ARM64_BUILD / "tracerd").exists(), \
        "The arm64 guest needs what `./dev test arm64` prepares."
    return max(images, key=lambda image: [int(part) for part in re.findall(r"\d+", image.name)])


class Arm64Guest(Guest):
    def __init__(self, cpus=2):
        super().__init__("plain", cpus)

    def read_only_folders(self):
        return {Path("/usr"): SYSROOT / "usr", ROOT: ROOT, BUILD.parent: BUILD.parent,
                BUILD: ARM64_BUILD}

    def emulator(self, kind, shares):
        image = newest_kernel()
        modules = SYSROOT / "lib/modules" / image.name.removeprefix("vmlinuz-")
        drivers = [next(modules.rglob(f"{driver}.ko")) for driver in DRIVERS]
        initrd = build_initrd(self.folder, shares, {"bin/busybox": SYSROOT / "bin/busybox"},
                              drivers)
        return ["qemu-system-aarch64", "-M", "virt", "-cpu", CPU, "-kernel", image,
                "-initrd", initrd, "-append", f"{COMMON_ARGUMENTS} {ARGUMENTS}"]
