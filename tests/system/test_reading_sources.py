"""Where a recording comes from, and the filters that every reading verb takes."""

import json
import os
import re
import socket
import time
from pathlib import Path

import pytest

from harness import perfdata as p
from harness.chores import do_chore, record_files, start_chores
from harness.composed import read_folded
from harness.perfdata import SECOND, Event, samples, times, write
from harness.programs import TRACECTL, run, tracectl, tracectl_json, wait_until

CLOCK, FAULTS = Event(), Event("page-faults", id=2, config=2)
SWITCHES = Event("context-switches", config=3)
NOON = 1_700_000_000 // 86400 * 86400 + 12 * 3600  # 2023-11-14, in UTC


def stretch(path, comm, seconds, boot=NOON):
    """A file with a sample at each of these seconds since a boot."""
    return write(path, [CLOCK], [CLOCK.comm(comm), *(CLOCK.sample(s * SECOND) for s in seconds)],
                 {21: p.words(seconds[0] * SECOND, seconds[-1] * SECOND),
                  **p.wall_clock(boot * SECOND)})


def comms(*words, **options):
    return "".join(sample["comm"] for sample in samples(*words, **options))


def test_files_are_merged_by_the_wall_clock_and_keep_their_own_tasks(folder):
    paths = [stretch(folder / "c.data", "c", [1, 2], boot=NOON + 100),
             stretch(folder / "a.data", "a", [1, 3, 5]), stretch(folder / "b.data", "b", [2, 4])]
    assert comms(*paths) == comms(folder) == "ababacc"
    assert tracectl_json("report", folder)["files"] == 3


def test_a_directory_gives_its_recordings_and_survives_a_bad_one(folder):
    stretch(folder / "perf.data", "a", [1])
    stretch(folder / "perf.data.2023111412", "b", [2])
    stretch(folder / "perf.data.old", "x", [3])
    (folder / "notes.txt").write_text("Not a recording")
    (folder / "broken.data").write_text("Nor is this")
    result = tracectl("script", folder)
    assert re.findall(r"(?m)^\w", result.stdout) == ["a", "b"]
    assert "broken.data is not a perf.data file" in result.stderr and "notes" not in result.stderr
    assert "holds no perf.data" in tracectl("script", folder / "home", status=1).stderr


def test_hundreds_of_files_need_few_descriptors(folder):
    for second in range(1, 301):
        stretch(folder / f"{second}.data", "a", [second])
    result = run("prlimit", "--nofile=32", TRACECTL, "--json", "report", folder)
    assert json.loads(result.stdout)["samples"] == 300


def test_a_range_opens_only_the_files_that_it_overlaps(folder):
    for minute in range(4):
        path = stretch(folder / f"0000000{minute}-20231114T120{minute}00Z.perf.data", str(minute),
                       [minute * 60 + 1, minute * 60 + 50])
        os.utime(path, (NOON + minute * 60 + 55,) * 2)
    unreadable = [path for path in folder.glob("*.data") if path.name[7] in "03"]
    for path in unreadable:
        written = path.stat().st_mtime
        path.write_text("Opening this would give a warning")
        os.utime(path, (written, written))
    result = tracectl("script", f"{folder}@2023-11-14T12:01:30Z..2023-11-14T12:02:30Z")
    assert re.findall(r"(?m)^\d", result.stdout) == ["1", "2"]
    assert result.stderr == ""


def test_each_source_has_its_own_range_within_the_common_one(folder):
    a, b = stretch(folder / "a.data", "a", [1, 2, 3, 4]), stretch(folder / "b.data", "b", [5, 6, 7])
    assert comms(f"{a}@2..3", f"{b}@6..") == "aabb"
    assert comms(f"{a}@..3", b, "--since", "3", "--until", "5") == "ab"
    assert comms(stretch(folder / "odd@1..2", "c", [9])) == "c"
    assert "'-10m' is not a range" in tracectl("report", f"{a}@-10m", status=2).stderr
    assert "only once" in tracectl("diff", "-", "-", input="", status=2).stderr
    empty = tracectl("--json", "report", f"{a}@100..")
    assert json.loads(empty.stdout)["rows"] == [] and "Nothing was recorded" in empty.stderr


def test_filters_that_leave_nothing_say_why(folder, monkeypatch):
    monkeypatch.setenv("TZ", "UTC")
    a, b = stretch(folder / "a.data", "a", [1, 2]), stretch(folder / "b.data", "b", [5, 7])
    assert "runs from 2023-11-14 12:00:01.000 to 2023-11-14 12:00:07.000 UTC." in \
        tracectl("report", a, b, "--since", "-1h").stderr
    assert "runs from 5.000000 to 7.000000." in tracectl("report", b, "--until", "1").stderr
    assert "every sample, of which 2 were read" in tracectl("script", a, "--comm", "b").stderr
    assert "no event 'cycels'. Its events: cpu-clock." in \
        tracectl("report", a, "--event", "cpu-clock,cycels").stderr
    nowhere = Event(fields=p.USUAL & ~p.CPU)
    write(a, [nowhere], [nowhere.sample(1)])
    assert "--sample-cpu" in tracectl("report", a, "--cpu", "0", status=1).stderr


def test_a_time_can_count_back_from_now(folder):
    path = stretch(folder / "a.data", "a", [1, 3000], boot=int(time.time()) - 3600)
    assert times(path, "--since", "-30m") == [3000 * SECOND]
    assert times(f"{path}@-2h..-30m") == [SECOND]


COUNTERS = {
    "report": lambda *words: tracectl_json("report", *words)["samples"],
    "tree": lambda *words: sum(row["self"]
                               for row in tracectl_json("report", "--tree", *words)["rows"]),
    "script": lambda *words: len(samples(*words)),
    "export": lambda *words: sum(read_folded(tracectl("export", *words).stdout).values()),
    "timeline": lambda *words: sum(
        event.get("cat") == "event" for event in json.loads(
            tracectl("export", "--format", "timeline", *words).stdout)["traceEvents"]),
    "diff": lambda path, *words: tracectl_json("diff", path, path, *words)["after"]["total"],
    "annotate": lambda *words: tracectl_json("annotate", "-s", "[unknown]", *words)["total"],
    "dump": lambda *words: tracectl_json("dump", "--stats", *words)["records"]["SAMPLE"],
}


@pytest.mark.parametrize("verb", COUNTERS)
def test_every_filter_works_in_every_verb(folder, verb):
    kinds = [(SWITCHES, 1, 1, 0), (SWITCHES, 1, 2, 1), (FAULTS, 3, 3, 1), (FAULTS, 3, 3, 2)]
    path = write(folder / "a.data", [SWITCHES, FAULTS], [
        CLOCK.comm("a,b"), CLOCK.comm("a-very-long-nam", tid=2), CLOCK.comm("other", pid=3),
        *(event.sample((index + 1) * SECOND, pid=pid, tid=tid, cpu=cpu) * (1 << index)
          for index, (event, pid, tid, cpu) in enumerate(kinds))], p.wall_clock(NOON * SECOND))
    for words, expected in {
            "--pid 1": 1 + 2, "--tid 2,3": 2 + 4 + 8, "--cpu 0,2-3": 1 + 8, "--comm a,b": 1,
            "--comm other,a-very-long-name": 2 + 4 + 8, "--event page-faults": 4 + 8,
            "--since 2023-11-14T12:00:02Z": 2 + 4 + 8, "--until 2023-11-14T13:00:02+01:00": 1 + 2,
            "--pid 3 --cpu 1": 4}.items():
        assert COUNTERS[verb](path, *words.split()) == expected, words


def chore_samples(report):
    return sum(row["total"] for row in report["rows"] if row["name"] == "do_chore")


def test_a_running_session_is_read_with_its_open_file(daemon, spawn):
    chores = start_chores(spawn)
    closed = record_files(daemon, chores, "web", 2)
    in_closed = chore_samples(tracectl_json("report", *(file["path"] for file in closed)))
    do_chore(chores)
    wait_until(lambda: chore_samples(daemon.ctl_json("report", "web")) > in_closed > 0,
               "samples in the open file")
    assert "offset" not in daemon.ctl("report", "web").stderr
    total = daemon.stop("web")["samples"]
    assert daemon.ctl_json("report", "web")["samples"] == total
    assert tracectl_json("report", daemon.data / "sessions" / "web")["samples"] == total

    # The files that a range leaves out are never opened, so damage to them goes unnoticed.
    Path(closed[0]["path"]).write_bytes(b"")
    middle = tracectl_json("report", closed[1]["path"])
    result = daemon.ctl("--json", "report", f"web@{middle['start']}..{middle['end']}")
    assert json.loads(result.stdout)["samples"] == closed[1]["samples"]
    assert closed[0]["name"] not in result.stderr


def test_a_session_is_read_through_the_daemon_where_its_files_are_closed_to_the_user(daemon, spawn):
    record_files(daemon, start_chores(spawn), "web", 1)
    daemon.stop("web")
    expected = daemon.ctl_json("report", "web")
    for name in ("sessions", "binaries"):
        (daemon.data / name).chmod(0)
    result = run("setpriv", "--bounding-set=-dac_override,-dac_read_search", TRACECTL, "--socket",
                 daemon.socket, "--json", "report", "web")
    assert json.loads(result.stdout) == expected and chore_samples(expected)


def test_a_word_that_is_both_a_path_and_a_session_is_refused(daemon, spawn, folder):
    record_files(daemon, start_chores(spawn), "web", 1)
    stretch(folder / "web", "a", [1])
    assert "./web or session:web" in daemon.ctl("report", "web", cwd=folder, status=2).stderr
    assert daemon.ctl_json("report", "./web", cwd=folder)["samples"] == 1
    assert chore_samples(daemon.ctl_json("report", "session:web", cwd=folder))
    assert "Sessions: web" in daemon.ctl("report", "wbe", status=1).stderr
    assert "Can't open absent.data: No such" in daemon.ctl("report", "absent.data", status=1).stderr
    tracectl("--socket", folder / "absent.sock", "report", "wbe", status=3)


def test_a_daemon_that_never_answers_does_not_keep_a_file_from_being_read(folder):
    stretch(folder / "perf.data", "a", [1])
    with socket.socket(socket.AF_UNIX) as stuck:
        stuck.bind(str(folder / "stuck.sock"))
        stuck.listen()
        assert comms("--socket", folder / "stuck.sock", "perf.data", cwd=folder) == "a"


def test_samples_that_two_snapshots_share_count_once(daemon, spawn):
    chores = start_chores(spawn)
    daemon.start("ring", pid=[chores.pid], mode="ring", frequency=999)
    files = []
    for _ in range(3):
        do_chore(chores)
        files.append(daemon.call("Snapshot", name="ring")["file"])
    apart = [times(file["path"]) for file in files]
    assert apart[0] and set(apart[0]) < set(apart[2])
    assert times("--socket", daemon.socket, "ring") == apart[2]


def test_a_range_finds_the_time_that_a_later_snapshot_holds(daemon, spawn):
    chores = start_chores(spawn)
    daemon.start("ring", pid=[chores.pid], mode="ring", frequency=999)
    do_chore(chores)
    second = int(time.time())
    wait_until(lambda: int(time.time()) > second, "the next second")
    path = Path(daemon.call("Snapshot", name="ring")["file"]["path"])
    whole = tracectl_json("report", path)
    for source in (path.parent, "ring"):
        assert daemon.ctl_json("report", source, "--until", whole["start"])["samples"] == 1


def test_the_header_shows_gaps_and_the_trigger(daemon, spawn):
    chores = start_chores(spawn)
    daemon.start("web", pid=[chores.pid], frequency=999, trigger=["function:do_chore"])
    daemon.call("Pause", name="web")
    daemon.call("Resume", name="web")
    do_chore(chores)
    wait_until(lambda: daemon.files("web"), "the trigger's file")
    daemon.stop("web")
    text = daemon.ctl("report", "web", "--pid", "1").stdout
    assert re.search(r"(?m)^Gap: .* \(pause\)$", text)
    assert re.search(rf"(?m)^Trigger: function:do_chore at .* in thread {chores.pid} ", text)
    report = daemon.ctl_json("report", "web")
    assert [gap["cause"] for gap in report["gaps"]] == ["pause"]
    assert [(each["text"], each["tid"]) for each in report["triggers"]] == [
        ("function:do_chore", chores.pid)]
