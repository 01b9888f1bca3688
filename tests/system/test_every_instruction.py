"""
Single-steps a program, keeping its true call stack, and has tracectl unwind the registers and
stack memory of every instruction.
"""

import ctypes
import os
import signal
import struct
import subprocess
from pathlib import Path

import pytest

from harness.binutils import build_id
from harness.composed import store_item
from harness.programs import workload
from harness.stacks import samples

PTRACE_TRACEME, PTRACE_SINGLESTEP, PTRACE_GETREGS = 0, 9, 12
PTRACE_ORDER = "r15 r14 r13 r12 bp bx r11 r10 r9 r8 ax cx dx si di orig ip cs flags sp".split()
SAMPLE_ORDER = "ax bx cx dx si di bp sp ip r8 r9 r10 r11 r12 r13 r14 r15".split()
SIGNAL_EVERY = 500  # instructions
INT3 = b"\xcc"

ptrace = ctypes.CDLL(None).ptrace
ptrace.argtypes = [ctypes.c_long] * 2 + [ctypes.c_void_p] * 2


class Tracee:
    def __init__(self, program):
        self.process = subprocess.Popen([program], env={},
                                        preexec_fn=lambda: ptrace(PTRACE_TRACEME, 0, 0, 0))
        self.pid = self.process.pid
        os.waitpid(self.pid, 0)
        self.resume(7)  # PTRACE_CONT, to the first int3
        self.memory = os.open(f"/proc/{self.pid}/mem", os.O_RDONLY)

    def resume(self, request, signal_number=0):
        ptrace(request, self.pid, 0, signal_number)
        assert os.WSTOPSIG(os.waitpid(self.pid, 0)[1]) == signal.SIGTRAP
        words = (ctypes.c_uint64 * 27)()
        ptrace(PTRACE_GETREGS, self.pid, 0, words)
        self.registers = dict(zip(PTRACE_ORDER, words))

    def read(self, address, size):
        return os.pread(self.memory, size, address)

    def word(self, address):
        return int.from_bytes(self.read(address, 8), "little")

    def close(self):
        os.close(self.memory)
        self.process.kill()
        self.process.wait()


def walk(tracee):
    """For each instruction: registers, stack memory, and the addresses from the leaf to main."""
    callers = []  # (where the return address is, the address)
    count = 0
    while tracee.read(tracee.registers["ip"], 1) != INT3:
        before = tracee.registers
        yield (before, tracee.read(before["sp"], 32768),
               [before["ip"], *(address for _, address in reversed(callers))])
        count += 1
        interrupt = count % SIGNAL_EVERY == 0
        tracee.resume(PTRACE_SINGLESTEP, signal.SIGUSR1 * interrupt)
        sp = tracee.registers["sp"]
        top = tracee.word(sp)
        if interrupt:
            callers += [(before["sp"] - 1, before["ip"]), (sp, top)]
        elif sp == before["sp"] - 8 and 0 < top - before["ip"] < 9 and \
                tracee.registers["ip"] != top:
            callers.append((sp, top))
        while callers and callers[-1][0] < sp:
            callers.pop()


def record_of(kind, misc, body):
    return struct.pack("<IHH", kind, misc, 8 + len(body)) + body


def mapping_records(tracee, store):
    for line in Path(f"/proc/{tracee.pid}/maps").read_text().splitlines():
        span, permissions, offset, _, _, *path = line.split()
        start, end = (int(number, 16) for number in span.split("-"))
        if "x" not in permissions or path == ["[vsyscall]"]:
            continue
        image = Path(path[0])
        if path == ["[vdso]"]:
            image = store.with_name("vdso")
            image.write_bytes(tracee.read(start, end - start))
            store_item(store, build_id(image), "vdso", image.read_bytes())
        identity = bytes.fromhex(build_id(image))
        yield record_of(10, 2 | 1 << 14, struct.pack(
            "<iiQQQI20sII", 1, 1, start, end - start, int(offset, 16), len(identity), identity,
            5, 2) + path[0].encode().ljust(512, b"\0"))


def sample_record(registers, stack):
    return record_of(9, 2, struct.pack(
        "<QiiQ17QQ", registers["ip"], 1, 1, 2, *map(registers.get, SAMPLE_ORDER), len(stack))
        + stack + struct.pack("<Q", len(stack)))


def write_recording(path, records):
    fields = 1 | 2 | 1 << 12 | 1 << 13  # IP, TID, REGS_USER, STACK_USER
    attr = struct.pack("<IIQQQ48xQI36x", 1, 128, 0, 1, fields, 0xFF01FF, 32768) + bytes(16)
    data, arch = b"".join(records), struct.pack("<I8s", 8, b"x86_64")
    end = 104 + len(attr) + len(data)
    header = struct.pack("<8s9Q24x", b"PERFILE2", 104, len(attr), 104, len(attr), 104 + len(attr),
                         len(data), 0, 0, 1 << 6)
    path.write_bytes(header + attr + data + struct.pack("<QQ", end + 16, len(arch)) + arch)


@pytest.mark.parametrize("flags", ["-fuse-ld=bfd", "-fuse-ld=lld", "-fuse-ld=mold",
                                   "-fuse-ld=bfd -fcf-protection -Wl,-z,ibtplt",
                                   "-fuse-ld=lld -static"])
def test_every_instruction_unwinds_to_its_true_callers(folder, flags):
    tracee = Tracee(workload("every_frame.c", *flags.split(), "-Wl,-z,lazy,--build-id"))
    try:
        records = list(mapping_records(tracee, folder / "store"))
        steps = list(walk(tracee))
    finally:
        tracee.close()
    write_recording(folder / "perf.data",
                    records + [sample_record(registers, stack) for registers, stack, _ in steps])
    found = samples(folder / "perf.data", "--binaries", folder / "store")
    assert len(found) == len(steps) > SIGNAL_EVERY
    above_main = [int(frame["ip"], 16) for frame in found[0]["stack"][1:]]
    assert len(above_main) == 3
    for sample, (_, _, chain) in zip(found, steps):
        assert [int(frame["ip"], 16) for frame in sample["stack"]] == chain + above_main, sample
        assert not sample["truncated"]
