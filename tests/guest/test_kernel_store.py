"""What the store keeps of the kernel, read on a machine that runs another."""

import re

import pytest

from guest.rig.kernel import kernel_modules
from harness.programs import WORKLOADS, perf, run
from harness.stacks import samples

pytestmark = [pytest.mark.guest, pytest.mark.no_sanitizer]

# Reading the checkout takes the shell through the 9p modules.
READING = f"for i in $(seq 100); do read line <{WORKLOADS}/workload.h; done\n"


def record_shell(machine, *events):
    daemon, shell = machine.daemon(), machine.spawn("sh")
    daemon.start("s", pid=[shell.pid], event=events, frequency=999, stacks="fp")
    shell.communicate(READING)
    daemon.stop("s")
    return daemon, daemon.files("s")[0]["path"]


def test_modules_are_named_from_lists_of_their_own(machine):
    daemon, path = record_shell(machine, "cpu-clock:k")
    whole = max(daemon.binaries.glob(".build-id/*/*/kallsyms"), key=lambda at: at.stat().st_size)
    symbols = {(int(address, 16), module, name) for address, name, module in re.findall(
        r"(?m)^(\w+) [tT] (\S+)\t\[(9p\w*)\]$", whole.read_text())}
    frames = [(depth, frame) for sample in samples(path)
              for depth, frame in enumerate(sample["stack"]) if "9p" in (frame["module"] or "")]
    assert len(frames) >= 5
    for depth, frame in frames:
        # A caller is named by the byte before its return address, unless it was interrupted.
        addresses = {int(frame["ip"], 16), int(frame["ip"], 16) - bool(depth)}
        starts = {max((start for start, _, _ in symbols if start <= address), default=0)
                  for address in addresses}
        assert symbols & {(start, frame["module"].strip("[]"), frame["symbol"]) for start in starts}


def test_a_module_that_is_loaded_during_the_session_is_named(machine):
    (module,) = [path for path in kernel_modules() if path.name == "overlay.ko"]
    machine.write_bytes("/tmp/overlay.ko", module.read_bytes())
    machine.run("busybox", "rmmod", "overlay")
    daemon, shell = machine.daemon(), machine.spawn("busybox", "unshare", "-m", "sh", "-e")
    daemon.start("s", pid=[shell.pid], event=["cpu-clock:k"], frequency=499, stacks="fp")
    shell.communicate("""busybox insmod /tmp/overlay.ko
        mkdir low high both; echo text >low/file
        busybox mount -t overlay -o lowerdir=high:low none both
        busybox timeout 2.5 sh -c 'while read line <both/file; do :; done' || true""")
    daemon.stop("s")
    names = {frame["symbol"] for sample in samples(daemon.files("s")[0]["path"])
             for frame in sample["stack"] if frame["module"] == "[overlay]"}
    assert {"ovl_open", "ovl_read_iter"} <= names


def test_stock_perf_takes_the_kernels_code_from_the_store(machine):
    daemon, path = record_shell(machine, "intel_pt//k", "cpu-clock:k")
    messages = perf("script", "-v", "--no-itrace", "-i", path, binaries=daemon.binaries).stderr
    (kcore,) = set(re.findall(r"Using (\S+/kcore) for kernel", messages))
    assert kcore.startswith(f"{daemon.binaries}/[kernel.kcore]/")

    segments = [(int(start, 16), int(size, 16)) for start, size in re.findall(
        r"LOAD +\w+ (\w+) \w+ (\w+)", run("readelf", "-lW", kcore).stdout)]
    with open(kcore.removesuffix("kcore") + "kallsyms") as lines:
        addresses = {words[2]: int(words[0], 16) for words in map(str.split, lines)}
    for name, is_code in [("schedule", True), ("p9_client_rpc", True), ("_sinittext", False)]:
        assert any(0 <= addresses[name] - start < size for start, size in segments) == is_code
