"""How long a recording is, across pauses, stops, copies and steps of the wall clock."""

import json
import os
import re
import shutil
import struct
import time
from datetime import datetime, timezone

import pytest

from harness.chores import do_chore, start_chores
from harness.noted import NOON, session_file
from harness.perfdata import SECOND, samples
from harness.programs import TRACECTL, run, tracectl, tracectl_json, wait_until, workload


def utc(seconds):
    return datetime.fromtimestamp(seconds, timezone.utc).strftime("%FT%TZ")


def totals(*words, **options):
    report = tracectl_json("report", *words, **options)
    return report["samples"], report["recorded_ns"] / SECOND


def test_recorded_time_is_the_files_spans_in_the_range_less_gaps(folder):
    pause = {"cause": "pause", "start": (NOON + 8) * SECOND, "end": (NOON + 13) * SECOND}
    session_file(folder / "s", 1, [(100, NOON), (110, NOON + 10)], busy=range(101, 103))
    session_file(folder / "s", 2, [(110, NOON + 10), (120, NOON + 20)], busy=[], gaps=[pause])
    assert totals(folder / "s") == (20, 15)
    assert totals(f"{folder}/s@{utc(NOON + 2)}..{utc(NOON + 15)}") == (10, 8)
    # Another session that was recording meanwhile fills the gap, and the rest counts once.
    session_file(folder / "s", 1, [(105, NOON + 5), (125, NOON + 25)], session="db", busy=[])
    assert totals(folder / "s") == (20, 25)


def test_a_stop_is_a_gap_as_a_pause_is(daemon, spawn):
    chores = start_chores(spawn)
    for name in ("stopped", "paused"):
        daemon.start(name, pid=[chores.pid])
    daemon.stop("stopped")
    daemon.call("Pause", name="paused")
    began = time.monotonic_ns()
    do_chore(chores)
    away = time.monotonic_ns() - began
    daemon.start("stopped", pid=[chores.pid])
    daemon.call("Resume", name="paused")
    for name, cause in (("stopped", "stop"), ("paused", "pause")):
        daemon.stop(name)
        report, files = daemon.ctl_json("report", name), daemon.files(name)
        [gap] = report["gaps"]
        length, whole = ((datetime.fromisoformat(end) - datetime.fromisoformat(start))
                         .total_seconds() * SECOND for start, end in (
                             (gap["start"], gap["end"]), (files[0]["start"], files[-1]["end"])))
        assert gap["cause"] == cause and length >= away
        assert report["recorded_ns"] == pytest.approx(whole - length, abs=2e6)


@pytest.mark.parametrize("mode, cut", [("stream", "Rotate"), ("ring", "Snapshot")])
def test_a_file_that_is_closed_during_a_pause_knows_of_it(daemon, spawn, mode, cut):
    chores = start_chores(spawn)
    began = time.monotonic_ns()
    daemon.start("web", pid=[chores.pid], mode=mode)
    daemon.call("Pause", name="web")
    at_most = time.monotonic_ns() - began
    wait_until(lambda: time.monotonic_ns() - began > 2 * at_most + SECOND // 10, "a long pause")
    for _ in range(2):
        report = tracectl_json("report", daemon.call(cut, name="web")["file"]["path"])
        assert [gap["cause"] for gap in report["gaps"]] == ["pause"]
        assert report["recorded_ns"] < at_most
    daemon.call("Resume", name="web")
    daemon.call(cut, name="web")
    assert [gap["cause"] for gap in daemon.ctl_json("report", "web")["gaps"]] == ["pause"]


def test_an_idle_target_is_recorded_until_now(daemon, spawn):
    daemon.start("idle", pid=[start_chores(spawn).pid])
    wait_until(lambda: daemon.ctl_json("report", "idle")["recorded_ns"] > SECOND / 2, "idle time")


def test_a_file_that_is_reached_twice_counts_once(folder):
    first = session_file(folder / "s", 1, [(100, NOON), (110, NOON + 10)])
    session_file(folder / "s", 2, [(110, NOON + 10), (112, NOON + 12)])
    shutil.copytree(folder / "s", folder / "copy")
    (folder / "link.data").symlink_to(first)
    everything = (first, folder / "s", folder / "copy", folder / "link.data")
    assert totals(*everything) == (120, 12) and len(samples(*everything)) == 120
    assert tracectl_json("report", *everything)["files"] == 2
    assert totals(f"{first}@100..103", f"{first}@102..104", f"{folder}/copy@108..111") == (70, 7)


def test_files_that_only_look_alike_all_count(folder):
    for name in ("aaa", "bbb"):
        session_file(folder / name, 1, [(100, NOON), (101, NOON + 1)], comm=name)
    assert totals(folder / "aaa", folder / "bbb") == (20, 1)


def test_a_copy_of_a_file_that_was_still_growing_counts_once(daemon, spawn, folder):
    chores = start_chores(spawn)
    daemon.start("web", pid=[chores.pid], frequency=999)
    do_chore(chores)
    wait_until(lambda: daemon.ctl_json("report", "web")["samples"], "samples in the open file")
    copy = shutil.copy(daemon.call("Files", name="web")["open"]["path"], folder / "early.data")
    do_chore(chores)
    total = daemon.stop("web")["samples"]
    assert 0 < totals(copy)[0] < total == daemon.ctl_json("report", copy, "web")["samples"]


def test_overlapping_files_are_added_up_one_at_a_time(folder):
    for host in range(100):
        session_file(folder / "hosts", 1, [(100, NOON), (101, NOON + 1)], session=f"host{host}")
    result = run("prlimit", "--nofile=32", TRACECTL, "--json", "report", folder / "hosts")
    assert json.loads(result.stdout)["samples"] == 1000 and result.stderr == ""
    times = [sample["time_ns"] for sample in samples(folder / "hosts")]
    assert times == sorted(times) and len(times) == 1000


@pytest.mark.parametrize("step", [-3600, -15, 3600])
def test_a_step_of_the_clock_hides_no_sample(folder, step):
    start = int(time.time()) - 40 - step
    session_file(folder / "s", 1, [(100, start), (110, start + 10)], comm="a")
    session_file(folder / "s", 2, [(110, start + 10), (115, start + 15 + step),
                                   (120, start + 20 + step)], comm="b")
    session_file(folder / "s", 3, [(120, start + 20 + step), (130, start + 30 + step)], comm="c")
    for words in ([], ["--since", "-5m"], ["--since", "-5m", "--until", "now"]):
        assert totals(folder / "s", *words) == (300, 30)
    assert "".join(sample["comm"] for sample in samples(folder / "s")) == \
        "a" * 100 + "b" * 100 + "c" * 100
    result = tracectl("report", folder / "s")
    assert "Time:    29.9s" in result.stdout
    assert f"The clock was set {'back' if step < 0 else 'forward'} by" in result.stderr
    # A time of day is what the clock showed, which it may have done twice.
    assert totals(f"{folder}/s@{utc(start + 12)}..{utc(start + 14)}") == \
        ((40, 4) if step == -15 else (20, 2))


@pytest.mark.no_sanitizer
@pytest.mark.parametrize("step", [-3600, 3600])
def test_a_session_is_whole_after_its_clock_was_set(make_daemon, spawn, folder, step):
    (folder / "step").write_bytes(bytes(8))
    environment = {**os.environ, "CLOCK_STEP": str(folder / "step"),
                   "LD_PRELOAD": str(workload("stepped_clock.c", "-shared", "-fPIC"))}
    daemon, chores = make_daemon(env=environment), start_chores(spawn)
    daemon.start("web", pid=[chores.pid], frequency=999)
    for index in range(3):
        do_chore(chores)
        if index == 1:
            with open(folder / "step", "r+b") as file:
                file.write(struct.pack("<q", step))
        daemon.call("Rotate", name="web")
    total = daemon.stop("web")["samples"]
    for source in ("web", daemon.data / "sessions" / "web"):
        for words in ([], ["--since", "-10m"], ["--since", "-10m", "--until", "now"]):
            report = daemon.ctl_json("report", source, *words, env=environment)
            assert report["samples"] == total and report["recorded_ns"] < 600 * SECOND


def test_times_are_in_one_zone_which_is_named(folder, monkeypatch):
    monkeypatch.setenv("TZ", "<+0545>-5:45")
    pause = {"cause": "pause", "start": (NOON + 2) * SECOND, "end": (NOON + 3) * SECOND}
    path = session_file(folder / "s", 1, [(100, NOON), (101, NOON + 1)], gaps=[pause])
    for words in (["report"], ["diff", path], ["export", "--format", "svg"]):
        text = tracectl(*words, path).stdout
        assert set(re.findall(r"2023-11-14[ T](\d\d:\d\d)", text)) == {"17:45"} and "+05:45" in text
    shown = re.search(r" to (.*)", tracectl("report", path).stdout)[1]
    assert totals(path, "--since", shown)[0] == 1


def test_an_hour_that_comes_twice_is_refused_by_name(folder, monkeypatch):
    monkeypatch.setenv("TZ", "STD0DST,10/0,317/13:00")  # at 12:00 UTC, 13:00 becomes 12:00
    path = session_file(folder / "s", 1, [(100, NOON - 1800), (110, NOON - 1790)])
    refusal = tracectl("report", path, "--since", "2023-11-14 12:30", status=2).stderr
    first, second = re.findall(r"'(2023[^']*(?:UTC|\+01:00))'", refusal)
    assert "ambiguous" in refusal and "daylight saving" in refusal
    assert (totals(path, "--since", first)[0], totals(path, "--since", second)[0]) == (100, 0)
