"""The page of `view`, in headless Chromium."""

import itertools
import random

from harness.browser import Page, chromium, served
from harness.composed import PERIOD, named_stacks

from .bench import Bench
from .case import AtMost, Figure, Sides, case

FUNCTIONS = 5000
TRUNK = 8  # frames that all stacks share
CALLEES = 5  # of each function

# From the change of the range until the browser has painted the result.
TIME_A_RANGE = """
    const [range, done] = arguments, input = document.getElementById("range");
    const began = performance.now();
    new MutationObserver((_, observer) => {
        if (document.body.getAttribute("aria-busy") === "true")
            return;
        observer.disconnect();
        requestAnimationFrame(() => setTimeout(() => done(performance.now() - began)));
    }).observe(document.body, {attributeFilter: ["aria-busy"]});
    input.value = range;
    input.dispatchEvent(new Event("change"));
"""


def distinct_stacks(count: int) -> list[tuple[str, ...]]:
    """Walks of 12 to 24 frames through a call graph, in which the first callees are likelier."""
    chance = random.Random(1)
    callees = [chance.sample(range(TRUNK, FUNCTIONS), CALLEES) for _ in range(FUNCTIONS)]
    stacks: dict[tuple[str, ...], None] = {}
    while len(stacks) < count:
        path = list(range(TRUNK))
        for _ in range(chance.randint(12, 24) - TRUNK):
            path += chance.choices(callees[path[-1]], [16, 4, 2, 1, 1])
        stacks[tuple(f"shop::Service{number}::handle" for number in path)] = None
    return list(stacks)


@case(Figure("A new range in `view`, with 100,000 distinct stacks, until it is drawn", "ms",
             AtMost(300)))
def new_range(bench: Bench) -> Sides:
    count = bench.scaled(100_000)
    # There is room to move a range about which has every stack.
    stacks = dict.fromkeys(distinct_stacks(count), 1)
    recording = named_stacks(bench.folder / "perf.data", {("before",): 1000, **stacks})
    browser = bench.enter_context(chromium(1400, 1000))
    url = bench.enter_context(served(recording.path))
    page = bench.enter_context(Page(browser, url))
    starts = itertools.count(2)

    def ours() -> float:
        start = next(starts)
        took: float = browser.execute_async_script(TIME_A_RANGE, f"{start * PERIOD / 1e9}..")
        assert f"{count + 1001 - start:,} samples" in page.settle().text("#summary")
        return took

    return Sides(ours)
