"""Stock perf attached to a running process, so that its start-up can be left out of its cost."""

import os
import signal
import subprocess
from pathlib import Path

from .bench import Bench


class AttachedPerf:
    def __init__(self, bench: Bench, pid: int, output: Path, *words: object) -> None:
        """Returns once it is recording."""
        commands, self.commands = os.pipe()
        self.answers, answers = os.pipe()
        self.process = bench.spawn(
            "perf", "record", "-q", "-B", "-N", "--no-bpf-event", "-p", pid, "-o", output,
            f"--control=fd:{commands},{answers}", *words,
            pass_fds=(commands, answers), stderr=subprocess.DEVNULL)
        os.close(commands)
        os.close(answers)
        self.command("ping")

    def command(self, word: str) -> None:
        os.write(self.commands, f"{word}\n".encode())
        if not os.read(self.answers, 16):
            raise RuntimeError("perf record has ended")

    def stop(self) -> None:
        self.process.send_signal(signal.SIGINT)
        self.process.wait()
        os.close(self.commands)
        os.close(self.answers)
