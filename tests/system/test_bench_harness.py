"""The benchmark's arithmetic and its accounting of child processes."""

import sys

import pytest

from bench.case import AtMost, Figure, Ratio, Sides
from bench.results import compete
from bench.usage import family_cpu, family_memory, measure

pytestmark = pytest.mark.no_sanitizer

WORK = ("import time\nheld = b'x' * (64 << 20)\n"
        "while time.process_time() < 0.2: pass\nprint(flush=True)\n")


def test_the_sides_alternate_and_their_medians_meet_the_targets_or_not():
    order = []

    def side(name, *outcomes):
        remaining = iter(outcomes)
        return lambda: order.append(name) or next(remaining)

    results = compete([Figure("a|b", "s", Ratio(10)), Figure("c", "ms", AtMost(5))],
                      Sides(side("o", (1, 6), (90, 7), (2, 1)),
                            side("r", (30, None), (20, None), (0, None))), repeat=3)
    assert "".join(order) == "orroor"
    assert [result.row() for result in results] == [
        r"| a\|b | s | 2 | 20 (perf) | 10 | ratio ≥ 10 | yes |",
        "| c | ms | 6 |  |  | ≤ 5 | **no** |"]


def test_a_child_process_counts(spawn):
    through_a_shell = ("sh", "-c", '"$0" -c "$1"; true', sys.executable)
    usage = measure(*through_a_shell, WORK)
    assert usage.cpu >= 0.2 and usage.peak >= 64 << 20

    shell = spawn(*through_a_shell, WORK + "input()")
    shell.stdout.readline()
    assert family_cpu(shell.pid) >= 0.2 and family_memory(shell.pid)[0] >= 64 << 20


def test_a_command_that_fails_gives_no_figure():
    with pytest.raises(RuntimeError, match="gave 3: why"):
        measure("sh", "-c", "echo why >&2; exit 3")
