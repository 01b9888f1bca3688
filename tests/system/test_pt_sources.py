"""Whose trace it is, which code it ran, and how buffers, snapshots and files join up."""

import json
import os
import re
from collections import Counter

import pytest

from guest.rig.steps import branches_program, single_step_log
from harness.programs import perf, run, tracectl, tracectl_json
from harness.pt_files import (NORETCOMP, PID, TSC, Code, Trace, addresses, call_paths, flow,
                              instructions, only, report_rows)
from harness.pt_packets import disable, enable, fup, psb, tip, tnt, tsc
from harness.pt_simulator import Processor

IDLE = (0, 0)


@pytest.fixture
def code(folder):
    return Code(folder / "program", main="1: call work; syscall; jmp 1b",
                work="nop; call leaf; ret", leaf="nop; ret")


def simulated(processor, config=TSC, cuts=()):
    """Traces of branches.c, cut at these sync points as tracerd cuts its files."""
    program = branches_program()
    data = processor.run(program, single_step_log(program))
    edges = [(0, 0), *(processor.syncs[cut] for cut in cuts), (0, len(data))]
    traces = []
    for (start, _), (_, end) in zip(edges, edges[1:]):
        traces.append(Trace(config=config))
        traces[-1].comm("branches")
        traces[-1].map(None, start=0x401000, path=program)
        traces[-1].aux(data[start:end], skip=start)
    return traces


@pytest.mark.parametrize("config", [TSC, TSC | NORETCOMP, 0])
def test_deferred_tips_interrupts_and_psbs_anywhere_decode_to_the_single_step_log(folder, config):
    [trace] = simulated(Processor(config, not config & NORETCOMP), config)
    path = trace.write(folder / "perf.data")
    text = tracectl("script", path, "--flow", "instructions").stdout
    assert [int(line.split(": ")[1].split()[0], 16) for line in text.splitlines()
            ] == single_step_log(branches_program())
    rows = report_rows(path)
    assert [rows[name]["calls"] for name in ("marker", "unbalanced", "descend")] == [
        200, 200, 196 * 13 + 4 * 81]


def test_the_instructions_of_each_function_are_those_that_perf_counts(folder):
    [trace] = simulated(Processor(1))
    path = trace.write(folder / "perf.data")
    names = perf("script", "-i", path, "--itrace=i1ie", "-F", "ip,sym").stdout.split()[1::2]
    assert {name: row["instructions"] for name, row in report_rows(path).items()} == Counter(names)


def test_annotate_and_lines_count_each_instruction_as_the_log_does(folder):
    [trace] = simulated(Processor(3))
    path = trace.write(folder / "perf.data")
    program = branches_program()
    runs = Counter(single_step_log(program))
    lines = Counter()
    places = run("addr2line", "-e", program, *map(hex, runs)).stdout.splitlines()
    for place, count in zip(places, runs.values()):
        lines[place.split()[0].rpartition("/")[2]] += count
    assert {name.rpartition("/")[2]: row["instructions"]
            for name, row in report_rows(path, "--by", "line").items()} == lines

    [function] = tracectl_json("annotate", path, "--symbol", "collatz_length")["functions"]
    counts = {int(row["address"], 16): row["count"] for row in function["instructions"]}
    assert len(counts) > 10 and counts == {address: runs[address] for address in counts}


@pytest.mark.races
def test_every_view_is_the_same_for_any_number_of_threads(folder):
    trace = Trace(per_cpu=True)
    program = branches_program()
    for cpu in range(3):
        trace.comm(f"copy{cpu}", PID + cpu)
        trace.map(None, PID + cpu, start=0x401000, path=program)
    for cpu in range(3):
        trace.switch(10 + 2 * cpu, cpu, IDLE, (PID + cpu, PID + cpu))
    for cpu in range(3):
        data = Processor(cpu, compress_returns=False).run(program, single_step_log(program))
        assert len(data) > 24_000  # more than one thread's share
        trace.aux(data, cpu=cpu)
    trace.config |= NORETCOMP
    path = trace.write(folder / "perf.data")
    for view in (["script", "--flow", "calls"], ["script", "--flow", "branches"], ["report"],
                 ["export", "--format", "folded"]):
        assert len({tracectl(*view, path, "-j", count).stdout for count in (1, 2, 5)}) == 1
    times = [entry["time_ns"] for entry in flow("calls", path, "-j", 3)]
    assert times == sorted(times)
    assert report_rows(path)["marker"]["calls"] == 600


def test_rotated_files_count_each_instruction_once_and_carry_the_stack(folder):
    [whole] = simulated(Processor(2))
    whole = whole.write(folder / "whole.data")
    parts = [trace.write(folder / f"{i:02}.data")
             for i, trace in enumerate(simulated(Processor(2), cuts=range(5, 200, 9)))]
    assert len(parts) > 20
    assert tracectl_json("report", "--tree", *parts)["rows"] == tracectl_json(
        "report", "--tree", whole)["rows"]
    reports = [tracectl_json("report", part) for part in parts]
    assert sum(report["instructions"] for report in reports) == len(
        single_step_log(branches_program()))
    assert sum(row["calls"] for report in reports for row in report["rows"]
               if row["name"] == "marker") == 200


def test_a_thread_keeps_its_stack_when_its_older_trace_is_in_a_later_file(folder, code):
    first, second = Trace(code, per_cpu=True), Trace(code, per_cpu=True)
    first.switch(2500, 1, IDLE, (PID, PID))
    first.aux(psb(3000), enable(code.leaf[1]), tip(code.work[2]), tip(code.main[1]), disable(),
              psb(4000), cpu=1)
    second.switch(500, 0, IDLE, (PID, PID))
    second.aux(psb(1000), enable(code.main[0]), fup(code.leaf[1]), disable(), cpu=0)
    paths = [first.write(folder / "1.data"), second.write(folder / "2.data")]
    assert call_paths(*paths) == {"main": 0, "main;work": 1, "main;work;leaf": 1}
    assert report_rows(*paths)["leaf"]["self_ns"] == 2000


@pytest.fixture
def shared_cpus(folder, code):
    """Two programs at the same addresses take turns on CPU 0, and the first moves to CPU 1."""
    other = Code(folder / "other", elsewhere="nop; nop; nop; syscall")
    trace = Trace(code, per_cpu=True)
    trace.comm("other", 200)
    trace.map(other, 200)
    trace.switch(500, 0, IDLE, (PID, PID))
    trace.switch(1500, 0, (PID, PID), (200, 200))
    trace.switch(2500, 1, IDLE, (PID, PID))
    trace.aux(psb(1000), enable(code.main[0]), fup(code.leaf[1]), disable(),
              tsc(2000), enable(other.elsewhere[0]), disable(), cpu=0)
    trace.aux(psb(3000), enable(code.leaf[1]), tip(code.work[2]), tsc(3400), tip(code.main[1]),
              disable(), cpu=1)
    return trace.write(folder / "perf.data")


def test_a_cpus_trace_is_split_among_threads_by_their_switches(shared_cpus):
    entries = flow("instructions", shared_cpus)
    assert [(entry["cpu"], entry["tid"], entry["symbol"]) for entry in entries] == [
        (0, PID, "main"), (0, PID, "work"), (0, PID, "work"), (0, PID, "leaf"),
        *[(0, 200, "elsewhere")] * 4, (1, PID, "leaf"), (1, PID, "work"), (1, PID, "main")]


def test_many_switches_each_give_the_cpu_to_their_thread(folder, code):
    trace = Trace(code, per_cpu=True)
    threads = [(PID, PID + i * i % 7) for i in range(100)]
    for i, (leaving, entering) in enumerate(zip([IDLE, *threads], threads)):
        trace.switch(1000 * i + 500, 0, leaving, entering)
    trace.aux(psb(600), *(tsc(1000 * i + 600) + enable(code.main[1]) + disable()
                          for i in range(100)), cpu=0)
    entries = flow("instructions", trace.write(folder / "perf.data"))
    assert [(entry["pid"], entry["tid"]) for entry in entries] == threads


def test_the_tracepoint_of_old_kernels_splits_a_trace_too(folder, code):
    trace = Trace(code, per_cpu=True)
    trace.comm("second", PID, PID + 1)
    trace.sched_switch(1500, 0, (PID, PID), (PID, PID + 1))
    trace.aux(psb(1000), enable(code.main[1]), disable(), tsc(2000), enable(code.main[1]),
              disable(), cpu=0)
    entries = flow("instructions", trace.write(folder / "perf.data"))
    assert [entry["tid"] for entry in entries] == [PID, PID + 1]


@pytest.mark.parametrize("words, count", [
    (["--pid", 200], 4), (["--tid", PID], 7), (["--comm", "other"], 4), (["--cpu", 1], 3),
    (["--event", "intel_pt"], 11)])
def test_filters_select_instructions(shared_cpus, words, count):
    assert len(instructions(shared_cpus, *words)) == count
    report = tracectl_json("report", shared_cpus, *words)
    assert report["instructions"] == sum(row["instructions"] for row in report["rows"]) == count


@pytest.mark.parametrize("by, expected", [
    ("symbol", {"main": 2, "work": 3, "leaf": 2, "elsewhere": 4}),
    ("module", {"program": 7, "other": 4}), ("comm", {"program": 7, "other": 4}),
    ("pid", {"100": 7, "200": 4}), ("tid", {"100": 7, "200": 4}), ("cpu", {"0": 8, "1": 3})])
def test_report_groups_by_each_key(shared_cpus, by, expected):
    rows = report_rows(shared_cpus, "--by", by)
    assert {name: row["instructions"] for name, row in rows.items()} == expected
    assert sum(row["self_ns"] for row in rows.values()) == 2400


def test_a_time_range_selects_instructions_and_cuts_times(shared_cpus):
    window = ["--since", "2023-11-14T22:13:20.0000025Z", "--until", "2023-11-14T22:13:20.0000032Z"]
    assert [entry["symbol"] for entry in flow("instructions", shared_cpus, *window)] == ["leaf"]
    assert {name: (row["instructions"], row["self_ns"], row["total_ns"])
            for name, row in report_rows(shared_cpus, *window).items()} == {
        "leaf": (1, 500, 500), "work": (0, 200, 700), "main": (0, 0, 700)}


def test_a_tree_can_be_split_by_task_or_module(shared_cpus):
    assert call_paths(shared_cpus, "--by", "pid") == {
        "100": 0, "100;main": 0, "100;main;work": 1, "100;main;work;leaf": 1, "200": 0,
        "200;elsewhere": 0}
    assert call_paths(shared_cpus, "--by", "module") == {"program": 2, "other": 0}
    assert call_paths(shared_cpus, "--min-percent", 90) == {"main": 0, "main;work": 1}
    assert "by line" in tracectl("report", shared_cpus, "--tree", "--by", "line", status=2).stderr


def test_exports_are_weighted_by_time(shared_cpus):
    assert sorted(tracectl("export", shared_cpus, "--format", "folded").stdout.splitlines()) == [
        "program;main;work 400", "program;main;work;leaf 2000"]

    def spans(*words):
        events = json.loads(tracectl("export", shared_cpus, "--format", "timeline", *words).stdout)
        return {(event["tid"], event["name"], round(event["dur"] * 1000))
                for event in events["traceEvents"] if event["ph"] == "X"}

    assert spans() == {(PID, "main", 2400), (PID, "work", 2400), (PID, "leaf", 2000),
                       (200, "elsewhere", 0)}
    assert spans("--min-duration", "2.2us") == {(PID, "main", 2400), (PID, "work", 2400)}
    assert spans("--pid", 200) == {(200, "elsewhere", 0)}


def test_flame_graphs_pprof_and_diff_have_the_same_times(folder, code, shared_cpus):
    tracectl("export", shared_cpus, "-o", folder / "flame.svg")
    widths = {name: float(width) for width, name in re.findall(
        r'<rect [^>]*width="([\d.]+)"[^>]*/><text[^>]*>(\w+)<', (folder / "flame.svg").read_text())}
    assert widths["leaf"] / widths["main"] == pytest.approx(2000 / 2400, abs=0.01)

    tracectl("export", shared_cpus, "-o", folder / "profile.pb.gz")
    top = run("go", "tool", "pprof", "-symbolize=none", "-top", "-unit=ns",
              folder / "profile.pb.gz").stdout
    assert re.findall(r"(?m)^ *(\w+) .*% +(\w+) .*% +(\w+)$", top) == [
        ("2000ns", "2000ns", "leaf"), ("400ns", "2400ns", "work"), ("0", "2400ns", "main")]

    after = Trace(code)
    after.aux(psb(1000), enable(code.main[0]), tsc(1100), tnt("T"), tsc(1400), tnt("T"), disable())
    lines = tracectl("diff", shared_cpus, after.write(folder / "after.data")).stdout.splitlines()
    assert {words[-1]: words[-7:-5] for words in map(str.split, lines) if "program" in words} == {
        "leaf": ["83.33%", "25.00%"], "work": ["16.67%", "75.00%"]}


@pytest.mark.parametrize("config", [TSC, 0])
def test_spans_that_start_together_come_caller_first_as_viewers_need(folder, code, config):
    trace = Trace(code, config=config)
    trace.aux(psb(1000), enable(code.leaf[0]), tip(code.work[2]), tip(code.main[1]), disable(),
              tsc(2000), enable(code.main[2]), tsc(2500), tnt("TT"), disable())
    events = json.loads(tracectl("export", trace.write(folder / "perf.data"), "--format",
                                 "timeline").stdout)["traceEvents"]
    spans = sorted((event for event in events if event["ph"] == "X"), key=lambda span: span["ts"])
    assert [span["name"] for span in spans] == ["main", "work", "leaf", "work", "leaf"]


@pytest.mark.parametrize("start", [1_024_000_001, 400 * 86400 * 10**9 + 1])
def test_a_timelines_nanoseconds_survive_a_viewers_doubles(folder, code, start):
    """Perfetto multiplies microseconds by 1000, and drops the fraction."""
    trace = Trace(code)
    trace.aux(psb(start), enable(code.main[0]), tsc(start + 1001), tnt("TT"), disable(),
              reference=start)
    timeline = json.loads(tracectl("export", trace.write(folder / "perf.data"), "--format",
                                   "timeline").stdout)
    assert [(timeline["otherData"]["origin_ns"] + int(event["ts"] * 1000), int(event["dur"] * 1000))
            for event in timeline["traceEvents"] if event["ph"] == "X"] == [(start, 1001)] * 3


def test_a_mapping_and_a_program_are_replaced_in_mid_trace(folder):
    versions = [Code(folder / name, **{name: "nop;" * count + "syscall"})
                for count, name in enumerate(["first", "second", "third"])]
    trace = Trace(versions[0])
    trace.map(versions[1], time=1500)
    trace.comm("third", time=2500, exec=True)
    trace.map(versions[2], time=2600)
    trace.aux(psb(900), *(tsc(time) + enable(0x401000) + disable() for time in (1000, 2000, 3000)))
    entries = flow("instructions", trace.write(folder / "perf.data"))
    assert [(entry["comm"], entry["symbol"]) for entry in entries] == [
        ("program", "first"), *[("program", "second")] * 2, *[("third", "third")] * 3]


@pytest.mark.no_sanitizer
def test_a_mapping_that_is_reported_over_and_over_costs_little(folder):
    """As a JIT's is, which protects its pages after each write."""
    code = Code(folder / "program", main="call leaf;" * 40 + "syscall", leaf="ret")
    trace, times = Trace(code), range(1000, 6_001_000, 1000)
    for time in times:
        trace.map(code, time=time)
    visit = enable(code.base) + tnt("T" * 40) + disable()
    trace.aux(*(psb(time + 1) + visit for time in times))
    path = trace.write(folder / "perf.data")
    before = os.times().children_user
    assert report_rows(path)["leaf"]["calls"] == 40 * len(times)
    assert os.times().children_user - before < 0.5


def test_a_trace_without_timestamps_has_counts_and_no_times(folder, code):
    trace = Trace(code, config=0)
    trace.aux(psb(), enable(code.main[0]), tnt("TT"), disable())
    path = trace.write(folder / "perf.data")
    assert {entry["time_ns"] for entry in flow("calls", path)} == {None}
    row = report_rows(path)["work"]
    assert (row["calls"], row["instructions"], row["total"], row["self_ns"]) == (1, 3, 5, None)
    assert "program;main;work 3" in tracectl("export", path, "--format", "folded").stdout
    events = json.loads(tracectl("export", path, "--format", "timeline").stdout)["traceEvents"]
    assert [event["dur"] for event in events if event["name"] == "work"] == [0.005]


def rounds(code, first, last):
    """A sync point and a turn of main's loop for each number."""
    return b"".join(psb(1000 * i) + enable(code.main[0]) + tnt("TT") + disable()
                    for i in range(first, last + 1))


@pytest.mark.parametrize("apart", [False, True])
def test_snapshots_start_in_mid_packet_and_count_once_what_they_repeat(folder, code, apart):
    first = Trace(code, snapshot=True)
    second = Trace(code, snapshot=True) if apart else first
    first.aux(rounds(code, 1, 6)[19:-2])
    second.aux(rounds(code, 3, 9)[7:], skip=5000)
    second.aux(rounds(code, 20, 22)[3:], skip=5000)
    paths = [trace.write(folder / f"{i}.data")
             for i, trace in enumerate([first, second][:1 + apart])]
    entries = flow("calls", *paths)
    assert only("error", entries) == []
    assert [entry["time_ns"] // 1000 for entry in only("call", entries)
            if entry["to_symbol"] == "leaf"] == [*range(2, 10), 21, 22]


def test_the_trace_in_aux_samples_is_decoded(folder, code):
    trace = Trace(code)
    trace.sample(3500, code.main[2], aux=rounds(code, 1, 3)[5:])
    trace.sample(9500, code.main[2], aux=rounds(code, 8, 9)[5:])
    path = trace.write(folder / "perf.data")
    report = tracectl_json("report", path)
    assert (report["samples"], report["errors"], report["instructions"]) == (2, 0, 21)
    assert tracectl_json("dump", "--stats", path)["packets"]["TIP.PGE"] == 3


def test_a_pipe_is_decoded(folder, code):
    trace = Trace(code)
    trace.aux(rounds(code, 1, 2))
    entries = flow("instructions", "-", input=trace.as_pipe().decode(errors="surrogateescape"))
    assert addresses(entries) == [code.main[0], *code.work[:2], *code.leaf, code.work[2],
                                  code.main[1]] * 2


def test_hostile_names_stay_text(folder):
    code = Code(folder / "a\x1b[31m b", **{"main": "call 1f; syscall", "x <b>;\x1b": "1: ret"})
    trace = Trace()
    trace.comm('"\n\x1b[2J')
    trace.map(code)
    trace.aux(psb(1000), enable(code.base), tnt("T"), disable())
    path = trace.write(folder / "perf.data")
    [call] = only("call", flow("calls", path))
    assert (call["comm"], call["to_symbol"]) == ('"\n\x1b[2J', "x <b>;\x1b")
    for kind, lines in (("calls", 2), ("branches", 4), ("instructions", 3)):
        text = tracectl("script", path, "--flow", kind).stdout
        assert "\x1b" not in text and len(text.splitlines()) == lines
    assert "\x1b" not in tracectl("report", path).stdout
