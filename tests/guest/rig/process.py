"""A process in the guest, with the parts of subprocess.Popen that tests use."""

import contextlib
import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor


class GuestProcess:
    def __init__(self, guest, command, cwd, env, user, text, stdin, stdout, stderr):
        """Each stream is PIPE, DEVNULL or a file. Output that is None goes to the test's own."""
        self.guest = guest
        self.args = command
        self.text = text
        key = next(guest.keys)
        self.pid = guest.call("spawn", key, command, cwd, env, user)
        self.exit = guest.ask("wait", key)
        self.stdin = self.attach(key, 0, stdin)
        self.stdout = self.attach(key, 1, stdout)
        self.stderr = self.attach(key, 2, stderr)

    def attach(self, key, number, choice):
        ours = None
        if choice == subprocess.PIPE:
            reading, writing = os.pipe()
            theirs, ours = (writing, reading) if number else (reading, writing)
        elif choice == subprocess.DEVNULL:
            theirs = os.open(os.devnull, os.O_RDWR)
        else:
            theirs = os.dup(number if choice is None else choice.fileno())
        if number:
            self.guest.relay.deliver((key, number), theirs)
        else:
            self.guest.relay.forward(theirs, (key, number))
        if ours is None:
            return None
        mode = "r" if number else "w"
        if self.text:
            return open(ours, mode, buffering=1, errors="surrogateescape")
        return open(ours, mode + "b")

    @property
    def returncode(self):
        return self.exit.result() if self.exit.done() else None

    def poll(self):
        return self.returncode

    def wait(self, timeout=None):
        try:
            return self.exit.result(timeout)
        except TimeoutError:
            raise subprocess.TimeoutExpired(self.args, timeout) from None

    def send_signal(self, number):
        if self.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                self.guest.call("kill", self.pid, int(number))

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)

    def communicate(self, input=None, timeout=None):
        readers = ThreadPoolExecutor(2)
        outputs = [stream and readers.submit(stream.read) for stream in (self.stdout, self.stderr)]
        readers.shutdown(wait=False)
        if self.stdin:
            with self.stdin:
                if input:
                    self.stdin.write(input)
        self.wait(timeout)
        return tuple(output and output.result(timeout) for output in outputs)
