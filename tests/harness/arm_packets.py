"""Arm SPE records and ETMv4 packets, written from the architecture's description of them."""

import struct

from .a64 import BRANCHES, INDIRECT

# Bits of an SPE record's events.
RETIRED, L1D, L1D_MISS, TLB, TLB_MISS, MISPREDICTED, LLC, LLC_MISS, REMOTE = (
    1 << bit for bit in (1, 2, 3, 4, 5, 7, 8, 9, 10))
OTHER, LOAD, STORE, BRANCH, CONDITIONAL = b"\x48\0", b"\x49\0", b"\x49\1", b"\x4a\0", b"\x4a\1"


def spe_packet(header, payload):
    return bytes([header]) + payload.to_bytes(1 << (header >> 4 & 3), "little")


def spe_code_address(header, address):
    """Not secure, and at level 2 for the kernel."""
    return spe_packet(header, address % 2**56 | 1 << 63 | (address >> 63) << 62)


def spe_record(pc, time=None, operation=OTHER, events=RETIRED, latency=1, address=None, target=None,
               source=None, tid=None, more=b""):
    optional = [(0x64, tid), (0xb2, address), (0x43, source)]
    return (spe_code_address(0xb0, pc) + spe_packet(0x99, 1) + spe_packet(0x98, latency)
            + spe_packet(0x52, events) + operation + more
            + (spe_code_address(0xb1, target) if target else b"")
            + b"".join(spe_packet(*packet) for packet in optional if packet[1] is not None)
            + (b"\1" if time is None else spe_packet(0x71, time)))


ASYNC = bytes(11) + b"\x80"
TRACE_INFO, TRACE_ON, EXCEPTION_RETURN = b"\1\1\0", b"\4", b"\7"
OVERFLOW, RESERVED = b"\0\5", b"\x08"
SYSTEM_CALL, INTERRUPT = 2, 14
BARRIER = b"\xff\xff\xff\x7f" * 4


def address_bytes(address):
    return bytes([address >> 2 & 0x7f, address >> 9 & 0x7f]) + (address >> 16).to_bytes(6, "little")


def address(value):
    return b"\x9d" + address_bytes(value)


def place(value, tid=None, bits=64, at_el2=False):
    """An address with its context. A kernel at EL2 has the thread's id in the virtual machine's."""
    context = 0x20 | (bits == 64) << 4 | value >> 63
    if tid is None:
        return b"\x85" + address_bytes(value) + bytes([context])
    return b"\x85" + address_bytes(value) + struct.pack("<BI", context | 0x80 >> at_el2, tid)


def timestamp(time):
    return bytes([2, *(time >> shift & 0x7f | 0x80 for shift in range(0, 56, 7)), time >> 56])


def atoms(outcomes):
    """Three to a packet, as far as they go."""
    whole = len(outcomes) // 3 * 3
    return bytes([*(0xf8 | a | b << 1 | c << 2 for a, b, c in zip(*[iter(outcomes[:whole])] * 3)),
                  *(0xf6 | outcome for outcome in outcomes[whole:])])


def exception(kind, returns_to):
    return bytes([6, kind << 1 | 1]) + address(returns_to)


def etm_trace(steps, tid=None, time=None, sync_every=4096, return_stack=False, interrupts=(),
              **context):
    """
    What a unit that leaves the kernel out writes for these steps. With `time`, each takes 1 ns from
    then on. An interrupt comes before each step whose index is in `interrupts`.
    """
    out, outcomes, returns = bytearray(), [], []
    sync_due, tracing = 0, False

    def add(*packets):
        out.extend(atoms(outcomes) + b"".join(packets))
        outcomes.clear()

    def now(index):
        return b"" if time is None else timestamp(time + index)

    after_branch = False
    for index, step in enumerate(steps):
        if index in interrupts and tracing:
            add(exception(INTERRUPT, step.address), now(index))
            tracing = False
        synchronises = len(out) >= sync_due and (after_branch or not tracing)
        if synchronises:
            add(ASYNC, TRACE_INFO)
            sync_due = len(out) + sync_every
            returns.clear()
        if synchronises or not tracing:
            add(b"" if tracing else TRACE_ON, place(step.address, tid, **context), now(index))
        tracing = step.mnemonic != "svc"
        after_branch = step.mnemonic in BRANCHES or step.mnemonic == "isb"
        if after_branch:
            outcomes.append(step.taken or step.mnemonic == "isb")
        if not tracing:
            add(exception(SYSTEM_CALL, step.next), now(index + 1))
        elif step.mnemonic in INDIRECT and return_stack and returns[-1:] == [step.next]:
            returns.pop()
        elif step.mnemonic in INDIRECT:
            add(address(step.next), now(index + 1))
        if step.mnemonic in ("bl", "blr"):
            returns.append(step.address + 4)
    add()
    return bytes(out)


def frames(*runs):
    """Each run is a trace id and some bytes. As with a sink, id 0 fills the last frames."""
    out, frame, flags, current = bytearray(), [], 0, None
    for trace_id, data in [*runs, (0, bytes(15))]:
        for byte in data:
            if trace_id == 0 and not frame:
                break
            for changes_id in [True] * (trace_id != current) + [False]:
                slot = len(frame) // 2
                if changes_id and len(frame) % 2:
                    # The id takes the even place, and holds only after the byte that was there.
                    frame[-1:] = [trace_id << 1 | 1, frame[-1] | flags >> slot & 1]
                    flags |= 1 << slot
                elif changes_id:
                    frame.append(trace_id << 1 | 1)
                elif len(frame) % 2:
                    frame.append(byte)
                else:
                    frame.append(byte & ~1)
                    flags |= (byte & 1) << slot
                if len(frame) == 15:
                    out += bytes([*frame, flags])
                    frame, flags = [], 0
            current = trace_id
    return bytes(out) + b"\1" + bytes(15)
