"""Reading many files that cover the same time, as from a fleet's hosts."""

from harness.noted import NOON, session_file
from harness.programs import TRACECTL

from .bench import Bench
from .case import AtMost, Figure, Sides, case
from .usage import measure


@case(Figure("`report`, 1,500 overlapping files against 150", "times the CPU time", AtMost(12)),
      Figure("`script`, 1,500 overlapping files against 150", "times the CPU time", AtMost(15)))
def overlapping(bench: Bench) -> Sides:
    for name, count in (("few", bench.scaled(150)), ("many", bench.scaled(1500))):
        for host in range(count):
            session_file(bench.folder / name, 1, [(100, NOON), (200, NOON + 100)],
                         session=f"host{host}")

    def trial() -> list[float]:
        return [measure(TRACECTL, verb, bench.folder / "many").cpu
                / measure(TRACECTL, verb, bench.folder / "few").cpu
                for verb in ("report", "script")]

    return Sides(trial)
