"""Debian's Python, as a native program, under the counter driver that real Arm servers use."""

import re
import signal

import pytest

from guest.rig.arm64 import SYSROOT
from harness.arm64 import POLL_PAUSE, hidden_kernel_symbols, session
from harness.languages import share
from harness.programs import PATIENCE, perf, tracectl_json, wait_until
from harness.stacks import samples
from harness.targets import tell

PROGRAM = ("python3", "-I", "-c", """
import ast, hashlib, json, os, re, time, zlib
source = open(ast.__file__).read()
print(os.getpid(), flush=True)
input()
print(f"{time.monotonic():.6f}", flush=True)
while True:
    text = ast.dump(ast.parse(source))
    hashlib.sha256(zlib.compress(json.dumps(re.findall(r"\\w+", text)).encode())).digest()
""")
SAMPLES = 1500
PERF_ROW = re.compile(r"^ *([\d.]+)% +(\S+) +\[.\] (\S+)", re.M)


@pytest.fixture(scope="module")
def recordings(sampler):
    """Both sample one run. Gives our words, perf's file, and when the work began."""
    machine, daemon, theirs = sampler.machine, sampler.daemon, sampler.machine.scratch / "theirs"
    with hidden_kernel_symbols(machine):
        recorder = machine.spawn("perf", "record", "-B", "-N", "--no-bpf-event", "-o", theirs,
                                 "-k", "mono", "-e", "cycles", "-F", 211, "--", *PROGRAM)
        pid = int(recorder.stdout.readline())
    daemon.start("real", pid=[pid], event=["cycles"], frequency=199, runtimes="none")
    tell(recorder)
    began = recorder.stdout.readline().strip()
    wait_until(lambda: daemon.status("real")["samples"] >= SAMPLES, "samples", 600, POLL_PAUSE)
    machine.kill(pid, signal.SIGKILL)
    recorder.wait(PATIENCE)
    daemon.wait_ended("real")
    return session(daemon, "real"), theirs, began


def test_99_percent_of_its_stacks_are_whole(recordings):
    found = samples(*recordings[0])
    whole = share(found, lambda sample: not sample["truncated"])

    print(f"{whole:.2%} of {len(found)} stacks are whole")
    assert whole >= 0.99 and len(found) >= SAMPLES
    assert share(found, lambda sample: sample["stack"][-1]["symbol"] == "_start") > 0.97


def shares_by_perf(path, *words, **options):
    text = perf("report", "-i", path, "--stdio", "--no-children", "-g", "none", "--sort", "dso,sym",
                "--percentage", "relative", "--kallsyms", "/dev/null", *words, **options).stdout
    return {name: float(percent) for percent, module, name in PERF_ROW.findall(text)
            if not name.startswith("0x") and "kernel" not in module}


def our_shares(*words):
    rows = tracectl_json("report", *words, "--limit", 10000)["rows"]
    total = sum(row["self_value"] for row in rows)
    return {row["name"]: 100 * row["self_value"] / total for row in rows}


def test_cycles_by_function_agree_with_perfs_own_recording(recordings):
    words, path, began = recordings
    ours = our_shares(*words)
    theirs = shares_by_perf(path, "--symfs", SYSROOT, "--time", f"{began},")
    top = sorted(theirs, key=theirs.get, reverse=True)[:10]

    print({name: (round(ours.get(name, 0), 1), theirs[name]) for name in top})
    assert len(top) == 10 and theirs[top[0]] > 3
    for name in top:
        # Five standard errors of the difference between two samples of 1,500.
        assert ours.get(name, 0) == pytest.approx(theirs[name], abs=1.8 * theirs[name] ** 0.5), name


def test_perf_reads_our_file_as_we_do(recordings):
    path, _, binaries = words = recordings[0]
    ours, theirs = our_shares(*words), shares_by_perf(path, binaries=binaries)
    top = sorted(theirs, key=theirs.get, reverse=True)[:10]

    assert len(top) == 10
    assert {name: ours[name] for name in top} == \
        pytest.approx({name: theirs[name] for name in top}, abs=0.011)
