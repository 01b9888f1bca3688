"""Debian's kernel and the stand-in PMU, fetched and built once into the user's cache."""

import fcntl
import hashlib
import lzma
import os
import re
import shutil
from pathlib import Path

from harness.programs import run

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tracerd-guest"
PMU_SOURCE = Path(__file__).resolve().parents[1] / "pmu"
# In the order that they load.
DRIVERS = ("virtio_ring", "virtio", "virtio_pci_modern_dev", "virtio_pci_legacy_dev", "virtio_pci",
           "virtio_console", "netfs", "fscache", "9pnet", "9pnet_virtio", "9p", "overlay")
XZ_MAGIC = b"\xfd7zXZ\0"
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

    apt("apt-get", "update")
    found = re.search(r"linux-image-((\d+\.\d+)\S*)-amd64",
                      apt("apt-cache", "depends", "linux-image-amd64"))
    assert found, "The guest needs Debian's linux-image-amd64, which apt does not offer here."
    release, series = found.groups()
    apt("apt-get", "download", f"linux-image-{release}-amd64", f"linux-kbuild-{series}",
        f"linux-headers-{release}-amd64", f"linux-headers-{release}-common")
    shutil.rmtree(lists)
    return release


def unpack_kernel(folder):
    release = download_kernel(folder)
    for package in folder.glob("*.deb"):
        members = []
        if package.name.startswith("linux-image"):
            members = ["./boot/vmlinuz-*", *(f"*/{driver}.ko" for driver in DRIVERS)]
        run("sh", "-c", 'dpkg-deb --fsys-tarfile "$0" | tar x --wildcards "$@"', package, *members,
            cwd=folder, timeout=SETUP_PATIENCE)
        package.unlink()

    # The packaged makefile looks for the common headers in the real /usr/src.
    headers = folder / f"usr/src/linux-headers-{release}-amd64"
    (headers / "Makefile").write_text(
        f"include {folder}/usr/src/linux-headers-{release}-common/Makefile\n")
    (folder / "headers").symlink_to(headers)

    # Decompressing under emulation would double the time to boot.
    packed = next(folder.glob("boot/vmlinuz-*")).read_bytes()
    (folder / "vmlinux").write_bytes(
        lzma.LZMADecompressor().decompress(packed[packed.index(XZ_MAGIC):]))


def kernel_folder():
    return cached("kernel", " ".join(DRIVERS).encode(), unpack_kernel)


def kernel_image():
    return kernel_folder() / "vmlinux"


def kernel_modules():
    """The drivers, then the stand-in."""
    kernel = kernel_folder()
    sources = sorted(PMU_SOURCE.iterdir())

    def build(folder):
        for source in sources:
            shutil.copy(source, folder)
        run("make", "-j2", "-C", kernel / "headers", f"M={folder}", "modules",
            timeout=SETUP_PATIENCE)

    identity = os.readlink(kernel / "headers").encode()
    pmu = cached("pmu", identity + b"".join(source.read_bytes() for source in sources), build)
    drivers = [next((kernel / "lib/modules").rglob(f"{driver}.ko")) for driver in DRIVERS]
    return [*drivers, pmu / "stand_in_pt.ko"]
