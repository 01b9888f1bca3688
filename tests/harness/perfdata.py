"""perf.data in any of its layouts, written from the format's description and nothing else."""

import struct
from dataclasses import dataclass
from pathlib import Path

from .composed import CONTEXT_USER, USER, padded
from .programs import json_lines, tracectl

(IP, TID, TIME, ADDR, READ, CALLCHAIN, ID, CPU, PERIOD, STREAM_ID, RAW, BRANCH_STACK, REGS_USER,
 STACK_USER, WEIGHT, DATA_SRC, IDENTIFIER, TRANSACTION, REGS_INTR, PHYS_ADDR, AUX, CGROUP,
 DATA_PAGE_SIZE, CODE_PAGE_SIZE) = (1 << bit for bit in range(24))
USUAL = IDENTIFIER | IP | TID | TIME | CPU | PERIOD | CALLCHAIN
SECOND = 10**9


def words(*values):
    return struct.pack(f"<{len(values)}Q", *values)


def record(kind, body=b"", misc=0):
    return struct.pack("<IHH", kind, misc, 8 + len(body)) + body


def counted(text):
    return struct.pack("<I", len(padded(text))) + padded(text)


ROUND = record(68)


def zstd_stored(data):
    """A zstd frame that holds the data as it is, in small blocks, and is left open as perf's is."""
    blocks = [data[at:at + 100] for at in range(0, len(data), 100)]
    return b"\x28\xb5\x2f\xfd\x00\x50" + b"".join(
        (len(block) << 3).to_bytes(3, "little") + block for block in blocks)


@dataclass
class Event:
    name: str = "cpu-clock"
    id: int = 1
    fields: int = USUAL
    pmu: int = 1
    config: int = 0
    read_format: int = 0
    sample_id_all: bool = True
    registers: int = 0
    branches: int = 0
    frequency: bool = False

    def attr(self, size):
        known = struct.pack("<IIQQQQQ24xQQ8xQ", self.pmu, size, self.config, 1000, self.fields,
                            self.read_format, self.sample_id_all << 18 | self.frequency << 10,
                            self.branches, self.registers, self.registers).ljust(128, b"\0")
        return (known + b"\xff" * size)[:size]

    def sample(self, time, stack=(0x1000,), pid=1, tid=None, cpu=0, period=1000, parts=None):
        """`parts` gives the bytes of any other fields."""
        parts = {IDENTIFIER: words(self.id), ID: words(self.id), IP: words(stack[0]),
                 TID: struct.pack("<ii", pid, tid or pid), TIME: words(time), CPU: words(cpu),
                 PERIOD: words(period), CALLCHAIN: words(len(stack) + 1, CONTEXT_USER, *stack),
                 **(parts or {})}
        order = (IDENTIFIER, IP, TID, TIME, ADDR, ID, STREAM_ID, CPU, PERIOD, READ, CALLCHAIN, RAW,
                 BRANCH_STACK, REGS_USER, STACK_USER, WEIGHT, DATA_SRC, TRANSACTION, REGS_INTR,
                 PHYS_ADDR, CGROUP, DATA_PAGE_SIZE, CODE_PAGE_SIZE, AUX)
        return record(9, b"".join(parts[field] for field in order if self.fields & field), USER)

    def sideband(self, kind, body, time=0, pid=1, tid=None, misc=USER):
        parts = ((TID, struct.pack("<ii", pid, tid or pid)), (TIME, words(time)),
                 (ID, words(self.id)), (STREAM_ID, words(0)), (CPU, words(0)),
                 (IDENTIFIER, words(self.id)))
        trailer = b"".join(part for field, part in parts if self.fields & field)
        return record(kind, body + (trailer if self.sample_id_all else b""), misc)

    def comm(self, name, time=0, pid=1, tid=None):
        return self.sideband(3, struct.pack("<ii", pid, tid or pid) + padded(name), time, pid, tid)

    def map(self, path, start, length, time=0, pid=1):
        return self.sideband(1, struct.pack("<iiQQQ", pid, pid, start, length, 0) + padded(path),
                             time, pid)


def tracing_data(formats):
    """perf's pack of tracefs files, from {system: [format, ...]}."""
    pack = b"\x17\x08\x44tracing0.6\0\0\x08" + struct.pack("<I", 4096)
    pack += b"header_page\0" + words(0) + b"header_event\0" + words(0)
    pack += struct.pack("<II", 0, len(formats))
    for system, texts in formats.items():
        pack += system.encode() + b"\0" + struct.pack("<I", len(texts))
        pack += b"".join(words(len(text)) + text.encode() for text in texts)
    return pack + bytes(16)


def tracepoint_format(name, number, fields, print_format):
    """`fields` holds (declaration, offset, size, signed)."""
    lines = "".join(f"\tfield:{declaration};\toffset:{offset};\tsize:{size};\tsigned:{signed};\n"
                    for declaration, offset, size, signed in fields)
    return (f"name: {name}\nID: {number}\nformat:\n"
            "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n\n"
            f"{lines}\nprint fmt: {print_format}\n")


def raw(fields):
    """A tracepoint's bytes, after its eight common ones."""
    data = bytes(8) + fields + bytes((4 - len(fields)) % 8)
    return {RAW: struct.pack("<I", len(data)) + data}


def wall_clock(wall_at_zero):
    """The CLOCK_DATA feature."""
    return {29: struct.pack("<IIQQ", 1, 1, wall_at_zero, 0)}


def compose(events, records, features=None, pipe=False, attr_size=128):
    names = struct.pack("<II", len(events), attr_size) + b"".join(
        event.attr(attr_size) + struct.pack("<I", 1) + counted(event.name) + words(event.id)
        for event in events)
    features = dict(sorted({12: names, **(features or {})}.items()))
    data = b"".join(records)
    if pipe:
        formats = features.pop(1, b"")
        return b"".join([
            b"PERFILE2", words(16),
            *(record(64, event.attr(attr_size) + words(event.id)) for event in events),
            *(record(80, words(bit) + section) for bit, section in features.items()),
            record(66, words(len(formats))) + formats if formats else b"", data])
    attrs_at = 104 + 8 * len(events)
    attrs = b"".join(event.attr(attr_size) + words(104 + 8 * index, 8)
                     for index, event in enumerate(events))
    at = attrs_at + len(attrs) + len(data) + 16 * len(features)
    table = b""
    for section in features.values():
        table += words(at, len(section))
        at += len(section)
    return b"".join([
        b"PERFILE2", words(104, attr_size + 16, attrs_at, len(attrs), attrs_at + len(attrs),
                           len(data), 0, 0),
        sum(1 << bit for bit in features).to_bytes(32, "little"),
        *(words(event.id) for event in events), attrs, data, table, *features.values()])


def write(path, *arguments, **options):
    Path(path).write_bytes(compose(*arguments, **options))
    return path


def samples(*arguments, **options):
    """What `script --json` gives."""
    return json_lines(tracectl("--json", "script", *arguments, **options).stdout)


def times(*arguments, **options):
    return [sample["time_ns"] for sample in samples(*arguments, **options)]
