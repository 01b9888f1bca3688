"""Unwinding while collecting, beside perf's copies of the stack."""

import os
import sys
from pathlib import Path

from harness.programs import TRACECTL, tracectl_json

from .bench import Bench
from .case import AtMost, Figure, Ratio, Sides, case
from .usage import measure

BUSY = """
import json, re
print("ready", flush=True)
while True:
    json.loads(json.dumps([{"key": i} for i in range(500)]))
    sorted(re.sub("a+", "b", "aab" * 100), key=lambda letter: -ord(letter))
"""


@case(Figure("DWARF stacks of python3 at 10 kHz, size", "bytes a sample", Ratio(10),
             against="perf -z"),
      Figure("The same, the recorder's time", "CPU s", Ratio(2), against="perf -z"),
      Figure("The same, lost", "samples", AtMost(0), against="perf -z"))
def dwarf(bench: Bench) -> Sides:
    target = bench.spawn(sys.executable, "-c", BUSY)
    assert target.stdout
    target.stdout.readline()
    seconds = bench.scaled(3000) / 1000
    path = bench.folder / "perf.data"
    # Each keeps its binaries in a cache of its own, as it would from one run to the next.
    homes = {side: {**os.environ, "HOME": str(bench.folder / side)} for side in ("ours", "perf")}
    for home in homes.values():
        Path(home["HOME"]).mkdir()

    def figures(cpu: float) -> tuple[float, float, float]:
        report = tracectl_json("report", path, "--by", "pid")
        return path.stat().st_size / report["samples"], cpu, report["lost"]

    def ours() -> tuple[float, float, float]:
        return figures(measure(TRACECTL, "record", "-o", path, "-F", 10000, "-p", target.pid,
                               "--duration", f"{seconds}s", env=homes["ours"]).cpu)

    def reference() -> tuple[float, float, float]:
        return figures(measure("perf", "record", "-o", path, "-e", "cpu-clock", "-F", 10000,
                               "--call-graph", "dwarf", "-z", "-p", target.pid, "--", "sleep",
                               seconds, env=homes["perf"]).cpu)

    return Sides(ours, reference)
