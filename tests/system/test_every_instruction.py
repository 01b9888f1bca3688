"""
Single-steps a program, keeping its true call stack, and has tracectl unwind the registers and
stack memory of every instruction.
"""

import ctypes
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from harness.composed import CONTEXT_USER, USER
from harness.programs import workload
from harness.stacks import samples
from harness.stepped import check_steps, mapping_records, sample_record, write_recording

PTRACE_TRACEME, PTRACE_SINGLESTEP, PTRACE_GETREGS = 0, 9, 12
PTRACE_ORDER = "r15 r14 r13 r12 bp bx r11 r10 r9 r8 ax cx dx si di orig ip cs flags sp".split()
SAMPLE_ORDER = "ax bx cx dx si di bp sp ip r8 r9 r10 r11 r12 r13 r14 r15".split()
SIGNAL_EVERY = 500  # instructions
INT3 = b"\xcc"
EXACT_IP = 1 << 14
RT_SIGRETURN = 15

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
        yield ([before[name] for name in SAMPLE_ORDER], tracee.read(before["sp"], 32768),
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


def step_through(folder, flags):
    tracee = Tracee(workload("every_frame.c", *flags.split(), "-Wl,-z,lazy,--build-id"))
    try:
        maps = Path(f"/proc/{tracee.pid}/maps").read_text()
        start, end = (int(text, 16) for text in re.search(r"(\w+)-(\w+) .*vdso", maps).groups())
        return (list(mapping_records(maps, tracee.read(start, end - start), folder / "store")),
                list(walk(tracee)))
    finally:
        tracee.close()


@pytest.mark.parametrize("flags", ["-fuse-ld=bfd", "-fuse-ld=lld", "-fuse-ld=mold",
                                   "-fuse-ld=bfd -fcf-protection -Wl,-z,ibtplt",
                                   "-fuse-ld=lld -static"])
def test_every_instruction_unwinds_to_its_true_callers(folder, flags):
    assert len(check_steps(folder, "x86_64", *step_through(folder, flags))) > SIGNAL_EVERY


@pytest.mark.parametrize("with_chain", [True, False], ids=["tracerd", "perf"])
def test_every_precise_sample_unwinds_to_its_true_callers(folder, with_chain):
    """Each has the registers of the next step, as PEBS gives them. perf leaves the chain out."""
    records, steps = step_through(folder, "-fuse-ld=bfd")
    ip, expected = SAMPLE_ORDER.index("ip"), []
    for count, ((before, _, chain), (after, stack, later)) in enumerate(zip(steps, steps[1:]), 1):
        returned = len(later) < len(chain)
        # No CPU samples the delivery of a signal, or the system call that ends its handler.
        if count % SIGNAL_EVERY and not (returned and before[0] == RT_SIGRETURN):
            records.append(sample_record("x86_64", [*after[:ip], chain[0], *after[ip + 1:]], stack,
                                         USER | EXACT_IP, (CONTEXT_USER, after[ip]) * with_chain))
            expected.append((chain, returned))
    write_recording(folder / "perf.data", "x86_64", records)
    found = samples(folder / "perf.data", "--binaries", folder / "store")
    above_main = [int(frame["ip"], 16) for frame in found[0]["stack"][1:]]

    assert len(found) == len(expected) and len(above_main) == 3
    assert sum(returned for _, returned in expected) > 20
    for sample, (chain, returned) in zip(found, expected):
        cut = returned and not with_chain
        shown = [(frame["ip"], frame["symbol"]) for frame in sample["stack"]]
        assert [int(ip, 16) for ip, _ in shown] == (chain[:1] if cut else chain + above_main), shown
        assert sample["truncated"] == cut, shown
