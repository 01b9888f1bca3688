"""Input that is not perf.data, or is cut short, corrupt or hostile."""

import json
import random
import re
import resource
import signal
import struct

import pytest

from harness import perfdata as p
from harness.composed import named_stacks
from harness.perfdata import ROUND, Event, record, words, write
from harness.programs import TRACECTL, json_lines, run, tracectl, tracectl_json, wait_until

CLOCK = Event()
SAMPLES = [CLOCK.sample(time) for time in range(1, 11)]
SIZE = len(SAMPLES[0])
HOSTILE = 'a b;"<script>\n\x1b[31m\udcff'
PRINTED = 'a b;"<script>\\x0a\\x1b[31m\\xff'


def read(path, data):
    """The times of the samples, and the messages."""
    path.write_bytes(data)
    result = tracectl("--json", "script", path)
    return [sample["time_ns"] for sample in json_lines(result.stdout)], result.stderr


@pytest.mark.parametrize("data, message", [
    (b"", "is not a perf.data file: it is empty"),
    (b"PERF", "is not a perf.data file"),
    (b"\x7fELF" + bytes(200), "is not a perf.data file"),
    (b"2ELIFREP" + bytes(200), "other byte order"),
    (b"PERFILE2" + words(104) + bytes(20), "cut short at offset 36"),
    (b"PERFILE2" + words(16), "describes no event")])
@pytest.mark.parametrize("verb", ["report", "script", "dump"])
def test_what_is_no_recording_is_refused_by_name(folder, verb, data, message):
    (folder / "a.data").write_bytes(data)
    result = tracectl(verb, folder / "a.data", status=1)
    assert message in result.stderr and "a.data" in result.stderr
    assert result.stdout == ""


@pytest.mark.parametrize("pipe", [False, True])
@pytest.mark.parametrize("whole, extra", [(0, 1), (3, 7), (3, 8), (9, SIZE - 1)])
def test_a_cut_file_gives_every_whole_record_and_the_offset(folder, pipe, whole, extra):
    data = p.compose([CLOCK], SAMPLES, pipe=pipe)
    offset = data.index(SAMPLES[whole])
    times, messages = read(folder / "a.data", data[:offset + extra])
    assert times == [*range(1, whole + 1)]
    assert f"cut short at offset {offset}." in messages


def test_a_file_cut_between_records_or_in_its_features_says_so(folder):
    data = p.compose([CLOCK], SAMPLES)
    offset = data.index(SAMPLES[4])
    times, messages = read(folder / "a.data", data[:offset])
    assert len(times) == 4 and f"cut short at offset {offset}." in messages
    times, messages = read(folder / "a.data", data[:-1])
    assert len(times) == 10 and "after its records" in messages


@pytest.mark.parametrize("header", [(9, 0, 0), (9, 0, 4), (0, 0, 64), (9, 0, 61), (9, 0, 0xfff8)])
def test_a_bad_record_header_ends_the_reading_there(folder, header):
    bad = struct.pack("<IHH", *header) + SAMPLES[5][8:]
    data = p.compose([CLOCK], [*SAMPLES[:5], bad, *SAMPLES[6:]])
    times, messages = read(folder / "a.data", data)
    assert times == [1, 2, 3, 4, 5]
    assert f"at offset {data.index(bad)}" in messages


@pytest.mark.parametrize("bad", [
    CLOCK.sample(5, parts={p.CALLCHAIN: words(1 << 61, 1, 2)}), record(9, words(1)),
    CLOCK.sideband(1, b"", time=5)[:8] + b"\xff" * 32, record(4096, words(1, 2))])
def test_one_malformed_record_costs_only_itself(folder, bad):
    data = p.compose([CLOCK], [*SAMPLES[:5], bad, *SAMPLES[5:]])
    times, messages = read(folder / "a.data", data)
    assert times == [*range(1, 11)]
    assert re.search(rf"damaged record \(\w+\) at offset {data.index(bad)},", messages)


def test_damaged_compression_keeps_what_came_before(folder):
    good, bad = record(81, p.zstd_stored(b"".join(SAMPLES))), record(81, b"\xff" * 40)
    data = p.compose([CLOCK], [good, bad, CLOCK.sample(99)])
    times, messages = read(folder / "a.data", data)
    assert times == [*range(1, 11)]
    assert f"damaged at offset {data.index(bad)}" in messages


def little_memory():
    resource.setrlimit(resource.RLIMIT_DATA, (64 << 20, 64 << 20))


@pytest.mark.no_sanitizer
@pytest.mark.parametrize("pipe", [False, True])
def test_no_word_of_a_file_can_ask_for_much_memory_or_time(folder, pipe):
    features = {2: record(67, bytes(28) + b"/bin\0\0\0\0"), 3: p.counted("host"),
                11: struct.pack("<I", 1) + p.counted("perf"), 16: struct.pack("<I", 0)}
    data = p.compose([CLOCK], [record(66, words(0)), record(71, words(0, 0, 0, 0, 0)),
                               record(83, words(0)), SAMPLES[0]], features, pipe, attr_size=64)
    for at in range(8, len(data) - 3, 4):
        (folder / "a.data").write_bytes(data[:at] + b"\xf8\xff\xff\x7f" + data[at + 4:])
        result = tracectl("report", folder / "a.data", status=None, preexec_fn=little_memory)
        assert result.returncode in (0, 1), (at, result.stderr)


@pytest.mark.no_sanitizer
def test_memory_does_not_grow_with_the_samples(folder):
    deep = CLOCK.sample(1, range(0x1000, 0x1000 + 1000))
    data = p.compose([CLOCK], [deep * 25 + ROUND] * 500, pipe=True)
    assert len(data) > 96 << 20
    result = tracectl("--json", "report", "-", input=data, text=False, preexec_fn=little_memory)
    assert json.loads(result.stdout)["samples"] == 12500


def test_random_damage_never_crashes_a_verb(folder):
    data = p.compose([CLOCK, Event("page-faults", 2)], [
        CLOCK.comm("app"), CLOCK.map("/nowhere/app", 0x1000, 0x1000), *SAMPLES[:3], ROUND,
        record(81, p.zstd_stored(b"".join(SAMPLES[3:])))], p.wall_clock(p.SECOND))
    chance = random.Random(5)
    for verb in [["report", "--tree"], ["script"], ["dump"]] * 15:
        damaged = bytearray(data)
        for _ in range(6):
            damaged[chance.randrange(8, len(data))] = chance.choice([0, 255, chance.randrange(256)])
        (folder / "a.data").write_bytes(damaged)
        result = tracectl(*verb, folder / "a.data", status=None)
        assert result.returncode == 0 or (result.returncode == 1 and "a.data" in result.stderr)


def test_a_killed_perfs_file_gives_the_samples_that_reached_it(folder, spawn):
    path = folder / "killed.data"
    target = spawn("sh", "-c", "while :; do :; done")
    recorder = spawn("perf", "record", "-q", "--no-bpf-event", "-o", path, "-e", "cpu-clock",
                     "-m", "1", "-p", target.pid)
    wait_until(lambda: path.exists() and path.stat().st_size > 20_000, "samples")
    recorder.kill()
    recorder.wait()
    data, count = path.read_bytes(), 0
    at, size = struct.unpack_from("<QQ", data, 40)
    assert size == 0
    while at + 8 <= len(data) and at + struct.unpack_from("<6xH", data, at)[0] <= len(data):
        count += data[at] == 9
        at += struct.unpack_from("<6xH", data, at)[0]
    result = tracectl("--json", "report", path, "--by", "comm")
    assert [(row["name"], row["self"]) for row in json.loads(result.stdout)["rows"]] == [
        ("sh", count)]
    assert f"not closed by its recorder, and ends at offset {len(data)}" in result.stderr


@pytest.mark.parametrize("verb", [
    "report", "report --tree", "report --by comm", "report --by tid", "report --by module",
    "report --by line", "script", "dump"])
def test_hostile_names_stay_text(folder, verb):
    event = Event(HOSTILE)
    path = write(folder / "a.data", [event], [
        event.comm(HOSTILE[-12:]), event.map(f"/nowhere/{HOSTILE}", 0x1000, 0x1000),
        event.sample(1)], {3: p.counted(HOSTILE)})
    result = tracectl(*verb.split(), path, text=False)
    assert PRINTED.encode() in result.stdout
    assert not re.search(rb"[^\n\t -~]", result.stdout + result.stderr)
    assert not re.search(rb"script>\n", result.stdout + result.stderr)
    lines = json_lines(tracectl("--json", *verb.split(), path, text=False).stdout.decode())
    assert json.dumps(HOSTILE.replace("\udcff", "\\xff")) in json.dumps(lines)


def test_a_hostile_function_name_stays_text(folder):
    path = named_stacks(folder / "a.data", {("root", HOSTILE): 1}).path
    assert f" {PRINTED}+0x1 " in tracectl("script", path).stdout
    assert tracectl("report", path).stdout.splitlines()[-2].endswith(PRINTED)
    assert tracectl_json("report", path)["rows"][0]["name"] == HOSTILE.replace("\udcff", "\\xff")


def test_a_closed_pipe_ends_the_output_quietly(folder):
    path = write(folder / "a.data", [CLOCK], [CLOCK.sample(time) for time in range(1, 20_000)])
    result = run("bash", "-c", '"$0" script "$1" | head -n 1; exit ${PIPESTATUS[0]}', TRACECTL,
                 path, status=128 + signal.SIGPIPE)
    assert result.stderr == "" and result.stdout.count("\n") == 1
