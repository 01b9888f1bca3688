"""What a process with very many mappings, and its forks, cost the daemon and a reader."""

from harness.programs import TRACECTL, workload
from harness.resources import peak_memory
from harness.targets import ask, ready

from .bench import Bench, end_group
from .case import AtMost, Figure, Sides, case
from .usage import family_cpu, measure


@case(Figure("60,000 mappings and 50 forks: the daemon's time", "CPU s", AtMost(1.5)),
      Figure("The same: the daemon's peak memory", "MB", AtMost(60)),
      Figure("The same: `report`", "CPU s", AtMost(0.5)),
      Figure("The same: `report`'s peak memory", "MB", AtMost(60)))
def forks(bench: Bench) -> Sides:
    def ours() -> list[float]:
        daemon, target = bench.daemon(), ready(bench.spawn(workload("many_mappings.c")))
        daemon.start("s", pid=[target.pid])
        ask(target, f"map {min(bench.scaled(60_000), 60_000)}", "fork 50", "run 15")
        daemon.call("Rotate", name="s")
        ask(target, "run 15")
        daemon.stop("s")
        end_group(target)
        peak = peak_memory(daemon)
        cpu = family_cpu(daemon.process.pid)
        reading = measure(TRACECTL, "--socket", daemon.socket, "report", "s")
        return [cpu, peak / 1e6, reading.cpu, reading.peak / 1e6]

    return Sides(ours)


@case(Figure("Attaching to 50 processes that share 60,000 mappings: the daemon's time", "CPU s"),
      Figure("The same: the daemon's peak memory", "MB", AtMost(60)))
def attach(bench: Bench) -> Sides:
    def ours() -> list[float]:
        daemon, target = bench.daemon(), ready(bench.spawn(workload("many_mappings.c")))
        ask(target, f"map {min(bench.scaled(60_000), 60_000)}", "fork 50")
        daemon.start("s", pid=[target.pid], children=True)
        ask(target, "run 15")
        daemon.stop("s")
        end_group(target)
        return [family_cpu(daemon.process.pid), peak_memory(daemon) / 1e6]

    return Sides(ours)
