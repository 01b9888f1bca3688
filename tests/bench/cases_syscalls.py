"""What tracing a program's system calls, and a probe's values, cost."""

import os

from harness.programs import TRACECTL, workload
from harness.targets import ready, tell

from .bench import Bench, end_group
from .case import Figure, Ratio, Sides, case
from .usage import measure


@case(Figure("`trace` of 100,000 system calls", "s", Ratio(2), against="strace"))
def trace(bench: Bench) -> Sides:
    count = bench.scaled(100_000)
    command = ["-o", bench.folder / "calls", "--", workload("syscall_tour.c"), "flood", count]

    def timed(*tracer: object) -> list[float]:
        wall = measure(*tracer, *command, env={**os.environ, "HOME": str(bench.folder)}).wall
        assert (bench.folder / "calls").read_text().count("pread64(") >= count
        return [wall]

    return Sides(lambda: timed(TRACECTL, "trace"), lambda: timed("strace", "-f", "-T"))


@case(Figure("`report --by` a probe's text, with 200,000 different values", "CPU s"),
      Figure("The same: peak memory", "MB"))
def values(bench: Bench) -> Sides:
    program = workload("shop.c")
    daemon, target = bench.daemon(), ready(bench.spawn(program))
    daemon.start("s", pid=[target.pid], event=[f"usdt:{program}:order__start item=arg1:string"])
    tell(target, f"many {bench.scaled(200_000)}")
    assert target.stdout and target.stdout.readline()
    daemon.stop("s")
    end_group(target)

    def ours() -> list[float]:
        usage = measure(TRACECTL, "--socket", daemon.socket, "report", "s", "--by", "item")
        return [usage.cpu, usage.peak / 1e6]

    return Sides(ours)
