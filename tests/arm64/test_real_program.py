"""Debian's Python, as a native program, under the counter driver that real Arm servers use."""

import re

import pytest

from harness.arm64 import record
from harness.languages import share
from harness.programs import tracectl_json
from harness.stacks import samples

PROGRAM = ("python3", "-I", "-c", """
import ast, hashlib, json, re, time, zlib
source = open(ast.__file__).read()
while time.process_time() < 8:
    text = ast.dump(ast.parse(source))
    hashlib.sha256(zlib.compress(json.dumps(re.findall(r"\\w+", text)).encode())).digest()
""")
PERF_ROW = re.compile(r"^ *([\d.]+)% +(\S+) +\[.\] (\S+)", re.M)


@pytest.fixture(scope="module")
def recordings(module_machine):
    """perf runs the program and tracerd runs perf, so both sample the same run."""
    theirs = module_machine.scratch / "theirs.data"
    ours, _ = record(module_machine, "perf", "record", "-B", "-N", "--no-bpf-event", "-o", theirs,
                     "-e", "cycles", "-F", 311, "--", *PROGRAM,
                     options=("-e", "cycles", "-F", 293, "--runtimes", "none"))
    return (*ours, "--comm", "python3"), theirs


def test_99_percent_of_its_stacks_are_whole(recordings):
    found = samples(*recordings[0])
    whole = share(found, lambda sample: not sample["truncated"])

    print(f"{whole:.2%} of {len(found)} stacks are whole")
    assert whole >= 0.99 and len(found) > 1000
    assert share(found, lambda sample: sample["stack"][-1]["symbol"] == "_start") > 0.97


def shares_by_perf(machine, path):
    text = machine.run("perf", "report", "-i", path, "--stdio", "--no-children", "-g", "none",
                       "--comm", "python3", "--percentage", "relative", "--sort", "dso,sym").stdout
    return {name: float(percent) for percent, module, name in PERF_ROW.findall(text)
            if not name.startswith("0x") and "kernel" not in module}


def our_shares(*words):
    rows = tracectl_json("report", *words, "--limit", 0)["rows"]
    total = sum(row["self_value"] for row in rows)
    return {row["name"]: 100 * row["self_value"] / total for row in rows}


def test_cycles_by_function_agree_with_perfs_own_recording(module_machine, recordings):
    ours, theirs = our_shares(*recordings[0]), shares_by_perf(module_machine, recordings[1])
    top = sorted(theirs, key=theirs.get, reverse=True)[:10]

    print({name: (round(ours.get(name, 0), 1), theirs[name]) for name in top})
    assert len(top) == 10 and theirs[top[0]] > 3
    for name in top:
        # Five standard errors of the difference between two samples of 2,000.
        assert ours.get(name, 0) == pytest.approx(theirs[name], abs=1.6 * theirs[name] ** 0.5), name


def test_perf_on_arm64_reads_our_file_as_we_do(module_machine, recordings):
    ours, theirs = our_shares(*recordings[0]), shares_by_perf(module_machine, recordings[0][0])
    top = sorted(theirs, key=theirs.get, reverse=True)[:10]

    assert len(top) == 10
    assert {name: ours[name] for name in top} == \
        pytest.approx({name: theirs[name] for name in top}, abs=0.011)
