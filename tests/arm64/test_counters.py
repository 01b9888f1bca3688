"""Arm's own counter driver, which steers periods, and has seven counters for twelve events."""

import re
from collections import Counter

import pytest

from harness.perfdata import samples
from harness.periods import assert_weighed_as_by_perf, perf_periods
from harness.programs import TRACECTL, arm64_workload, perf, tracectl_json

EVENTS = [f"cycles/name=c{index}/u" for index in range(6)]
PROGRAM = "three_to_one"
PERF_PATIENCE = 400  # seconds; it is slow to start under emulation


def record_words(name, events, milliseconds):
    return ("record", "-o", name, "-e", ",".join(events), "-F", 47, "--stacks", "none", "--",
            arm64_workload(f"{PROGRAM}.c"), milliseconds)


def perf_cycles(path):
    """By function, of all events together."""
    script = perf("script", "-i", path, "--comms", PROGRAM, "-F", "period,ip,sym").stdout
    cycles = Counter()
    for period, symbol in re.findall(r"(?m)^ *(\d+) +\w+ (\S+)$", script):
        cycles[symbol] += int(period)
    return cycles


def our_cycles(path, events):
    cycles = Counter()
    for event in events:
        for row in tracectl_json("report", path, "--measure", event["name"])["rows"]:
            cycles[row["name"]] += row["self_value"]
    return cycles


def share_of_heavy(cycles):
    return cycles["heavy"] / (cycles["heavy"] + cycles["light"])


def test_multiplexed_cycles_by_function_agree_with_perfs(machine):
    """perf runs tracectl, so both sample one run, and compete for the counters."""
    theirs = perf_cycles(machine.perf_record(
        "-e", ",".join(EVENTS), "-F", 53, "--", TRACECTL, *record_words("ours", EVENTS, 12000),
        timeout=PERF_PATIENCE))
    events = tracectl_json("report", machine.scratch / "ours")["events"]
    ours = our_cycles(machine.scratch / "ours", events)
    running = sum(event["running_ns"] / event["enabled_ns"] for event in events) / len(EVENTS)
    print(f"heavy has {share_of_heavy(ours):.1%}, and {share_of_heavy(theirs):.1%} for perf. "
          f"Running {running:.1%}; perf's sum is {theirs.total() / ours.total():.1%} of ours")

    assert running == pytest.approx(7 / 12, abs=0.08)
    assert share_of_heavy(ours) == pytest.approx(share_of_heavy(theirs), abs=0.1)
    assert share_of_heavy(ours) > 0.5
    # perf does not scale its sums.
    assert theirs.total() / ours.total() == pytest.approx(7 / 12, rel=0.3)


def test_an_event_with_a_counter_of_its_own_keeps_its_steered_periods(machine):
    machine.tracectl(*record_words("ours", ["cycles:u"], 2000))
    machine.fetch()
    path = machine.scratch / "ours"
    [event] = tracectl_json("report", path)["events"]
    periods = [sample["period"] for sample in samples(path)]

    assert event["running_ns"] == event["enabled_ns"]
    assert max(periods) > 1000 * min(periods)
    assert_weighed_as_by_perf(path, perf_periods(path))


def test_what_the_cpu_lacks_is_refused_with_what_it_has(machine):
    def refusal(*words):
        return machine.tracectl("record", *words, "true", status=125).stderr

    assert re.search("no such counter.* It has cycles", refusal("-e", "LLC-prefetches"))
    assert "records no branch stacks" in refusal("-b")
