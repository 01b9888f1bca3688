"""What a case may set up. All of it is taken down when the case ends."""

import contextlib
import os
import signal
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from guest.rig.guest import Guest
from guest.rig.machine import GuestMachine
from harness.daemon import Daemon


class Bench(contextlib.ExitStack):
    def __init__(self, shared: Path, scale: float) -> None:
        super().__init__()
        self.shared = shared  # lasts for the whole run, for recordings that several cases read
        self.scale = scale
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="tracerd-")))

    def scaled(self, amount: int) -> int:
        """A count or a length of time, made smaller by --scale."""
        return max(1, round(amount * self.scale))

    def daemon(self, **options: Any) -> Daemon:
        daemon = Daemon(tempfile.mkdtemp(dir=self.folder), **options)
        self.callback(daemon.terminate)
        return daemon

    def spawn(self, *command: object, **options: Any) -> "subprocess.Popen[str]":
        """Starts a program with pipes for stdin and stdout."""
        options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 1, **options}
        process = self.enter_context(subprocess.Popen(
            [str(word) for word in command], text=True, start_new_session=True, **options))
        self.callback(end_group, process)
        return process

    def machine(self, kind: str = "plain") -> GuestMachine:
        """Boots a guest."""
        guest = self.enter_context(contextlib.closing(Guest(kind, cpus=2)))
        return self.enter_context(contextlib.closing(GuestMachine(guest)))


def end_group(process: "subprocess.Popen[str]") -> None:
    if process.returncode is None:
        os.killpg(process.pid, signal.SIGKILL)
