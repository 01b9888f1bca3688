"""Messages and many byte streams over the one serial port. The host and the agent each run one."""

import marshal
import os
import threading
from queue import SimpleQueue

CHUNK = 1 << 16


def in_background(function, *arguments):
    threading.Thread(target=function, args=arguments, daemon=True).start()


def write_all(fd, data):
    left = memoryview(data)
    while left:
        left = left[os.write(fd, left):]


class Relay:
    def __init__(self, fd):
        self.fd = fd
        self.sending = threading.Lock()
        self.streams = {}

    def send(self, *message):
        data = marshal.dumps(message)
        with self.sending:
            write_all(self.fd, len(data).to_bytes(4, "little") + data)

    def messages(self):
        """Yields all but the streams' data until the other side is gone, then ends the streams."""
        try:
            with open(self.fd, "rb", CHUNK, closefd=False) as port:
                while size := int.from_bytes(port.read(4), "little"):
                    kind, key, *rest = marshal.loads(port.read(size))
                    if kind == "data":
                        self.stream(key).put(rest[0])
                    else:
                        yield (kind, key, *rest)
        except (OSError, EOFError):
            pass
        for stream in list(self.streams.values()):
            stream.put(b"")

    def stream(self, key):
        return self.streams.setdefault(key, SimpleQueue())

    def forward(self, fd, key):
        """Sends what can be read from the descriptor as a stream, and then closes it."""
        def pump():
            try:
                while data := read_or_end(fd):
                    self.send("data", key, data)
                self.send("data", key, b"")
            except OSError:
                pass
            os.close(fd)

        in_background(pump)

    def deliver(self, key, fd, at_end=os.close):
        """Writes a stream to the descriptor, dropping what nobody reads any more."""
        stream = self.stream(key)

        def pump():
            while data := stream.get():
                try:
                    write_all(fd, data)
                except OSError:
                    pass
            del self.streams[key]
            at_end(fd)

        in_background(pump)

    def join(self, peer, incoming, outgoing):
        """Takes over a socket, in both directions."""
        def half_close(_):
            with peer:
                try:
                    peer.shutdown(1)
                except OSError:
                    pass

        self.forward(os.dup(peer.fileno()), outgoing)
        self.deliver(incoming, peer.fileno(), half_close)


def read_or_end(fd):
    try:
        return os.read(fd, CHUNK)
    except OSError:
        return b""
