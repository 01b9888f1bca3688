"""Debian's kernel and the stand-in PMUs, fetched and built once into the user's cache."""

import fcntl
import hashlib
import os
import re
import shutil
import subprocess
from pathlib import Path

from harness.programs import run

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tracerd-guest"
# Each folder in this one holds the source of a module, with its Kbuild.
STAND_INS = Path(__file__).resolve().parents[1] / "pmu"
# A series that Debian offers besides its usual one, such as 6.12.
SERIES = os.environ.get("TRACERD_GUEST_KERNEL", "")
# In the order that they load. Some kernels have a few of them built in.
DRIVERS = ("virtio_ring", "virtio", "virtio_pci_modern_dev", "virtio_pci_legacy_dev", "virtio_pci",
           "virtio_console", "netfs", "fscache", "9pnet", "9pnet_virtio", "9p", "overlay")
DECOMPRESSORS = {"XZ": ("xz", b"\xfd7zXZ\0"), "ZSTD": ("zstd", b"\x28\xb5\x2f\xfd")}
SETUP_PATIENCE = 1200  # seconds


def cached(kind, inputs, fill):
    """A folder that `fill` has filled for these inputs. Other processes wait for it."""
    folder = CACHE / f"{kind}-{hashlib.sha1(inputs).hexdigest()[:12]}"
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(folder.with_suffix(".lock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "complete").exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            fill(folder)
            (folder / "complete").touch()
    return folder


def download_kernel(folder):
    """Uses package lists of its own, since the machine's may name a kernel that is gone."""
    lists = folder / "lists"
    (lists / "partial").mkdir(parents=True)

    def apt(program, *words):
        return run(program, "-qq", "-o", f"Dir::State::lists={lists}", "-o", f"Dir::Cache={lists}",
                   *words, cwd=folder, timeout=SETUP_PATIENCE).stdout

    def dependency(package, pattern):
        found = re.search(f"Depends: {pattern}", apt("apt-cache", "depends", package))
        assert found, f"The guest needs Debian's {package}, which apt does not offer here."
        return found[1]

    apt("apt-get", "update")
    release = dependency(f"linux-image-{SERIES}-amd64" if SERIES else "linux-image-amd64",
                         r"linux-image-(\S+)-amd64")
    apt("apt-get", "download", f"linux-image-{release}-amd64", f"linux-headers-{release}-amd64",
        f"linux-headers-{release}-common",
        dependency(f"linux-headers-{release}-amd64", r"(linux-kbuild-\S+)"))
    shutil.rmtree(lists)
    return release


def decompress_image(folder, release):
    """Doing that under emulation would double the time to boot."""
    config = (folder / f"boot/config-{release}-amd64").read_text()
    program, magic = DECOMPRESSORS[re.search(r"(?m)^CONFIG_KERNEL_(\w+)=y", config)[1]]
    packed = (folder / f"boot/vmlinuz-{release}-amd64").read_bytes()
    # Both programs complain of the code that follows the stream.
    with open(folder / "vmlinux", "wb") as image:
        subprocess.run([program, "-dc"], input=packed[packed.index(magic):], stdout=image,
                       stderr=subprocess.DEVNULL)


def unpack_kernel(folder):
    release = download_kernel(folder)
    for package in folder.glob("*.deb"):
        run("dpkg-deb", "-x", package, folder, timeout=SETUP_PATIENCE)
        package.unlink()
    for module in list(folder.glob("lib/modules/*/kernel/**/*.ko*")):
        if module.name.split(".")[0] not in DRIVERS:
            module.unlink()
        elif module.suffix == ".xz":
            run("xz", "-d", module)
    decompress_image(folder, release)

    # The packaged makefile looks for the common headers in the real /usr/src.
    headers = folder / f"usr/src/linux-headers-{release}-amd64"
    (headers / "Makefile").write_text(
        f"include {folder}/usr/src/linux-headers-{release}-common/Makefile\n")
    (folder / "headers").symlink_to(headers)


def kernel_folder():
    return cached(f"kernel{SERIES}", " ".join(DRIVERS).encode(), unpack_kernel)


def kernel_image():
    return kernel_folder() / "vmlinux"


def build_module(source):
    """The module whose source is in this folder, built for the guest's kernel."""
    headers = kernel_folder() / "headers"
    files = sorted(source.iterdir())

    def build(folder):
        for file in files:
            shutil.copy(file, folder)
        # Type information needs the kernel's own, which is not among the headers.
        run("make", "-j2", "-C", headers, f"M={folder}", "CONFIG_DEBUG_INFO_BTF_MODULES=",
            "modules", timeout=SETUP_PATIENCE)

    inputs = os.readlink(headers).encode() + b"".join(file.read_bytes() for file in files)
    [module] = cached(source.name, inputs, build).glob("*.ko")
    return module


def kernel_modules():
    """The drivers, then the stand-ins."""
    found = {module.stem: module for module in kernel_folder().glob("lib/modules/*/kernel/**/*.ko")}
    return [*(found[driver] for driver in DRIVERS if driver in found),
            *(build_module(kbuild.parent) for kbuild in sorted(STAND_INS.glob("*/Kbuild")))]
