"""report, on recordings whose every sample is known."""

import random
import re
import statistics
import struct
from collections import Counter
from pathlib import Path

import pytest

from harness import perfdata as p
from harness.composed import TRUNCATED, Composed, Jitdump, named_stacks
from harness.perfdata import Event, write
from harness.programs import tracectl, tracectl_json, wait_until

STACKS = {("main", "parse"): 5, ("main", "parse", "parse", "lex"): 3, ("main",): 1,
          (TRUNCATED, "lex"): 2}
CLOCK = Event()


def rows(path, *words, keys=("name", "self", "total")):
    report = tracectl_json("report", path, *words)
    return [tuple(row[key] for key in keys) for row in report["rows"]]


def test_a_recursive_function_counts_once_for_a_sample(folder):
    path = named_stacks(folder / "a.data", STACKS).path
    assert rows(path) == [("parse", 5, 8), ("lex", 5, 5), ("main", 1, 9)]
    assert rows(path, "--min-percent", "50") == [("parse", 5, 8), ("main", 1, 9)]


def test_totals_hold_however_stacks_follow_one_another(folder):
    chance, stack, stacks = random.Random(3), [], []
    recording = named_stacks(folder / "a.data", {tuple("abcdef"): 0})
    for _ in range(500):
        stack = stack[:chance.randint(0, 9)] + chance.choices("abcdef", k=chance.randint(0, 3))
        stacks.append(tuple(stack or "a"))
        recording.sample(*(recording.frames[name] for name in reversed(stacks[-1])))
    assert sorted(rows(recording.write())) == [
        (name, sum(stack[-1] == name for stack in stacks), sum(name in stack for stack in stacks))
        for name in "abcdef"]
    assert recording.folded() == Counter(";".join(("app", *stack)) for stack in stacks)


def test_callers_that_stay_are_named_anew_when_their_code_changes(folder):
    recording, dump = Composed(folder / "a.data"), Jitdump()
    dump.load(1, 0x5000, "leaf", bytes(16))
    dump.load(1, 0x6000, "first", bytes(16))
    dump.load(25, 0x6000, "second", bytes(16))
    (folder / "jit-1.dump").write_bytes(dump.data)
    recording.map(folder / "jit-1.dump", 0x1000, 0x1000)
    recording.map("//anon", 0x5000, 0x2000)
    for time in (10, 20, 30):
        recording.sample(0x5001, 0x6005, time=time)
    assert rows(recording.write()) == [("leaf", 3, 3), ("first", 0, 2), ("second", 0, 1)]
    assert recording.folded() == {"app;first;leaf": 2, "app;second;leaf": 1}


def test_the_same_addresses_are_another_stack_after_a_mapping_or_in_another_process(folder):
    path = write(folder / "a.data", [CLOCK], [
        CLOCK.comm("app"), CLOCK.map("/old", 0x1000, 0x1000), CLOCK.comm("app", pid=2),
        CLOCK.map("/other", 0x1000, 0x1000, pid=2), CLOCK.sample(1) * 2, CLOCK.sample(2, pid=2),
        CLOCK.map("/new", 0x1000, 0x1000, time=3), CLOCK.sample(4) * 3,
        CLOCK.comm("renamed", time=5), CLOCK.sample(6), CLOCK.sample(7, (0x1000, TRUNCATED))])
    assert tracectl("export", path).stdout.splitlines() == [
        "app;new+0x0 3", "app;old+0x0 2", "app;other+0x0 1", "renamed;[truncated];new+0x0 1",
        "renamed;new+0x0 1"]


def test_the_tree_has_each_path_from_its_root(folder):
    path = named_stacks(folder / "a.data", STACKS).path
    assert rows(path, "--tree", keys=("depth", "name", "self", "total")) == [
        (0, "main", 1, 9), (1, "parse", 5, 8), (2, "parse", 0, 3), (3, "lex", 3, 3),
        (0, "[truncated]", 0, 2), (1, "lex", 2, 2)]
    assert rows(path, "--tree", "--by", "comm", keys=("depth", "name", "total"))[:2] == [
        (0, "app", 11), (1, "main", 9)]
    text = tracectl("report", path, "--tree", "--min-percent", "25").stdout
    assert re.search(r"27\.27% +3 +27\.27% +3 +3ms +3ms +\[JIT\] {9}lex\n", text)
    assert "[truncated]" not in text and "Rows below 25%" in text


@pytest.fixture
def tasks(folder):
    return write(folder / "a.data", [CLOCK], [
        CLOCK.comm("server", pid=10), CLOCK.comm("worker", pid=10, tid=11),
        CLOCK.comm("worker", pid=20), CLOCK.map("/nowhere/server", 0x1000, 0x1000, pid=10),
        CLOCK.map("/nowhere/libssl.so", 0x2000, 0x1000, pid=10),
        CLOCK.sample(1, (0x1010,), pid=10),
        *(CLOCK.sample(2, (0x2010, 0x2021, 0x1021), pid=10, tid=11, cpu=1) for _ in range(2)),
        *(CLOCK.sample(3, (0x1010,), pid=20, cpu=2) for _ in range(4))])


@pytest.mark.parametrize("key, expected", [
    ("module", [("[unknown]", 4, 4), ("libssl.so", 2, 2), ("server", 1, 3)]),
    ("comm", [("worker", 6, 6), ("server", 1, 1)]),
    ("pid", [("20", 4, 4), ("10", 3, 3)]),
    ("tid", [("20", 4, 4), ("11", 2, 2), ("10", 1, 1)]),
    ("cpu", [("2", 4, 4), ("1", 2, 2), ("0", 1, 1)])])
def test_samples_are_added_up_by_any_key(tasks, key, expected):
    assert rows(tasks, "--by", key) == expected
    assert expected[-1][0] in tracectl("report", tasks, "--by", key).stdout.splitlines()[-1]


def test_a_process_is_named_after_its_first_thread(tasks):
    assert rows(tasks, "--by", "pid", keys=("name", "comm")) == [("20", "worker"), ("10", "server")]


def test_missing_binaries_give_offsets_and_one_note(tasks):
    result = tracectl("report", tasks)
    assert "libssl.so+0x10" in result.stdout
    assert result.stderr.count("/nowhere/libssl.so") == 1 and "--binaries" in result.stderr


def test_lines_have_their_own_rows(folder):
    recording, dump = Composed(folder / "a.data"), Jitdump()
    dump.load(0, 0x5000, "work", bytes(16), lines=[(0, "work.js", 7), (8, "work.js", 9)])
    (folder / "jit-1.dump").write_bytes(dump.data)
    recording.map(folder / "jit-1.dump", 0x1000, 0x1000)
    recording.map("//anon", 0x5000, 0x1000)
    for address in (0x5001, 0x5002, 0x5009):
        recording.sample(address)
    assert rows(recording.write(), "--by", "line", keys=("name", "symbol", "self")) == [
        ("work.js:7", "work", 2), ("work.js:9", "work", 1)]


def test_the_header_counts_losses_whatever_the_filters(folder, monkeypatch):
    monkeypatch.setenv("TZ", "UTC-2")
    path = write(folder / "a.data", [CLOCK], [
        CLOCK.sample(p.SECOND), CLOCK.sample(2 * p.SECOND, (1, TRUNCATED), pid=2),
        CLOCK.sideband(2, p.words(1, 6), time=2 * p.SECOND, pid=2), CLOCK.sample(3 * p.SECOND)],
        p.wall_clock(86400 * p.SECOND))
    assert tracectl("report", path, "--pid", "1").stdout.splitlines()[1:3] == [
        "Time:    2s, from 1970-01-02 02:00:01.000 to 1970-01-02 02:00:03.000 +02:00",
        "Samples: 2 of cpu-clock (6 lost, 1 truncated)"]
    for verb in ("script", "export"):
        assert "6 lost samples, 1 truncated stack." in tracectl(verb, path, "--pid", "1").stderr


def syscall_file(path, machine, calls):
    """`calls` holds (thread, number, start, end, result). A time may be None."""
    enter, leave = (Event(f"raw_syscalls:{name}", number, p.USUAL | p.RAW, pmu=2, config=number)
                    for number, name in ((1, "sys_enter"), (2, "sys_exit")))
    number_field = ("long id", 8, 8, 1)
    formats = [p.tracepoint_format("sys_enter", 1, [number_field], '"NR %ld", REC->id'),
               p.tracepoint_format("sys_exit", 2, [number_field, ("long ret", 16, 8, 1)], '""')]
    records = [event.sample(time, tid=tid, parts=p.raw(struct.pack("<qq", number, result)))
               for tid, number, start, end, result in calls
               for event, time in ((enter, start), (leave, end)) if time]
    return write(path, [enter, leave], records,
                 {1: p.tracing_data({"raw_syscalls": formats}), 6: p.counted(machine)})


def test_system_calls_are_paired_within_each_thread(folder):
    path = syscall_file(folder / "a.data", "x86_64", [
        (1, 0, 100, 400, 5), (2, 0, 150, 250, -11), (1, 0, 500, 1300, 0), (1, 9, 2000, 2010, -5000),
        (3, 56, None, 90, 0), (1, 231, 3000, None, 0)])
    assert tracectl_json("report", "--syscalls", path)["rows"] == [
        {"name": "read", "calls": 3, "errors": 1, "total_ns": 1200, "min_ns": 100, "avg_ns": 400,
         "max_ns": 800, "stddev_ns": round(statistics.stdev([300, 100, 800]))},
        {"name": "mmap", "calls": 1, "errors": 0, "total_ns": 10, "min_ns": 10, "avg_ns": 10,
         "max_ns": 10, "stddev_ns": 0},
        {"name": "exit_group", "calls": 1, "errors": 0, "total_ns": None, "min_ns": None,
         "avg_ns": None, "max_ns": None, "stddev_ns": None}]
    assert re.search(r"\nread +3 +1 +1\.2us +100ns +400ns +800ns +361ns\n",
                     tracectl("report", "--syscalls", path).stdout)


def test_a_pause_does_not_join_two_system_calls_into_one(daemon, spawn):
    echo = spawn("cat")

    def go_round():
        print("line", file=echo.stdin)
        echo.stdout.readline()
        wait_until(lambda: Path(f"/proc/{echo.pid}/syscall").read_text().startswith("0 "), "read")

    go_round()
    daemon.start("calls", pid=[echo.pid], event=["raw_syscalls:sys_enter", "raw_syscalls:sys_exit"])
    go_round()
    daemon.call("Pause", name="calls")
    go_round()
    daemon.call("Resume", name="calls")
    go_round()
    daemon.stop("calls")
    rows = {row["name"]: row for row in daemon.ctl_json("report", "--syscalls", "calls")["rows"]}
    assert (rows["read"]["calls"], rows["read"]["total_ns"]) == (2, None)
    assert rows["write"]["calls"] == 2 and rows["write"]["total_ns"]


@pytest.mark.parametrize("machine, number, name", [
    ("aarch64", 63, "read"), ("armv7l", 4, "write"), ("i686", 5, "open"),
    ("x86_64", 9999, "syscall_9999"), ("vax", 1, "syscall_1")])
def test_system_calls_are_named_for_the_machine_that_made_them(folder, machine, number, name):
    path = syscall_file(folder / "a.data", machine, [(1, number, 1, 2, 0)])
    assert rows(path, "--syscalls", keys=["name"]) == [(name,)]


@pytest.mark.parametrize("words, status, message", [
    ("--syscalls", 1, "-e raw_syscalls:sys_enter"), ("--syscalls --tree", 2, "--tree"),
    ("--by colour", 2, "symbol"), ("--min-percent nan", 2, "0 to 100"), ("--pid x", 2, "--pid"),
    ("--cpu 3-1", 2, "--cpu"), ("--since soon", 2, "'soon' is not a time"),
    ("--since -1m --until -2m", 2, "ends before"), ("--since -1m", 1, "time of day"),
    ("--binaries /nowhere", 1, "/nowhere")])
def test_a_request_that_cannot_be_met_names_its_cause(tasks, words, status, message):
    assert message in tracectl("report", tasks, *words.split(), status=status).stderr
