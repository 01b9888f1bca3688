"""
What a benchmark case is. Any cases_*.py file beside this one may define some:

    @case(Figure("`report`, a million samples", "CPU s", Ratio(10)))
    def report(bench: Bench) -> Sides:
        path = ...  # set up once
        return Sides(ours=lambda: measure(TRACECTL, "report", path).cpu,
                     reference=lambda: measure("perf", "report", "-i", path).cpu)
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from .bench import Bench

# One run. It gives a value for each of the case's figures, or None where it has none.
Trial = Callable[[], float | Sequence[float | None]]


def ratio(ours: float, reference: float) -> float:
    """How many times less than the reference ours is."""
    if ours == reference:
        return 1
    return reference / ours if ours else math.inf


@dataclass(frozen=True)
class AtMost:
    limit: float

    def met(self, ours: float, reference: float | None) -> bool:
        return ours <= self.limit

    def __str__(self) -> str:
        return f"≤ {self.limit:g}"


@dataclass(frozen=True)
class AtLeast:
    limit: float

    def met(self, ours: float, reference: float | None) -> bool:
        return ours >= self.limit

    def __str__(self) -> str:
        return f"≥ {self.limit:g}"


@dataclass(frozen=True)
class Ratio:
    """The reference takes at least this many times as much."""

    times: float

    def met(self, ours: float, reference: float | None) -> bool:
        return reference is not None and ratio(ours, reference) >= self.times

    def __str__(self) -> str:
        return f"ratio ≥ {self.times:.3g}"


@dataclass(frozen=True)
class Figure:
    """One row of the table."""

    title: str
    unit: str
    target: AtMost | AtLeast | Ratio | None = None
    against: str = "perf"


@dataclass(frozen=True)
class Sides:
    ours: Trial
    reference: Trial | None = None


@dataclass(frozen=True)
class Case:
    name: str
    figures: Sequence[Figure]
    prepare: Callable[[Bench], Sides]


def case(*figures: Figure) -> Callable[[Callable[[Bench], Sides]], Case]:
    def define(prepare: Callable[[Bench], Sides]) -> Case:
        group = prepare.__module__.rpartition("cases_")[2]
        return Case(f"{group}.{prepare.__name__}", figures, prepare)

    return define
