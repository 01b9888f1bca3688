"""
fuse_server.py SOURCE MOUNTPOINT: serves a flat folder, read-only, straight from /dev/fuse.

Each line of input is an order, which is answered with "done":
    hang           takes every request from the kernel and answers none, as over a dead network
    hang-at N      does so from the first read that covers offset N of a file
    fail-at N      answers such reads with EIO
    rate N         sends N bytes a second
    heal           answers what has piled up, and ends all of the above
"""

import contextlib
import ctypes
import errno
import os
import select
import struct
import sys
import time
from pathlib import Path

LOOKUP, GETATTR, OPEN, READ, RELEASE, FLUSH, INIT = 1, 3, 14, 15, 18, 25, 26
UNANSWERED = {2, 36, 42}  # forget, interrupt, batch forget
ROOT = 1
ASYNC_READ, KEEP_CACHE = 1, 2
REQUEST = struct.Struct("<IIQQ16x")


class Server:
    def __init__(self, source, mountpoint):
        self.files = dict(enumerate(sorted(Path(source).iterdir()), ROOT + 1))
        self.device = os.open("/dev/fuse", os.O_RDWR)
        self.orders, self.waiting = {}, []
        options = f"fd={self.device},rootmode=40000,user_id=0,group_id=0,allow_other"
        if ctypes.CDLL(None, use_errno=True).mount(b"test", os.fsencode(mountpoint), b"fuse", 0,
                                                   options.encode()):
            raise OSError(ctypes.get_errno(), "Can't mount")

    def attributes(self, node):
        size = 0 if node == ROOT else self.files[node].stat().st_size
        mode = 0o40755 if node == ROOT else 0o100755
        return struct.pack("<6Q12xII20x", node, size, -(-size // 512), 1, 1, 1, mode, 1)

    def covers(self, order, operation, body):
        if operation != READ or order not in self.orders:
            return False
        offset, size = struct.unpack_from("<8xQI", body)
        return offset <= self.orders[order] < offset + size

    def result(self, operation, node, body):
        """The reply's bytes, or an errno. Nothing may be cached but contents."""
        if operation == INIT:
            return struct.pack("<4I2HI", 7, 22, 1 << 17, ASYNC_READ, 16, 12, 1 << 17)
        if operation == LOOKUP:
            found = [number for number, path in self.files.items()
                     if os.fsencode(path.name) == body.rstrip(b"\0")]
            return struct.pack("<Q32x", found[0]) + self.attributes(found[0]) if found \
                else errno.ENOENT
        if operation == GETATTR:
            return bytes(16) + self.attributes(node)
        if operation == OPEN:
            return struct.pack("<QI4x", 0, KEEP_CACHE)
        if self.covers("fail-at", operation, body):
            return errno.EIO
        if operation == READ:
            offset, size = struct.unpack_from("<8xQI", body)
            with open(self.files[node], "rb") as file:
                data = os.pread(file.fileno(), size, offset)
            time.sleep(len(data) / self.orders["rate"] if "rate" in self.orders else 0)
            return data
        return b"" if operation in (RELEASE, FLUSH) else errno.ENOSYS

    def serve(self, request):
        _, operation, unique, node = REQUEST.unpack_from(request)
        body = request[REQUEST.size:]
        if operation in UNANSWERED:
            return
        if "hang" in self.orders or self.covers("hang-at", operation, body):
            self.orders["hang"] = 0
            self.waiting.append(request)
            return
        result = self.result(operation, node, body)
        number, data = (result, b"") if isinstance(result, int) else (0, result)
        with contextlib.suppress(FileNotFoundError):
            os.write(self.device, struct.pack("<IiQ", 16 + len(data), -number, unique) + data)

    def obey(self, order, number=0):
        if order != "heal":
            self.orders[order] = int(number)
            return
        self.orders.clear()
        while self.waiting:
            self.serve(self.waiting.pop(0))

    def run(self):
        print("ready", flush=True)
        while True:
            if sys.stdin not in select.select([self.device, sys.stdin], [], [])[0]:
                self.serve(os.read(self.device, 1 << 18))
            elif line := sys.stdin.readline():
                self.obey(*line.split())
                print("done", flush=True)
            else:
                return


if __name__ == "__main__":
    try:
        Server(*sys.argv[1:]).run()
    except OSError as error:
        if error.errno != errno.ENODEV:  # it has been unmounted
            raise
