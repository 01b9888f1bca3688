"""Debian's Python, as a native program, under the counter driver that real Arm servers use."""

import re
import signal

import pytest

from harness.arm64 import POLL_PAUSE, session
from harness.languages import share
from harness.programs import PATIENCE, tracectl_json, wait_until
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
SAMPLES = 2000
PERF_ROW = re.compile(r"^ *([\d.]+)% +(\S+) +\[.\] (\S+)", re.M)


@pytest.fixture(scope="module")
def recordings(sampler):
    """Both sample one run. Gives our words, perf's file, and when the work began."""
    machine, daemon, theirs = sampler.machine, sampler.daemon, sampler.machine.scratch / "theirs"
    perf = machine.spawn("perf", "record", "-B", "-N", "--no-bpf-event", "-o", theirs, "-k", "mono",
                         "-e", "cycles", "-F", 311, "--", *PROGRAM)
    pid = int(perf.stdout.readline())
    daemon.start("real", pid=[pid], event=["cycles"], frequency=293, runtimes="none")
    tell(perf)
    began = perf.stdout.readline().strip()
    wait_until(lambda: daemon.status("real")["samples"] >= SAMPLES, "samples", 600, POLL_PAUSE)
    machine.kill(pid, signal.SIGKILL)
    perf.wait(PATIENCE)
    daemon.wait_ended("real")
    return session(daemon, "real"), theirs, began


def test_99_percent_of_its_stacks_are_whole(recordings):
    found = samples(*recordings[0])
    whole = share(found, lambda sample: not sample["truncated"])

    print(f"{whole:.2%} of {len(found)} stacks are whole")
    assert whole >= 0.99 and len(found) >= SAMPLES
    assert share(found, lambda sample: sample["stack"][-1]["symbol"] == "_start") > 0.97


def shares_by_perf(machine, path, *words):
    text = machine.run("perf", "report", "-i", path, "--stdio", "--no-children", "-g", "none",
                       "--sort", "dso,sym", "--percentage", "relative", *words).stdout
    return {name: float(percent) for percent, module, name in PERF_ROW.findall(text)
            if not name.startswith("0x") and "kernel" not in module}


def our_shares(*words):
    rows = tracectl_json("report", *words, "--limit", 10000)["rows"]
    total = sum(row["self_value"] for row in rows)
    return {row["name"]: 100 * row["self_value"] / total for row in rows}


def test_cycles_by_function_agree_with_perfs_own_recording(sampler, recordings):
    words, path, began = recordings
    ours, theirs = our_shares(*words), shares_by_perf(sampler.machine, path, "--time", f"{began},")
    top = sorted(theirs, key=theirs.get, reverse=True)[:10]

    print({name: (round(ours.get(name, 0), 1), theirs[name]) for name in top})
    assert len(top) == 10 and theirs[top[0]] > 3
    for name in top:
        # Five standard errors of the difference between two samples of 2,000.
        assert ours.get(name, 0) == pytest.approx(theirs[name], abs=1.6 * theirs[name] ** 0.5), name


def test_perf_on_arm64_reads_our_file_as_we_do(sampler, recordings):
    ours, theirs = our_shares(*recordings[0]), shares_by_perf(sampler.machine, recordings[0][0])
    top = sorted(theirs, key=theirs.get, reverse=True)[:10]

    assert len(top) == 10
    assert {name: ours[name] for name in top} == \
        pytest.approx({name: theirs[name] for name in top}, abs=0.011)
