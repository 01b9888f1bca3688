"""Intel PT packets, made with libipt's encoder. Each function gives bytes."""

import ctypes
import struct

LIBIPT = ctypes.CDLL("libipt.so.2")
LIBIPT.pt_alloc_encoder.restype = ctypes.c_void_p
LIBIPT.pt_enc_next.argtypes = [ctypes.c_void_p, ctypes.c_char_p]
LIBIPT.pt_enc_sync_set.argtypes = [ctypes.c_void_p, ctypes.c_uint64]

# enum pt_packet_type
TYPES = ("invalid unknown pad psb psbend fup tip tip_pge tip_pgd tnt_8 tnt_64 mode pip vmcs cbr "
         "tsc tma mtc cyc stop ovf mnt exstop mwait pwre pwrx ptw").split()
SUPPRESSED, UPDATE_16, UPDATE_32, SIGN_EXTENDED = range(4)

OUTPUT = ctypes.create_string_buffer(64)
# The start of struct pt_config: its size, and the buffer.
ENCODER = LIBIPT.pt_alloc_encoder(struct.pack(
    "QQQ", 24, ctypes.addressof(OUTPUT), ctypes.addressof(OUTPUT) + len(OUTPUT)))


def packet(kind, layout="", *fields):
    LIBIPT.pt_enc_sync_set(ENCODER, 0)
    payload = struct.pack(layout, *fields).ljust(32, b"\0")
    size = LIBIPT.pt_enc_next(ENCODER, struct.pack("II", TYPES.index(kind), 0) + payload)
    assert size > 0, f"libipt refuses {kind} {fields}"
    return OUTPUT.raw[:size]


def address_packet(kind, address, last):
    if address is None:
        return packet(kind, "IQ", SUPPRESSED, 0)
    difference = -1 if last is None else address ^ last
    size = (UPDATE_16 if difference >> 16 == 0 else UPDATE_32 if difference >> 32 == 0
            else SIGN_EXTENDED)
    return packet(kind, "IQ", size, address)


def tip(address, last=None):
    """With `last`, the address of the IP packet before, it is as short as it can be."""
    return address_packet("tip", address, last)


def fup(address, last=None):
    return address_packet("fup", address, last)


def enable(address, last=None):
    return address_packet("tip_pge", address, last)


def disable(address=None):
    return address_packet("tip_pgd", address, None)


def tnt(outcomes):
    """Such as "TNT", oldest first. A compressed return is T."""
    bits = int(outcomes.replace("T", "1").replace("N", "0"), 2)
    return packet("tnt_8" if len(outcomes) <= 6 else "tnt_64", "BQ", len(outcomes), bits)


def mode(bits=64):
    return packet("mode", "II", 0x00, {16: 0, 32: 2, 64: 1}[bits])


def transaction(inside=False, aborted=False):
    return packet("mode", "II", 0x20, inside | aborted << 1)


def tsc(value):
    return packet("tsc", "Q", value)


def tma(ctc, fast_counter=0):
    return packet("tma", "HH", ctc, fast_counter)


def mtc(value):
    return packet("mtc", "B", value)


def cyc(cycles):
    return packet("cyc", "Q", cycles)


def cbr(ratio):
    return packet("cbr", "B", ratio)


def pip(cr3):
    return packet("pip", "QI", cr3, 0)


def overflow():
    return packet("ovf")


def ptwrite(value, size=8, address=None):
    return (packet("ptw", "Q??", value, size == 8, address is not None)
            + (b"" if address is None else fup(address)))


def sleep(address=None):
    """An MWAIT into C-state 2.1, where the core goes as deep as 5, and an interrupt's wake-up."""
    return (packet("mwait", "II", 0x21, 1) + packet("pwre", "BB", 2, 1)
            + packet("exstop", "?", address is not None)
            + (b"" if address is None else fup(address)) + packet("pwrx", "BB?", 2, 5, True))


def psb(time=None, address=None, timing=b"", ratio=10, bits=64):
    """PSB to PSBEND. With an address, tracing is on and the next instruction is there."""
    return (packet("psb") + (b"" if time is None else tsc(time)) + timing + cbr(ratio)
            + (b"" if address is None else mode(bits) + fup(address)) + packet("psbend"))
