"""history, on recordings whose every sample is known."""

import re

import pytest

from harness.composed import named_stacks
from harness.noted import NOON, session_file
from harness.perfdata import SECOND
from harness.programs import tracectl, tracectl_json


@pytest.fixture
def session(folder):
    """Two minutes: `web` is busy for two seconds, a pause follows, and then `batch` for twenty."""
    pause = {"cause": "pause", "start": (NOON + 20) * SECOND, "end": (NOON + 45) * SECOND}
    trigger = {"text": "crash", "wall": (NOON + 95) * SECOND, "pid": -1, "tid": -1}
    session_file(folder / "s", 1, [(100, NOON), (160, NOON + 60)], comm="web", busy=[103, 104],
                 gaps=[pause])
    session_file(folder / "s", 2, [(160, NOON + 60), (220, NOON + 120)], comm="batch",
                 busy=range(175, 195), trigger=trigger)
    return folder / "s"


def test_each_step_has_its_sum_and_its_recorded_time(session):
    reply = tracectl_json("history", session, "--step", "20s", "--by", "comm")
    assert (reply["measure"], reply["unit"], reply["step_ns"]) == \
        ("cpu", "nanoseconds", 20 * SECOND)
    assert [(point["time"][11:], point["value"] / SECOND, point["recorded_ns"] / SECOND,
             {name: value / SECOND for name, value in point["by"].items()})
            for point in reply["points"]] == [
        ("12:00:00Z", 2, 20, {"web": 2}), ("12:00:20Z", 0, 0, {}), ("12:00:40Z", 0, 15, {}),
        ("12:01:00Z", 5, 20, {"batch": 5}), ("12:01:20Z", 15, 20, {"batch": 15}),
        ("12:01:40Z", 0, 20, {})]


def test_a_points_time_can_be_pasted_into_a_range(session, monkeypatch):
    monkeypatch.setenv("TZ", "UTC-2")
    points = tracectl_json("history", session)["points"]
    chart = re.findall(r"(?m)^(\S+\+02:00) .*\|(#*)", tracectl("history", session).stdout)
    assert len(points) == len(chart) == 24
    for times in ([point["time"] for point in points], [time for time, _ in chart]):
        assert tracectl_json("report", f"{session}@{times[15]}..{times[16]}")["value"] == \
            points[15]["value"] == 5 * SECOND
    assert [len(bar) for _, bar in chart] == [20] + [0] * 14 + [50] * 4 + [0] * 5


def test_the_chart_marks_groups_gaps_and_triggers(session):
    text = tracectl("history", session, "--step", "20s", "--by", "comm").stdout
    assert re.findall(r"(?m)^2023\S+ +\S+ +(\S+) \|(.*)", text) == [
        ("0.100", "=" * 7), ("-", " gap (pause)"), ("0.000", " gap (pause)"), ("0.250", "#" * 17),
        ("0.750", "#" * 50 + " trigger crash"), ("0.000", "")]
    assert text.endswith("\n## batch\n== web\n")


@pytest.mark.parametrize("step", [-3600, 3600])
def test_times_and_marks_from_before_the_clock_was_set_are_as_it_showed_them(folder, step):
    trigger = {"text": "crash", "wall": (NOON + 25) * SECOND, "pid": -1, "tid": -1}
    session_file(folder / "s", 1, [(100, NOON), (140, NOON + 40)], busy=[122], trigger=trigger)
    session_file(folder / "s", 2, [(140, NOON + 40), (160, NOON + 60 + step),
                                   (180, NOON + 80 + step)], busy=[165, 166])
    points = tracectl_json("history", folder / "s", "--step", "20s")["points"]
    assert [(point["time"][11:], point["value"] // SECOND) for point in points] == [
        ("12:00:00Z", 0), ("12:00:20Z", 1), ("12:00:40Z", 0), (f"{12 + step // 3600}:01:00Z", 2)]
    assert tracectl_json("report", f"{folder}/s@{points[1]['time']}..{points[2]['time']}")[
        "value"] == SECOND
    lines = re.findall(r"(?m)^2023.*\|#*(.*)", tracectl("history", folder / "s", "--step",
                                                        "20s").stdout)
    assert lines == ["", " trigger crash", "", ""]


def test_a_line_names_its_first_trigger_and_counts_the_rest(folder):
    for index, text in enumerate(["crash", "manual", "crash"]):
        session_file(folder / "s", index + 1, [(100 + index, NOON + index),
                                               (101 + index, NOON + index + 1)],
                     trigger={"text": text, "wall": (NOON + index) * SECOND, "pid": -1, "tid": -1})
    assert tracectl("history", folder / "s", "--step", "1m").stdout.endswith(
        "# trigger crash and 2 more\n")


def test_functions_can_be_groups_and_the_lighter_ones_are_joined(folder):
    path = named_stacks(folder / "a.data", {("main", "a\x1b"): 5, ("main", "b"): 3, ("c",): 1}).path
    [point] = tracectl_json("history", path, "--by", "symbol", "--limit", 1, "--measure",
                            "samples")["points"]
    assert point == {"time": "0.000000", "value": 9, "recorded_ns": 8_000_000,
                     "by": {"a\x1b": 5, "[other]": 4}}
    assert r"## a\x1b" in tracectl("history", path, "--by", "symbol").stdout


@pytest.mark.parametrize("step, message", [("1us", "more than 100000 points"), ("0", "1us or more"),
                                           ("often", "not a duration")])
def test_a_bad_step_is_refused(session, step, message):
    assert message in tracectl("history", session, "--step", step, status=2).stderr
