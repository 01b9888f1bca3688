"""A network with nothing but loopback, for servers that can't be told where to listen."""

import contextlib
import ctypes
import fcntl
import socket
import struct

import pytest

CLONE_NEWNET = 0x40000000
GET_FLAGS, SET_FLAGS, UP = 0x8913, 0x8914, 1


def control(request, name, flags=0):
    with socket.socket() as any_socket:
        reply = fcntl.ioctl(any_socket, request, struct.pack("16sH22x", name.encode(), flags))
    return struct.unpack("16xH22x", reply)[0]


def is_up(name):
    return bool(control(GET_FLAGS, name) & UP)


@contextlib.contextmanager
def private_network():
    """For this thread, and for the processes that it starts meanwhile."""
    libc = ctypes.CDLL(None)
    with open("/proc/thread-self/ns/net") as before:
        if libc.unshare(CLONE_NEWNET) != 0:
            pytest.skip("A network namespace takes CAP_SYS_ADMIN: run the tests as root")
        try:
            control(SET_FLAGS, "lo", UP)
            yield
        finally:
            assert libc.setns(before.fileno(), CLONE_NEWNET) == 0
