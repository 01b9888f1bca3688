"""Names, lines and code for JIT code, by address and time."""

import struct

import pytest

from harness.composed import BASE, Composed, Jitdump, store_item
from harness.programs import json_lines, perf, tracectl, tracectl_json

KEY = "5a" * 20


@pytest.fixture
def recording(folder):
    recording = Composed(folder / "perf.data")
    recording.map(folder / "jit-1.dump", 0x1000, 0x1000)
    recording.map("//anon", BASE, 1 << 20)
    return recording


def names_at(recording, *places):
    """`places` are (offset, time)."""
    for offset, time in places:
        recording.sample(BASE + offset, time=time)
    return [name if name and "+0x" not in name else None for name in recording.names()]


def test_an_address_has_the_name_that_it_had_at_the_time(folder, recording):
    dump = Jitdump()
    dump.load(100, BASE, "large", bytes(5000))
    dump.load(200, BASE + 16, "small", bytes(16))
    moved = dump.load(300, BASE + 8000, "moving", bytes(32))
    dump.move(400, moved, BASE + 8000, BASE + 9000, 32)
    dump.load(500, BASE, "again", bytes(64))
    (folder / "jit-1.dump").write_bytes(dump.data)
    assert names_at(recording, (20, 50), (20, 199), (20, 200), (32, 201), (8031, 399), (8031, 401),
                    (9031, 402), (9032, 403), (20, 499), (20, 500), (4999, 501)) == [
        "large", "large", "small", "large", "moving", None, "moving", None, "small", "again",
        "large"]
    assert recording.messages == ""


def test_descendants_have_the_code_of_their_fork_until_they_exec(folder, recording):
    dump = Jitdump()
    for time, name in [(100, "first"), (300, "second")]:
        dump.load(time, BASE, name, bytes(16))
    (folder / f"root{folder}").mkdir(parents=True)
    (folder / f"root{folder}/jit-1.dump").write_bytes(dump.data)
    (folder / "root/tmp").mkdir(exist_ok=True)
    (folder / "root/tmp/perf-3.map").write_text(f"{BASE + 16:x} 10 own\n")
    for recording.time, child, parent in [(200, 2, 1), (400, 3, 2), (400, 4, 1)]:
        recording.sideband(7, 0, struct.pack("<4iQ", child, parent, child, parent, 0), child)
    for pid, offset in [(1, 0), (2, 0), (3, 0), (4, 0), (3, 16), (2, 16)]:
        recording.sample(BASE + offset, pid=pid)
    recording.sideband(3, 1 << 13, struct.pack("<ii8s", 4, 4, b"other"), 4)  # COMM of an exec
    recording.map("//anon", BASE, 1 << 20, pid=4)
    recording.sample(BASE, pid=4)
    assert [name if name and "+0x" not in name else None
            for name in recording.names("--symfs", folder / "root")] == [
        "second", "first", "first", "second", "own", None, None]


def test_counter_stamps_are_converted(folder, recording):
    dump = Jitdump(flags=1)
    dump.load(100, BASE, "first", bytes(16))
    dump.load(1000, BASE, "second", bytes(16))
    (folder / "jit-1.dump").write_bytes(dump.data)
    recording.monotonic = False
    recording.add(79, 0, struct.pack("<3Q", 1, 6, 5000))  # TIME_CONV: 5000 + 3 * counter
    recording.records.insert(0, recording.records.pop())
    assert names_at(recording, (0, 7999), (0, 8000)) == ["first", "second"]


def test_each_version_has_its_own_lines_and_code(folder, recording):
    source = folder / "app.js"
    source.write_text("one\ntwo\nthree\n")
    dump = Jitdump()
    dump.load(100, BASE, "work", b"\x90\xc3", [(0, source, 1), (1, source, 2)])
    dump.load(200, BASE, "work", b"\x31\xc0\xc3", [(0, source, 3)])
    (folder / "jit-1.dump").write_bytes(dump.data)
    recording.sample(BASE + 1, time=150, count=2)
    recording.sample(BASE + 2, time=250)
    assert [(stack[0]["file"], stack[0]["line"]) for stack in recording.script()] == [
        (str(source), 2), (str(source), 2), (str(source), 3)]
    versions = tracectl_json("annotate", recording.path, "--symbol", "work")["functions"]
    assert [[(row["bytes"], row["count"]) for row in version["instructions"]]
            for version in versions] == [[("90", 0), ("c3", 2)], [("31c0", 0), ("c3", 1)]]
    assert [(line["text"], line["count"]) for line in versions[0]["lines"]] == [
        ("one", 0), ("two", 2)]


def test_v8s_shifted_lines_and_spoiled_paths_are_mended(folder, recording):
    path = "/srv/application/lib/app.js"
    dump = Jitdump(signature=0xDEADBEEF)
    dump.load(1, BASE, f"JS:*work {path}:1:14", bytes(16), [
        (64, b"\x80\x02\0\0\0\0\0\0W9qc\xeap\xda@" + path[16:].encode(), 5),
        (68, "node:path", 6), (72, b"Ab\0\0\0\0\0\0W9qc\xeap\xda@" + path[16:].encode(), 7)])
    (folder / "jit-1.dump").write_bytes(dump.data)
    for offset in (3, 4, 8):
        recording.sample(BASE + offset)
    assert [(stack[0]["file"], stack[0]["line"]) for stack in recording.script()] == [
        (path, 5), ("node:path", 6), (path, 7)]


def test_a_damaged_dump_gives_what_precedes_the_damage(folder, recording):
    dump = Jitdump()
    dump.load(1, BASE, "whole", bytes(16))
    damage = len(dump.data)
    dump.load(2, BASE + 16, "cut", bytes(16))
    (folder / "jit-1.dump").write_bytes(dump.data[:-5])
    assert names_at(recording, (0, 10), (16, 11)) == ["whole", None]
    assert f"at byte {damage}" in recording.messages


def test_a_missing_dump_is_named(recording):
    assert names_at(recording, (0, 10)) == [None]
    assert "jit-1.dump" in recording.messages


def test_a_stored_map_tells_reused_addresses_apart_by_its_marks(folder):
    recording = Composed(folder / "perf.data")
    recording.map("//anon", BASE, 1 << 20, identity=KEY)
    store_item(folder / "home/.debug", KEY, "jitmap",
               f"{BASE:x} 10 old one\nnonsense\n@500\n0x{BASE:x} 0x10 new one\n{BASE + 16:x} 10 cu")
    assert names_at(recording, (0, 499), (0, 500), (16, 501)) == ["old one", "new one", None]
    assert "damaged" in recording.messages


@pytest.mark.parametrize("memory", ["//anon", "/memfd:doublemapper (deleted)"])
def test_a_map_is_read_from_its_own_path(folder, memory):
    recording = Composed(folder / "perf.data")
    recording.map(memory, BASE, 1 << 20)
    recording.sample(BASE + 3)
    (folder / "tmp").mkdir()
    (folder / "tmp/perf-1.map").write_text(f"{BASE:x} 4 LazyCompile:*work app.js:1\n")
    assert recording.names("--symfs", folder) == ["LazyCompile:*work app.js:1"]


@pytest.mark.no_sanitizer
def test_nodes_functions_have_names_and_lines_with_no_inject_step(folder):
    (folder / "app.js").write_text(
        "function spin(n) {\n"
        "  let sum = 0;\n"
        "  for (let i = 0; i < n; i++) sum = (sum * 31 + i) | 0;\n"
        "  return sum;\n"
        "}\n"
        "while (process.cpuUsage().user < 500000) spin(3e6);\n")
    perf("record", "-B", "-N", "--no-bpf-event", "-k", "mono", "-e", "cpu-clock:u", "-F", 999,
         "-o", "perf.data", "node", "--perf-prof", "app.js", cwd=folder)
    samples = json_lines(tracectl("--json", "script", folder / "perf.data").stdout)
    spin = [leaf for sample in samples if "spin" in ((leaf := sample["stack"][0])["symbol"] or "")]
    assert len(spin) > len(samples) / 4
    assert sum((leaf["file"], leaf["line"]) == (f"{folder}/app.js", 3) for leaf in spin) > \
        0.8 * len(spin)
