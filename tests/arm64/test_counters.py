"""Arm's own counter driver, which steers periods, and has seven counters for twelve events."""

import re
from collections import Counter

import pytest

from harness.perfdata import samples
from harness.programs import arm64_workload, perf, tracectl_json

EVENTS = [f"cycles/name=c{index}/" for index in range(12)]
MILLISECONDS = 3000
PERF_PATIENCE = 400  # seconds; it is slow to start under emulation


def command():
    return "--", arm64_workload("three_to_one.c"), MILLISECONDS


def record(machine, name, events):
    machine.tracectl("record", "-o", name, "-e", ",".join(events), "-F", 101, "--stacks", "none",
                     *command())
    machine.fetch()
    return machine.scratch / name


def perf_cycles(path):
    """By function, of all events together."""
    cycles = Counter()
    for period, symbol in re.findall(r"(?m)^ *(\d+) +\w+ (\S+)$",
                                     perf("script", "-i", path, "-F", "period,ip,sym").stdout):
        cycles[symbol] += int(period)
    return cycles


def our_cycles(path):
    cycles = Counter()
    for event in tracectl_json("report", path)["events"]:
        for row in tracectl_json("report", path, "--measure", event["name"])["rows"]:
            cycles[row["name"]] += row["self_value"]
    return cycles


def shares(cycles):
    return {name: cycles[name] / cycles.total() for name in ("heavy", "light")}


@pytest.fixture(scope="module")
def perf_alone(module_machine):
    return perf_cycles(module_machine.perf_record("-e", "cycles", "-F", 101, *command(),
                                                  name="alone.data", timeout=PERF_PATIENCE))


def test_multiplexed_cycles_by_function_agree_with_perfs(module_machine, perf_alone):
    path = record(module_machine, "ours.data", EVENTS)
    ours = our_cycles(path)
    theirs = perf_cycles(module_machine.perf_record("-e", ",".join(EVENTS), "-F", 101, *command(),
                                                    timeout=PERF_PATIENCE))
    events = tracectl_json("report", path)["events"]
    running = sum(event["running_ns"] / event["enabled_ns"] for event in events)
    print(shares(ours), shares(theirs), running, ours.total() / perf_alone.total(),
          theirs.total() / perf_alone.total())

    assert len(events) == len(EVENTS) and running == pytest.approx(7, abs=0.5)
    assert shares(ours) == pytest.approx(shares(theirs), abs=0.1)
    assert shares(ours) == pytest.approx({"heavy": 0.75, "light": 0.25}, abs=0.1)
    # perf's own sums are those of the turns alone.
    assert ours.total() / len(EVENTS) == pytest.approx(perf_alone.total(), rel=0.2)
    assert ours.total() / len(EVENTS) == pytest.approx(theirs.total() / running, rel=0.2)


def test_an_event_with_a_counter_of_its_own_keeps_its_steered_periods(module_machine, perf_alone):
    path = record(module_machine, "single.data", ["cycles"])
    report = tracectl_json("report", path)
    periods = [sample["period"] for sample in samples(path)]

    assert report["warnings"] == []
    assert report["events"][0]["running_ns"] == report["events"][0]["enabled_ns"]
    assert max(periods) > 1000 * min(periods)
    assert report["value"] == pytest.approx(perf_alone.total(), rel=0.2)


def test_what_the_cpu_lacks_is_refused_with_what_it_has(module_machine):
    def refusal(*words):
        return module_machine.tracectl("record", *words, "true", status=125).stderr

    assert re.search("no such counter.* It has cycles", refusal("-e", "LLC-prefetches"))
    assert "records no branch stacks" in refusal("-b")
