"""export and diff, on recordings whose stacks are known."""

import collections
import json
import re
import shutil
import signal

import pytest

from harness.binutils import build_id, instructions, source_frames
from harness.composed import PERIOD, TRUNCATED, Composed, named_stacks, read_folded
from harness.perfdata import Event, compose
from harness.programs import TRACECTL, perf, run, tracectl, tracectl_json, workload

STACKS = {("main", "parse"): 30, ("main", "parse", "parse", "read"): 20, ("main",): 10,
          ("main", "draw"): 35, (TRUNCATED, "deep"): 5}
HOSTILE = "a b;c\"d\\</script>\n\x1b[2J\udcff"
SHOWN = r'a b;c"d\</script>\x0a\x1b[2J\xff'


@pytest.fixture
def recording(folder):
    return named_stacks(folder / "perf.data", STACKS)


def pprof(path, *words):
    return run("go", "tool", "pprof", "-symbolize=none", *words, path).stdout


def timeline(recording, *words):
    return json.loads(tracectl("export", recording.write(), "--format", "timeline", *words).stdout)


def spans(trace, tid=1):
    """As (name, start, end), in periods."""
    return sorted((event["name"], event["ts"] * 1000 / PERIOD,
                   (event["ts"] + event["dur"]) * 1000 / PERIOD)
                  for event in trace["traceEvents"] if event["ph"] == "X" and event["tid"] == tid)


def test_folded_lines_are_sorted_and_count_samples(recording):
    assert tracectl("export", recording.path).stdout == (
        "app;[truncated];deep 5\napp;main 10\napp;main;draw 35\napp;main;parse 30\n"
        "app;main;parse;parse;read 20\n")


def test_folded_stacks_equal_perfs(folder):
    data = folder / "perf.data"
    perf("record", "-B", "-N", "--no-bpf-event", "-g", "-e", "cpu-clock:u", "-o", data,
         workload("inlined.c", "-fno-omit-frame-pointer"), 100)
    script = perf("script", "-i", data, "-F", "ip,sym", "--no-inline").stdout
    expected = collections.Counter(
        ";".join(["inlined", *reversed(re.findall(r"^\s+\w+ (.*)", sample, re.M))])
        for sample in script.split("\n\n"))
    folded = read_folded(tracectl("export", data, "--no-inline").stdout)
    ours = {stack: count for stack, count in folded.items() if stack.endswith("_work")}
    assert ours and ours == {stack: count for stack, count in expected.items()
                             if stack.endswith("_work")}


def test_hostile_names_stay_text(folder):
    recording = named_stacks(folder / "perf.data", {(HOSTILE,): 1}, comm="x;y\nz")
    assert recording.folded() == {r"x:y\x0az;" + SHOWN.replace(";", ":"): 1}
    assert spans(timeline(recording)) == [(SHOWN, 1, 2)]
    tracectl("export", recording.path, "-o", folder / "out.pb.gz")
    assert SHOWN in pprof(folder / "out.pb.gz", "-raw")
    other = named_stacks(folder / "other.data", {("plain",): 1})
    assert SHOWN in tracectl("diff", other.path, recording.path).stdout


def test_pprof_reads_the_same_totals(folder, recording):
    tracectl("export", recording.path, "-o", folder / "out.pb.gz")
    top = pprof(folder / "out.pb.gz", "-top", "-sample_index=0")
    rows = re.findall(r"^ +(\d+) +\S+% +\S+% +(\d+) +\S+% +(.*)", top, re.M)
    assert {name: (int(flat), int(total)) for flat, total, name in rows} == {
        "main": (10, 95), "parse": (30, 50), "read": (20, 20), "draw": (35, 35), "deep": (5, 5),
        "[truncated]": (0, 5)}
    assert "of 100 total" in top
    for words in ([], ["-sample_index=cpu"], ["-sample_index=cpu-clock"]):
        assert "of 100ms total" in pprof(folder / "out.pb.gz", "-top", *words)


def test_pprof_has_lines_inlined_frames_and_build_ids(folder):
    program = workload("inlined.c", "-rdynamic")
    addresses = list(instructions(program, "--disassemble=hidden_work"))
    address, frames = max(zip(addresses, source_frames(program, addresses)),
                          key=lambda pair: len(pair[1]))
    recording = Composed(folder / "perf.data")
    recording.sample(recording.load(program) + address)
    assert recording.folded() == {"app;hidden_work;middle;innermost": 1}
    tracectl("export", recording.path, "-o", folder / "out.pprof")
    raw = pprof(folder / "out.pprof", "-raw")
    assert re.findall(r"(\w+) (\S+):(\d+) s=", raw) == [(n, f, str(line)) for n, f, line in frames]
    assert f"{program} {build_id(program)}" in raw


def test_a_timeline_joins_samples_into_spans_on_each_threads_track(recording):
    recording.comm("worker", tid=2)
    recording.sample(recording.frames["draw"], tid=2, count=2)
    recording.sample(recording.frames["draw"], tid=2, time=200 * PERIOD)
    trace = timeline(recording)
    assert spans(trace) == [("[truncated]", 96, 101), ("deep", 96, 101), ("draw", 61, 96),
                            ("main", 1, 96), ("parse", 1, 51), ("parse", 31, 51), ("read", 31, 51)]
    assert spans(trace, tid=2) == [("draw", 101, 103), ("draw", 200, 201)]
    assert {event["tid"]: event["args"]["name"] for event in trace["traceEvents"]
            if event["name"] == "thread_name"} == {1: "app", 2: "worker"}
    assert trace["otherData"]["truncated"] == 5
    assert [span[0] for span in spans(timeline(recording, "--min-duration", "35ms"))] == [
        "draw", "main", "parse"]


def test_neighbouring_spans_meet_exactly_in_floating_point(folder):
    recording = named_stacks(folder / "perf.data", {("a", "b"): 0})
    for index in range(50):
        recording.sample(recording.frames["ab"[index % 2]], time=871493964123 + index * 1001001)
    events = [event for event in timeline(recording)["traceEvents"] if event["ph"] == "X"]
    assert len(events) == 50
    assert [event["ts"] + event["dur"] for event in events[:-1]] == [
        event["ts"] for event in events[1:]]


def test_a_timeline_marks_the_trigger(folder):
    data = folder / "perf.data"
    tracectl("record", "--mode", "ring", "--trigger", "function:hidden_work", "-o", data, "--",
             workload("inlined.c", "-rdynamic"), 100)
    events = json.loads(tracectl("export", data, "--format", "timeline").stdout)["traceEvents"]
    [mark] = [event for event in events if event.get("cat") == "trigger"]
    assert re.fullmatch("Trigger: function:.*hidden_work", mark["name"]) and mark["tid"] > 0


@pytest.mark.parametrize("words, status, message", [
    (["-o", "out.xyz"], 2, "--format"),
    (["--format", "svj"], 2, "svg"),
    (["--min-duration", "1ms"], 2, "timeline"),
    (["--format", "svg", "-o", "perf.data"], 2, "is a recording"),
    (["-o", "nowhere/out.svg"], 1, "No such file"),
    (["--format", "svg", "-o", "/dev/full"], 1, "No space left"),
    (["--pid", "77"], 0, "empty"),
])
def test_a_mistake_is_named_and_loses_nothing(folder, recording, words, status, message):
    before = sorted(folder.iterdir()), recording.path.read_bytes()
    assert message in tracectl("export", "perf.data", *words, cwd=folder, status=status).stderr
    assert (sorted(folder.iterdir()), recording.path.read_bytes()) == before


def test_an_export_that_is_interrupted_leaves_the_old_file_and_nothing_else(folder, spawn):
    (folder / "out").mkdir()
    (folder / "out" / "a.svg").write_text("old")
    export = spawn(TRACECTL, "export", "-", "-o", folder / "out" / "a.svg")
    # More than a pipe holds, so that it is at work when this returns.
    export.stdin.buffer.write(compose([Event()], [Event().sample(1)] * 20_000, pipe=True))
    export.terminate()
    assert export.wait() == -signal.SIGTERM
    assert {path.name: path.read_text() for path in (folder / "out").iterdir()} == {"a.svg": "old"}


def test_diff_is_normalised_and_counts_recursion_once(folder, recording):
    after = named_stacks(folder / "after.data", {
        ("main", "parse"): 60, ("main", "parse", "parse", "read"): 100, ("main",): 20,
        ("main", "new"): 20}, comm="renamed")
    reply = tracectl_json("diff", recording.path, after.path)
    assert (reply["before"]["total"], reply["after"]["total"]) == (100, 200)
    assert [(row["name"], round(row["self_change"], 6), round(row["total_change"], 6))
            for row in reply["rows"]] == [("draw", -35, -35), ("read", 30, 30), ("new", 10, 10),
                                          ("deep", -5, -5), ("parse", 0, 30), ("main", 0, 5)]
    assert re.search(r"^ *2\.49x .* \+30.00 +20.00% +50.00% .* read$",
                     tracectl("diff", recording.path, after.path).stdout, re.M)
    assert "No function's share has changed" in tracectl("diff", after.path, after.path).stdout


def test_diff_keeps_namesakes_apart_and_follows_a_renamed_module(folder):
    program = workload("inlined.c", "-rdynamic")
    address = min(instructions(program, "--disassemble=hidden_work"))

    def recording(name, counts):
        made = Composed(folder / name)
        for index, (module, count) in enumerate(counts.items(), 1):
            if not (folder / module).exists():
                shutil.copy(program, folder / module)
            made.sample(made.load(program, folder / module, index << 32) + address, count=count)
        return made.write()

    reply = tracectl_json("diff", recording("a.data", {"x.so": 5, "y.so": 3, "app-1": 2}),
                          recording("b.data", {"x.so": 1, "y.so": 6, "app-2": 3}))
    assert [(row["module"], row["self_before"], row["self_after"]) for row in reply["rows"]] == [
        ("x.so", 5, 1), ("y.so", 3, 6), ("app-2", 2, 3)]


def test_diff_refuses_an_empty_side(folder, recording):
    empty = Composed(folder / "empty.data").write()
    assert "empty.data has no samples" in tracectl("diff", recording.path, empty, status=1).stderr


def test_diff_compares_two_time_ranges_of_a_session(daemon, spawn):
    shell = spawn("sh")
    daemon.start("web", pid=[shell.pid], frequency=999)
    marks = []
    for command in (f"{workload('inlined.c', '-rdynamic')} 100",
                    "i=0; while [ $i -lt 30000 ]; do i=$((i+1)); done"):
        print(f"{command}; date -u +%FT%T.%NZ", file=shell.stdin)
        marks.append(shell.stdout.readline().strip())
    daemon.stop("web")
    reply = daemon.ctl_json("diff", f"web@..{marks[0]}", f"web@{marks[0]}..{marks[1]}")
    [work] = [row for row in reply["rows"] if row["name"] == "hidden_work"]
    assert work["self_before"] > 0 and work["self_after"] == 0 and work["self_change"] < 0
