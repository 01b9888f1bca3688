"""Each variety of perf.data, in files whose contents are known."""

import struct

import pytest

from harness import perfdata as p
from harness.perfdata import ROUND, Event, record, samples, times, words, write
from harness.programs import json_lines, perf, tracectl, tracectl_json

CLOCK = Event()
LAYOUTS = pytest.mark.parametrize("pipe", [False, True], ids=["file", "pipe"])


@LAYOUTS
@pytest.mark.parametrize("size", [64, 96, 128, 136, 512])
def test_an_attr_of_any_size_is_read(folder, pipe, size):
    other = Event("page-faults", id=2, config=2)
    path = write(folder / "a.data", [CLOCK, other], [other.sample(1), CLOCK.sample(2)], pipe=pipe,
                 attr_size=size)
    assert [sample["event"] for sample in samples(path)] == ["page-faults", "cpu-clock"]


@LAYOUTS
def test_either_layout_can_come_through_a_pipe(pipe):
    data = p.compose([CLOCK], [CLOCK.sample(time) for time in range(1, 5001)], pipe=pipe)
    result = tracectl("--json", "script", "-", input=data, text=False)
    assert [line["time_ns"] for line in json_lines(result.stdout.decode())] == [*range(1, 5001)]
    assert result.stderr == b""


@LAYOUTS
def test_unknown_records_and_features_are_passed_over(folder, pipe):
    path = write(folder / "a.data", [CLOCK],
                 [record(99, b"odd"), CLOCK.sample(1), CLOCK.sideband(40, words(7), time=2),
                  CLOCK.sample(3)],
                 features={200: b"\xff" * 24, 3: p.counted("host"), 255: b"\x01" * 8}, pipe=pipe)
    result = tracectl("--json", "dump", path)
    header, *rest = json_lines(result.stdout)
    assert result.stderr == ""
    assert header["hostname"] == "host" and "UNKNOWN_200" in header["features"]
    assert [line["type"] for line in rest][-4:] == ["UNKNOWN_99", "SAMPLE", "UNKNOWN_40", "SAMPLE"]
    assert times(path) == [1, 3]


@LAYOUTS
@pytest.mark.parametrize("kind", [81, 83])
def test_a_record_can_straddle_compressed_ones(folder, pipe, kind):
    stream = p.zstd_stored(b"".join(CLOCK.sample(time) for time in range(1, 101)))
    pieces = [stream[at:at + 333] for at in range(0, len(stream), 333)]
    if kind == 83:
        pieces = [words(len(piece)) + piece + bytes(-len(piece) % 8) for piece in pieces]
    path = write(folder / "a.data", [CLOCK], [record(kind, piece) + ROUND for piece in pieces],
                 pipe=pipe)
    assert times(path) == [*range(1, 101)]


def test_every_sample_field_is_found_in_its_place(folder):
    event = Event(fields=(1 << 24) - 1, registers=0b101)
    parts = {p.ADDR: words(0xadd), p.STREAM_ID: words(9), p.READ: words(77),
             p.RAW: struct.pack("<I", 12) + bytes(12), p.BRANCH_STACK: words(1, 0xf0, 0x70, 0),
             p.REGS_USER: words(2, 0xa, 0xb), p.STACK_USER: words(16, 1, 2, 8), p.WEIGHT: words(31),
             p.DATA_SRC: words(0xda), p.TRANSACTION: words(3), p.REGS_INTR: words(2, 5, 6),
             p.PHYS_ADDR: words(4), p.CGROUP: words(55), p.DATA_PAGE_SIZE: words(4096),
             p.CODE_PAGE_SIZE: words(4096), p.AUX: words(24, 0, 0, 0)}
    path = write(folder / "a.data", [event],
                 [event.sample(5, (0x10, 0x20), pid=7, tid=8, cpu=3, period=99, parts=parts)])
    assert json_lines(tracectl("--json", "dump", path).stdout)[-1].items() >= {
        "time_ns": 5, "pid": 7, "tid": 8, "cpu": 3, "period": 99, "ip": "0x10", "address": "0xadd",
        "read": ["0x4d"], "callchain": ["0xfffffffffffffe00", "0x10", "0x20"], "raw_bytes": 12,
        "branches_from_to": ["0xf0", "0x70"], "registers": ["0xa", "0xb"], "stack_bytes": 8,
        "weight": 31, "data_source": "0xda", "cgroup": 55, "aux_bytes": 24}.items()


def test_what_a_sample_lacks_is_null(folder):
    event = Event(fields=p.IP)
    [sample] = samples(write(folder / "a.data", [event], [event.sample(0)]))
    assert sample == {
        "type": "sample", "time_ns": None, "cpu": None, "pid": None, "tid": None, "comm": None,
        "event": "cpu-clock", "period": 1000, "truncated": False, "fields": None,
        "labels": {"state": "running"},
        "stack": [{"ip": "0x1000", "symbol": None, "module": None, "file": None, "line": None,
                   "inlined": False}]}


def test_records_of_several_buffers_are_put_in_time_order(folder):
    path = write(folder / "a.data", [CLOCK], [
        CLOCK.comm("old"), CLOCK.sample(10), CLOCK.sample(50), CLOCK.sample(20, cpu=1), ROUND,
        CLOCK.sample(60), CLOCK.comm("new", time=30), CLOCK.sample(40, cpu=1), ROUND])
    assert [(sample["time_ns"], sample["comm"]) for sample in samples(path)] == [
        (10, "old"), (20, "old"), (40, "new"), (50, "new"), (60, "new")]


def test_a_file_without_times_in_its_sideband_keeps_its_order(folder):
    event = Event(fields=p.IP | p.TID | p.TIME, sample_id_all=False)
    path = write(folder / "a.data", [event],
                 [event.comm("old"), event.sample(1), event.comm("new"), event.sample(2)])
    assert [sample["comm"] for sample in samples(path)] == ["old", "new"]


def test_the_files_of_a_threaded_recorder_are_merged(folder):
    (folder / "perf.data").mkdir()
    write(folder / "perf.data" / "data", [CLOCK], [CLOCK.comm("app")])
    (folder / "perf.data" / "data.0").write_bytes(CLOCK.sample(1) + CLOCK.sample(4))
    (folder / "perf.data" / "data.1").write_bytes(CLOCK.sample(2) + CLOCK.sample(3))
    assert [(sample["time_ns"], sample["comm"]) for sample in samples(folder / "perf.data")] == [
        (time, "app") for time in (1, 2, 3, 4)]


def test_a_leaders_sample_stands_for_each_counter_that_grew(folder):
    shape = {"fields": p.USUAL | p.READ, "read_format": 0b11111}
    leader, member = Event("cycles", 1, **shape), Event("instructions", 2, **shape)

    def sample(time, cycles, instructions):
        return leader.sample(time, parts={p.READ: words(2, 0, 0, cycles, 1, 0, instructions, 2, 0)})

    path = write(folder / "a.data", [leader, member],
                 [sample(1, 100, 7), sample(2, 250, 7), sample(3, 300, 10)])
    assert [(sample["event"], sample["period"]) for sample in samples(path)] == [
        ("cycles", 100), ("instructions", 7), ("cycles", 150), ("cycles", 50), ("instructions", 3)]
    assert times(path, "--event", "instructions", "--since", "0.000000002") == [3]


def test_a_generic_name_selects_the_event_on_every_core_pmu(folder):
    fields = p.IP | p.TID | p.TIME | p.ID | p.CPU
    events = [Event(name, index + 1, fields) for index, name in enumerate(
        ["cpu_core/cycles/", "cpu_atom/cycles:u/", "cycles-t", "instructions:u"])]
    path = write(folder / "a.data", events, [event.sample(event.id) for event in events])
    assert times(path, "--event", "cycles") == [1, 2]
    assert times(path, "--event", "cpu_atom") == [2]
    assert times(path, "--event", "instructions,cycles-t") == [3, 4]
    assert "instructions:u" in tracectl("script", path, "--event", "cycle", status=1).stderr


def test_the_commas_within_an_event_part_nothing(folder):
    names = ["cpu/event=1,umask=2/", "cpu/event=1,umask=3/", "a:b if c == \"d,e\"", "uprobe:/bin:f"]
    events = [Event(name, index + 1) for index, name in enumerate(names)]
    path = write(folder / "a.data", events, [event.sample(event.id) for event in events])
    result = tracectl("--json", "script", path, "--event", f"{names[3]},{names[0]},{names[2]}")
    assert [line["time_ns"] for line in json_lines(result.stdout)] == [1, 3, 4]
    assert result.stderr == ""


def test_the_callers_in_a_branch_call_stack_are_those_that_perf_finds(folder):
    event = Event(fields=p.USUAL | p.BRANCH_STACK, branches=1 << 11 | 1)

    def sample(time, calls):
        entries = [word for call in calls for word in (call, 0x1000, 0)]
        return event.sample(time, (0x1000, 0xbad), parts={
            p.BRANCH_STACK: words(len(calls), *entries)})

    path = write(folder / "a.data", [event],
                 [sample(1, [0x2000, 0x3000]), sample(2, [0x2000] * 32)])
    short, full = samples(path)
    theirs = perf("script", "-i", path, "-F", "ip").stdout.split()
    assert [frame["ip"][2:] for frame in short["stack"] + full["stack"]] == theirs
    assert theirs[:3] == ["1000", "2000", "3000"]
    assert (short["truncated"], full["truncated"]) == (False, True)


def test_perfs_closing_count_of_lost_samples_is_not_added_twice(folder):
    lost = [CLOCK.sideband(2, words(1, 30), time=5), CLOCK.sideband(2, words(1, 10), time=6)]
    by_hardware, in_total = CLOCK.sideband(13, words(2), time=7), CLOCK.sideband(13, words(45))
    path = write(folder / "a.data", [CLOCK], [CLOCK.sample(1), *lost, by_hardware, in_total])
    assert tracectl_json("report", path)["lost"] == 47
    assert tracectl_json("report", write(path, [CLOCK], lost))["lost"] == 40


@pytest.mark.parametrize("kind, name", [(2, "Intel BTS"), (5, "an unknown kind")])
@LAYOUTS
def test_other_aux_data_is_passed_over_and_said_to_be(pipe, kind, name):
    trace = record(71, words(300_000, 0, 0, 0, 0)) + b"\xff" * 300_000
    data = p.compose([CLOCK], [record(70, words(kind)), CLOCK.sample(1), trace, CLOCK.sample(2)],
                     pipe=pipe)
    for verb in ("report", "script", "export"):
        result = tracectl(verb, "-", input=data, text=False)
        assert f"({name}) was not decoded" in result.stderr.decode()
    assert result.stdout.endswith(b" 2\n")


FIELDS = [("int count", 8, 4, 1), ("__data_loc char[] path", 12, 4, 0), ("void * where", 16, 8, 0),
          ("u16 ports[2]", 24, 4, 0), ("char tag[4]", 28, 4, 0)]


def tracepoint_file(path, print_format, pipe=False, path_length=5, name="demo:opened"):
    event = Event(name, fields=p.USUAL | p.RAW, pmu=2, config=42)
    data = struct.pack("<iHHQHH4s5s", -3, 32, path_length, 0xabc, 80, 443, b"full", b"/a\nb\0")
    formats = p.tracing_data({"demo": [p.tracepoint_format("opened", 42, FIELDS, print_format)]})
    return write(path, [event], [event.sample(1, parts=p.raw(data))], {1: formats}, pipe=pipe)


@LAYOUTS
def test_tracepoint_fields_keep_their_types(folder, pipe):
    path = tracepoint_file(folder / "a.data", '"%s=%d", __get_str(path), REC->count', pipe)
    assert samples(path)[0]["fields"] == {
        "count": -3, "path": "/a\nb", "where": "0xabc", "ports": [80, 443], "tag": "full"}
    assert "demo:opened: /a\\x0ab=-3\n" in tracectl("script", path).stdout


def test_a_tracepoint_that_an_old_pipe_does_not_name_is_named_by_its_format(folder):
    path = tracepoint_file(folder / "a.data", '""', pipe=True, name="")
    assert [sample["event"] for sample in samples(path, "-e", "demo:opened")] == ["demo:opened"]


def test_a_timeline_has_a_tracepoints_fields(folder):
    path = tracepoint_file(folder / "a.data", '""')
    mark = tracectl_json("export", path, "--format", "timeline")["traceEvents"][0]
    assert mark["name"] == "demo:opened"
    assert mark["args"].items() >= {"path": "/a\nb", "count": -3}.items()


def test_a_timeline_follows_a_thread_between_the_kinds_of_core(folder):
    core, atom = (Event(f"cpu_{kind}/cycles/", pmu, pmu=0, config=pmu << 32, frequency=True)
                  for kind, pmu in (("core", 4), ("atom", 8)))
    path = write(folder / "a.data", [core, atom], [core.sample(10**6), atom.sample(2 * 10**6)])
    events = tracectl_json("export", path, "--format", "timeline")["traceEvents"]
    assert [(event["ph"], event["dur"]) for event in events if event["ph"] != "M"] == [("X", 2000)]


@pytest.mark.parametrize("print_format", [
    '"%d", 1 / (REC->count + 3)', '"%d", REC->count % 0', '"%s", __print_hex(REC->tag, 1 << 30)',
    '"%d", REC->ports[REC->count]',
    '"%s", __print_flags(', '"%d %d", ((((REC->', '"%s", __print_symbolic(REC->count, { , })'])
def test_a_print_format_that_cannot_be_trusted_gives_the_plain_fields(folder, print_format):
    path = tracepoint_file(folder / "a.data", print_format)
    assert "demo:opened: count=-3 path=/a\\x0ab where=0xabc" in tracectl("script", path).stdout


def test_a_field_that_points_outside_its_sample_is_left_out(folder):
    path = tracepoint_file(folder / "a.data", '"%s", __get_str(path)', path_length=60000)
    result = tracectl("--json", "script", path)
    assert json_lines(result.stdout)[0]["fields"] is None
    assert "no usable format" in result.stderr
