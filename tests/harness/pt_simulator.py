"""Turns a single-step log into the trace that a CPU might write, with every liberty that it has."""

import random
import re

from . import pt_packets as packets
from .programs import run


def read_listing(program):
    """For each address: the instruction as objdump shows it, and the address after it."""
    lines = re.findall(r"(?m)^ +([0-9a-f]+):\t([0-9a-f ]+)\t(?:notrack |bnd )?(.*)$",
                       run("objdump", "-dw", program).stdout)
    return {int(address, 16): (text, int(address, 16) + len(code.split()))
            for address, code, text in lines}


class Processor:
    def __init__(self, seed, compress_returns=True):
        self.random = random.Random(seed)
        self.compress_returns = compress_returns
        self.trace = bytearray()
        self.bits, self.deferred, self.returns = "", [], []
        self.last_address, self.time = 0, 1000
        self.syncs = []  # the start and end of each PSB..PSBEND

    def add_address(self, make, address):
        self.trace += make(address, self.last_address)
        self.last_address = address

    def flush(self):
        """A TIP may wait for the TNT packet that was being filled when its branch ran."""
        if self.bits:
            self.trace += packets.tnt(self.bits)
        for address in self.deferred:
            self.add_address(packets.tip, address)
        self.trace += bytes(self.random.choice((0, 0, 0, 3)))
        self.bits, self.deferred = "", []

    def conditional(self, taken):
        self.bits += "NT"[taken]
        if len(self.bits) == 47 or (len(self.bits) == 6 and self.random.random() < 0.8):
            self.flush()

    def indirect(self, target, may_defer):
        self.deferred.append(target)
        if not (may_defer and self.bits and self.random.random() < 0.7):
            self.flush()

    def sync(self, address):
        self.flush()
        self.time += 100
        start = len(self.trace)
        self.trace += packets.psb(self.time, address)
        self.syncs.append((start, len(self.trace)))
        self.last_address, self.returns = address or 0, []

    def visit_kernel(self, back_at):
        self.trace += packets.disable()
        if self.random.random() < 0.2:
            self.sync(None)
        if back_at:
            self.add_address(packets.enable, back_at)

    def step(self, address, text, after, following):
        if self.random.random() < 0.004:
            self.sync(address)
        if self.random.random() < 0.002:
            self.flush()
            self.add_address(packets.fup, address)
            self.visit_kernel(address)
        if text.startswith("call") and following != after:
            self.returns = self.returns[-63:] + [after]
        if text.startswith("ret"):
            expected = self.returns.pop() if self.returns else None
            if self.compress_returns and following == expected:
                self.conditional(True)
            else:
                self.indirect(following, may_defer=not self.compress_returns)
        elif re.match(r"(call|jmp) +\*", text):
            self.indirect(following, may_defer=True)
        elif re.match("j(?!mp)", text):
            self.conditional(following != after)
        elif text.startswith("syscall"):
            self.flush()
            self.visit_kernel(following)

    def run(self, program, log):
        listing = read_listing(program)
        self.sync(None)
        self.add_address(packets.enable, log[0])
        for address, following in zip(log, log[1:] + [None]):
            self.step(address, *listing[address], following)
        return bytes(self.trace)
