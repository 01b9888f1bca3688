"""diff compares rates, and tells a change from sampling noise."""

import random
import re

import pytest

from harness.composed import named_stacks
from harness.perfdata import SECOND, Event, write
from harness.programs import tracectl, tracectl_json, workload


def by_name(reply):
    return {row["name"]: row for row in reply["rows"]}


def served(folder, name, rates, seed=0, seconds=20):
    """A service whose functions use these parts of a core, sampled 1,000 times a second."""
    chance = random.Random(seed)
    recording = named_stacks(folder / name, {("main", *rates): 0})
    for tick in range(1, seconds * 1000):
        [function] = chance.choices([*rates, None], [*rates.values(), 1 - sum(rates.values())])
        if function or tick in (1, seconds * 1000 - 1):
            recording.sample(recording.frames[function or "main"], recording.frames["main"],
                             time=tick * SECOND // 1000)
    return recording.write()


def test_a_doubled_load_is_twice_the_rate_with_the_same_shares(folder):
    before = served(folder, "a.data", {"parse": 0.1, "query": 0.2})
    after = served(folder, "b.data", {"parse": 0.2, "query": 0.4}, seconds=10)
    reply = tracectl_json("diff", before, after)
    assert (reply["measure"], reply["unit"], reply["noise"]) == ("cpu", "samples", False)
    assert reply["after"]["recorded_ns"] == pytest.approx(10 * SECOND, rel=0.001)
    assert [row["name"] for row in reply["rows"][:2]] == ["query", "parse"]
    query = reply["rows"][0]
    assert (query["self_rate_before"], query["self_rate_after"]) == \
        pytest.approx((0.2e9, 0.4e9), rel=0.05)
    assert abs(query["self_change"]) < 2 and not query["self_noise"]
    assert re.search(r"(?m)^Change (1\.9\d|2\.0\d)x, from 0\.\d+ to 0\.\d+ cores$",
                     tracectl("diff", before, after).stdout)


def test_a_regression_leaves_the_other_functions_unchanged(folder):
    before = served(folder, "a.data", {"parse": 0.1, "query": 0.2, "serialize": 0.05})
    after = served(folder, "b.data", {"parse": 0.1, "query": 0.2, "serialize": 0.35}, seed=1)
    reply = tracectl_json("diff", before, after, "-o", folder / "diff.svg")
    assert reply["rows"][0]["name"] == "serialize"
    assert {name: (row["self_noise"], row["total_noise"]) for name, row in by_name(reply).items()
            } == {"serialize": (False, False), "parse": (True, True), "query": (True, True),
                  "main": (True, False)}
    assert by_name(reply)["query"]["self_change"] < -20
    assert re.search(r"(?m)^ *noise .* query$", tracectl("diff", before, after).stdout)
    colours = {name: (int(hue), int(saturation)) for hue, saturation, name in re.findall(
        r'fill="hsl\((\d+),(\d+)%[^>]*/><text[^>]*>(\w+)<', (folder / "diff.svg").read_text())}
    assert colours["parse"][1] == colours["query"][1] == 0
    assert colours["serialize"][0] < 10 and colours["serialize"][1] > 50


def test_chance_alone_marks_none_of_many_functions_as_changed(folder):
    rates = {f"f{index}": 0.15 / (index + 1) for index in range(200)}
    paths = [served(folder, f"{seed}.data", rates, seed, seconds=3) for seed in range(4)]
    for before, after in zip(paths, paths[1:]):
        rows = tracectl_json("diff", before, after)["rows"]
        assert len(rows) > 150 and all(row["self_noise"] and row["total_noise"] for row in rows)
    assert "No function has changed by more than" in tracectl("diff", *paths[:2]).stdout


def test_growth_that_is_spread_over_many_callees_leads_with_their_caller(folder):
    before, after = (served(folder, f"{scale}.data", {f"f{n}": scale / 1000 for n in range(100)},
                            seconds=3) for scale in (2, 3))
    assert tracectl_json("diff", before, after, "--limit", 1)["rows"][0]["name"] == "main"


def test_a_real_service_diffs_as_its_load(folder):
    def record(name, *microseconds):
        tracectl("record", "-F", 2000, "-o", folder / name, "--", workload("steady_service.c"), 1,
                 *microseconds)
        return folder / name

    first, again, doubled = record("a", 400, 600), record("b", 400, 600), record("c", 800, 1200)
    rows = by_name(tracectl_json("diff", first, again))
    assert rows["parse"]["total_noise"] and rows["query"]["total_noise"]
    query = by_name(tracectl_json("diff", first, doubled))["query"]
    assert query["total_rate_after"] / query["total_rate_before"] == pytest.approx(2, rel=0.25)
    assert not query["total_noise"]


def test_functions_without_names_are_not_matched_between_builds(folder):
    def record(name, *flags):
        tracectl("record", "-o", folder / name, "--", workload("steady_service.c", "-s", *flags),
                 0.01, 50000, 50000)
        return folder / name

    first, again, rebuilt = record("a"), record("b"), record("c", "-falign-functions=256")
    result = tracectl("diff", first, rebuilt)
    assert "can't be matched between the two builds of steady_service" in result.stderr
    reply = tracectl_json("diff", first, rebuilt)
    [row] = [row for row in reply["rows"]
             if row["module"] == "steady_service" and not row["name"].endswith("@plt")]
    assert row["name"] == "[unnamed]" and row["self_before"] and row["self_after"]
    assert reply["unmatched_modules"] == ["steady_service"]
    assert tracectl_json("diff", first, again)["unmatched_modules"] == []


def test_labels_can_be_compared(folder):
    clock = Event()
    before, after = (write(folder / f"{count}.data", [clock], [
        clock.comm("web"), clock.comm("db", pid=2), clock.sample(SECOND) * 100,
        clock.sample(2 * SECOND, pid=2) * count]) for count in (100, 300))
    assert [(row["name"], row["self_rate_after"] / row["self_rate_before"])
            for row in tracectl_json("diff", before, after, "--by", "comm")["rows"]] == [
        ("db", 3), ("web", 1)]


def test_unlike_events_are_not_compared_by_value(folder):
    clock, faults = Event(), Event("page-faults", config=2)
    before = write(folder / "a.data", [clock], [clock.sample(1), clock.sample(2)])
    after = write(folder / "b.data", [faults], [faults.sample(1)])
    result = tracectl("--json", "diff", before, after)
    assert '"measure":"samples"' in result.stdout
    assert "cpu and the other page-faults" in result.stderr
    assert '"self_rate_after":null' in result.stdout
    assert "no measure 'cpu'" in \
        tracectl("diff", before, after, "--measure", "cpu", status=2).stderr
