"""Small programs, and perf.data files with a given trace of them. One TSC tick is a nanosecond."""

import re
import struct

from .programs import json_lines, run, tracectl, tracectl_json

USER_BASE = 0x401000
KERNEL_BASE = 0xffffffff81000000
PID = 100
WALL_AT_ZERO = 1_700_000_000  # 2023-11-14T22:13:20Z

EVENTS = ("intel_pt//u", "dummy:u", "cpu-clock", "sched:sched_switch")
PT_TYPE, SOFTWARE, DUMMY, CPU_CLOCK, SWITCHES = 8, 1, 9, 0, 3
CYC, MTC, TSC, NORETCOMP, MTC_PERIOD = 1 << 1, 1 << 9, 1 << 10, 1 << 11, 15 << 14
NO_BRANCHES, POWER_EVENTS = 1, 1 << 4  # "pt" without "branch"; "pwr_evt"
NOMINAL_RATIO = 10
SAMPLE_TYPE = 1 | 2 | 4 | 1 << 7 | 1 << 16  # IP, TID, TIME, CPU, IDENTIFIER
SAMPLE_RAW, SAMPLE_AUX = 1 << 10, 1 << 20
MISC_KERNEL, MISC_USER, MISC_EXEC, MISC_SWITCH_OUT = 1, 2, 1 << 13, 1 << 13


class Code:
    """Functions in assembly. code.NAME is the list of its instructions' addresses."""

    def __init__(self, path, base=USER_BASE, bits=64, **functions):
        self.path, self.base = path, base
        source = "".join(f'.globl "{name}"\n.type "{name}", @function\n"{name}":\n{body}\n'
                         f'.size "{name}", . - "{name}"\n' for name, body in functions.items())
        run("as", "-g", f"--{bits}", "-o", f"{path}.o", input=source)
        run("ld", "-m", "elf_x86_64" if bits == 64 else "elf_i386", f"-Ttext={base:#x}", "-e",
            hex(base), "--build-id=none", "-o", path, f"{path}.o")
        listing = run("objdump", "-dwz", path).stdout
        self.functions, self.bytes = {}, b""
        for name, body in re.findall(r"(?ms)^\w+ <(.+?)>:\n(.*?)(?:\n\n|\Z)", listing):
            lines = re.findall(r"(?m)^ *([0-9a-f]+):\t([0-9a-f ]+)", body)
            self.functions[name] = [int(address, 16) for address, _ in lines]
            self.bytes += b"".join(bytes.fromhex(code) for _, code in lines)

    def __getattr__(self, name):
        return self.functions[name]


def padded(data):
    return data + bytes(-len(data) % 8)


def text_field(text):
    return struct.pack("I64s", 64, text.encode())


def record(kind, body, misc=0):
    return struct.pack("IHH", kind, misc, 8 + len(body)) + body


class Trace:
    """Add records in time order, then `write` the file."""

    events, architecture = EVENTS, "x86_64"

    def __init__(self, code=None, config=TSC, per_cpu=False, snapshot=False, address_filter="",
                 aux_type=1, cpuid="GenuineIntel,6,85,4", tsc_per_crystal_tick=100):
        self.config, self.cpuid = config, cpuid
        self.offsets = {}
        self.kernel = None
        self.chunks = []
        text = padded(address_filter.encode() + b"\0") if address_filter else b""
        self.data = record(79, struct.pack("3Q", 0, 1, 0)) + record(70, struct.pack(
            "II17Q", aux_type, 0, PT_TYPE, 0, 1, 0, 1, TSC, NORETCOMP, 3 if per_cpu else 0,
            snapshot, per_cpu, MTC, MTC_PERIOD, tsc_per_crystal_tick, 1, CYC, NOMINAL_RATIO,
            len(address_filter)) + text)
        if code:
            self.comm("program")
            self.map(code)

    def add(self, kind, body, misc=0, time=0, pid=PID, tid=None, cpu=0):
        trailer = struct.pack("iiQiiQ", pid, pid if tid is None else tid, time, cpu, 0, 2)
        self.data += record(kind, padded(body) + trailer, misc)

    def comm(self, name, pid=PID, tid=None, time=0, exec=False):
        self.add(3, struct.pack("ii", pid, tid or pid) + name.encode() + b"\0", MISC_EXEC * exec,
                 time, pid, tid)

    def map(self, code, pid=PID, time=0, start=None, path=None):
        self.add(1, struct.pack("iiQQQ", pid, pid, start or code.base, 0x1000, 0x1000)
                 + f"{path or code.path}\0".encode(), MISC_USER, time, pid)

    def map_kernel(self, code, aliases=()):
        """`aliases` are further addresses of its function _entry_trampoline."""
        self.kernel = code
        for start, name in [(code.base, "[kernel.kallsyms]_text"),
                            *((alias, "__entry_SYSCALL_64_trampoline") for alias in aliases)]:
            self.add(1, struct.pack("iiQQQ", -1, 0, start, 0x1000, code.base)
                     + f"{name}\0".encode(), MISC_KERNEL, pid=-1)

    def switch(self, time, cpu, leaving, entering):
        """Each is a (pid, tid)."""
        self.add(15, struct.pack("ii", *entering), MISC_SWITCH_OUT, time, *leaving, cpu)
        self.add(15, struct.pack("ii", *leaving), 0, time + 1, *entering, cpu)

    def sched_switch(self, time, cpu, leaving, entering):
        """The same as a sample with the tracepoint's fields, of which only next_pid is set."""
        self.data += record(9, struct.pack("=QQiiQiiI56xi", 4, 0, *leaving, time, cpu, 0, 60,
                                           entering[1]), MISC_KERNEL)

    def poke(self, time, address, old, new):
        self.add(20, struct.pack("QHH", address, len(old), len(new)) + old + new, MISC_KERNEL, time)

    def ksymbol(self, time, address, size, name):
        self.add(17, struct.pack("QIHH", address, size, 2, 0) + f"{name}\0".encode(), 0, time)

    def sample(self, time, address, aux=b""):
        aux = padded(aux)
        self.data += record(9, struct.pack("QQiiQiiQ", 3, address, PID, PID, time, 0, 0, len(aux))
                            + aux, MISC_USER)

    def aux(self, *packets, cpu=-1, tid=PID, skip=0, reference=1, full_at=None):
        """One AUXTRACE record. With `full_at`, a time, the kernel says that trace was lost."""
        data, index = b"".join(packets), cpu if cpu >= 0 else tid - PID
        offset = self.offsets.get(index, 0) + skip
        self.offsets[index] = offset + len(data)
        if full_at:
            self.add(11, struct.pack("QQQ", offset, len(data), 1), time=full_at, tid=tid, cpu=cpu)
        self.chunks.append(len(self.data))
        self.data += record(71, struct.pack("QQQIiiI", len(padded(data)), offset, reference, index,
                                            tid if cpu < 0 else -1, cpu, 0)) + padded(data)

    def attributes(self):
        """Those of EVENTS, whose ids count from 1."""
        flags = 1 << 18 | 1 << 26 | (0 if self.kernel else 1 << 5)  # sample_id_all, switches, user
        return [struct.pack("IIQQQQQ", kind, 128, config, 1, SAMPLE_TYPE | more, 0, flags)
                .ljust(128, b"\0") for kind, config, more in
                [(PT_TYPE, self.config, 0), (SOFTWARE, DUMMY, 0),
                 (SOFTWARE, CPU_CLOCK, SAMPLE_AUX), (SOFTWARE, SWITCHES, SAMPLE_RAW)]]

    def as_pipe(self):
        return struct.pack("8sQ", b"PERFILE2", 16) + b"".join(
            record(64, attribute + struct.pack("Q", i + 1))
            for i, attribute in enumerate(self.attributes())) + self.data

    def as_file(self):
        attributes = b"".join(attribute + struct.pack("QQ", 104 + 8 * i, 8)
                              for i, attribute in enumerate(self.attributes()))
        start, attrs = 136 + len(attributes), self.attributes()
        features = {6: text_field(self.architecture), 7: struct.pack("II", 4, 4),
                    9: text_field(self.cpuid),
                    12: struct.pack("II", len(EVENTS), 128) + b"".join(
                        attribute + struct.pack("I", 1) + text_field(name) + struct.pack("Q", i + 1)
                        for i, (attribute, name) in enumerate(zip(attrs, self.events))),
                    18: struct.pack("Q", len(self.chunks))
                    + b"".join(struct.pack("QQ", start + at, 48) for at in self.chunks),
                    29: struct.pack("IIQQ", 1, 4, WALL_AT_ZERO * 10**9 + 1, 1)}
        table, at = b"", start + len(self.data) + 16 * len(features)
        for feature in features.values():
            table += struct.pack("QQ", at, len(feature))
            at += len(feature)
        header = struct.pack("8s9Q24x", b"PERFILE2", 104, 144, 136, len(attributes), start,
                             len(self.data), 0, 0, sum(1 << bit for bit in features))
        return (header + struct.pack("4Q", 1, 2, 3, 4) + attributes + self.data + table
                + b"".join(features.values()))

    def write(self, path):
        """With a kernel, a directory laid out as by `perf record --kcore`."""
        if not self.kernel:
            path.write_bytes(self.as_file())
            return path
        code, copies = self.kernel, path / "kcore_dir"
        copies.mkdir(parents=True)
        (path / "data").write_bytes(self.as_file())
        (copies / "modules").write_text("")
        symbols = {"_text": [code.base], **code.functions, "_etext": [code.base + len(code.bytes)]}
        (copies / "kallsyms").write_text("".join(
            f"{addresses[0]:x} T {name}\n" for name, addresses in symbols.items()))
        (copies / "kcore").write_bytes(struct.pack(
            "<7s9xHHIQQQIHHHHHHIIQQQQQQ", b"\x7fELF\2\1\1", 4, 62, 1, 0, 64, 0, 0, 64, 56, 1, 0, 0,
            0, 1, 7, 4096, code.base, 0, 4096, 4096, 4096).ljust(4096, b"\0")
            + code.bytes.ljust(4096, b"\xcc"))
        return path


def flow(kind, *words, **options):
    """The objects of `script --flow KIND`."""
    return json_lines(tracectl("--json", "script", "--flow", kind, *words, **options).stdout)


def only(kind, entries):
    return [entry for entry in entries if entry["type"] == kind]


def addresses(entries):
    return [int(entry["ip"], 16) for entry in only("instruction", entries)]


def instructions(*words, **options):
    """Every instruction's address. Decoding must meet no error."""
    entries = flow("instructions", *words, **options)
    assert only("error", entries) == []
    return addresses(entries)


def report_rows(*words):
    return {row["name"]: row for row in tracectl_json("report", *words)["rows"]}


def call_paths(*words):
    """How often each "root;...;leaf" was called; 0 for one that only ran."""
    path, calls = [], {}
    for row in tracectl_json("report", "--tree", *words)["rows"]:
        path[row["depth"]:] = [row["name"]]
        calls[";".join(path)] = row["calls"]
    return calls
