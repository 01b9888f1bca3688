"""A target whose every sample is known, for tests of what happens to sessions and their files."""

import re

from .programs import workload

EVENT = "syscalls:sys_enter_lseek"
BATCH = 100


class NumberedCalls:
    def __init__(self, spawn, program=None):
        self.process = spawn(program or workload("numbered_calls.c"))
        assert self.process.stdout.readline() == "ready\n"
        self.pid = self.process.pid
        self.options = {"pid": [self.pid], "event": [EVENT]}

    def section(self, name, *lines):
        return "\n".join([f"[session {name}]", f"pid = {self.pid}", f"event = {EVENT}", *lines, ""])

    def call(self):
        """Makes BATCH calls."""
        self.process.stdin.write("\n")
        assert self.process.stdout.readline() == "done\n"

    def fill_file(self, daemon, name):
        self.call()
        return daemon.call("Rotate", name=name)["file"]

    def end(self):
        self.process.kill()
        self.process.wait()


def numbers_in(daemon, files):
    """The calls that stock perf finds, reading each file alone."""
    return [int(re.search(r"offset: (0x[0-9a-f]+)", line)[1], 16)
            for file in files for line in daemon.perf_script(file, "-F", "trace")]


def configured_daemon(make_daemon, folder, text, **options):
    """A daemon with this configuration. Its `config` is the file's path."""
    path = folder / "tracerd.conf"
    path.write_text(text)
    daemon = make_daemon(arguments=["--config", path], **options)
    daemon.config = path
    return daemon


def names_on_disk(daemon, name):
    return sorted(path.name for path in (daemon.data / "sessions" / name).glob("*.perf.data"))
