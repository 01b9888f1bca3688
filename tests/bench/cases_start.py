"""How soon recording begins."""

import itertools
import os
import time

from harness.programs import TRACECTL, workload

from .bench import Bench
from .case import AtMost, Figure, Sides, case
from .usage import measure


@case(Figure("`start` for a small process, until it is recording", "ms", AtMost(50)))
def attach(bench: Bench) -> Sides:
    daemon = bench.daemon()
    target = bench.spawn(workload("chores.c"))
    names = (f"session{number}" for number in itertools.count())

    def ours() -> float:
        name = next(names)
        usage = measure(TRACECTL, "--socket", daemon.socket, "start", name, "--pid", target.pid)
        daemon.stop(name)
        return usage.wall * 1000

    def reference() -> float:
        """perf answers on its control descriptor once it has set up."""
        began = time.perf_counter()
        perf = bench.spawn("perf", "--buildid-dir", bench.folder / "perf", "record", "--quiet",
                           "-e", "cpu-clock", "--call-graph", "dwarf", "--control", "fd:0,1",
                           "-o", bench.folder / "perf.data", "--pid", target.pid)
        assert perf.stdin and perf.stdout
        perf.stdin.write("ping\n")
        assert perf.stdout.readline() == "ack\n"
        elapsed = time.perf_counter() - began
        perf.communicate("stop\n")
        return elapsed * 1000

    return Sides(ours, reference)


@case(Figure("`record -- true`", "ms", AtMost(100)))
def record_true(bench: Bench) -> Sides:
    def timed(*command: object) -> float:
        return 1000 * measure(*command, "--", "true", cwd=bench.folder,
                              env={**os.environ, "HOME": str(bench.folder)}).wall

    return Sides(ours=lambda: timed(TRACECTL, "record"),
                 reference=lambda: timed("perf", "record", "--call-graph", "dwarf"))
