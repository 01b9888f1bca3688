"""Runs a case's two sides in turn, and lays the medians out as a Markdown table."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from .case import Figure, Sides, ratio

HEADING = ("| Case | Unit | tracerd | Reference | Ratio | Target | Met |\n"
           "| --- | --- | ---: | ---: | ---: | --- | --- |")


@dataclass(frozen=True)
class Result:
    figure: Figure
    ours: float
    reference: float | None

    def missed(self) -> bool:
        target = self.figure.target
        return target is not None and not target.met(self.ours, self.reference)

    def row(self) -> str:
        figure = self.figure
        reference = times = target = met = ""
        if self.reference is not None:
            reference = f"{number(self.reference)} ({figure.against})"
            times = number(ratio(self.ours, self.reference))
        if figure.target:
            target, met = str(figure.target), "**no**" if self.missed() else "yes"
        cells = (figure.title, figure.unit, number(self.ours), reference, times, target, met)
        return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def compete(figures: Sequence[Figure], sides: Sides, repeat: int) -> list[Result]:
    """The sides take turns at going first, so that a drift in the machine's speed hits both."""
    ours: list[list[float]] = [[] for _ in figures]
    theirs: list[list[float]] = [[] for _ in figures]
    turns = [(sides.ours, ours), (sides.reference, theirs)]
    for _ in range(repeat):
        for trial, columns in turns:
            if trial is None:
                continue
            outcome = trial()
            values = outcome if isinstance(outcome, Sequence) else [outcome]
            for column, value in zip(columns, values, strict=True):
                if value is not None:
                    column.append(value)
        turns.reverse()
    return [Result(figure, statistics.median(mine), statistics.median(other) if other else None)
            for figure, mine, other in zip(figures, ours, theirs)]
