"""What --waits costs programs that switch all the time."""

import itertools
import os
import re
import statistics
from collections.abc import Callable

from harness.daemon import Daemon
from harness.postgres import Postgres
from harness.programs import run

from .bench import Bench
from .case import AtMost, Figure, Sides, case

names = (f"waits{number}" for number in itertools.count())


def slowdown(daemon: Daemon, pairs: int, seconds: Callable[[], float],
             **target: object) -> tuple[float, float]:
    """Runs with a session and with none take turns, so that the machine's drift cancels."""
    ratios, lost = [], 0
    for _ in range(pairs):
        name = next(names)
        daemon.start(name, waits=True, **target)
        seconds()  # A session's start, when it stores the binaries, is not its steady cost.
        recorded = seconds()
        session = daemon.stop(name)
        assert not any("BPF" in warning for warning in session["warnings"]), session["warnings"]
        lost += session["lost"]
        daemon.call("Remove", name=name)
        ratios.append(recorded / seconds())
    return 100 * (statistics.median(ratios) - 1), lost


@case(Figure("Slowdown of `perf bench sched pipe -T` on one CPU, with `--waits`", "%", AtMost(30)),
      Figure("The same: lost", "samples", AtMost(0)))
def pipe(bench: Bench) -> Sides:
    daemon, cpu = bench.daemon(), min(os.sched_getaffinity(0))
    shell = bench.spawn("taskset", "-c", cpu, "sh", "-c",
                        "while read go; do perf bench -f simple sched pipe -T -l 100000; done")

    def seconds() -> float:
        assert shell.stdin and shell.stdout
        shell.stdin.write("\n")
        return float(shell.stdout.readline())

    return Sides(lambda: slowdown(daemon, bench.scaled(5), seconds, pid=[shell.pid]))


@case(Figure("Slowdown of pgbench with four clients, with `--waits` on the server", "%", AtMost(2)),
      Figure("The same: lost", "samples", AtMost(0)))
def pgbench(bench: Bench) -> Sides:
    daemon = bench.daemon()
    bench.folder.chmod(0o755)
    database = bench.enter_context(Postgres(bench.folder, "autovacuum=off"))
    run(*database.command("pgbench", "-i", "-q", "-s", "4"))

    def seconds() -> float:
        output = run(*database.command("pgbench", "-n", "-c", "4", "-t", "400")).stdout
        found = re.search(r"tps = ([\d.]+)", output)
        assert found
        return 1 / float(found[1])

    return Sides(lambda: slowdown(daemon, bench.scaled(7), seconds, pid=[database.pid],
                                  children=True))
