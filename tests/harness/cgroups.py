"""Cgroups of a test's own, below a slice in the machine's cgroup v2 hierarchy."""

import os
import uuid
from pathlib import Path

import pytest

from .programs import run, wait_until


class Cgroups:
    """A context manager. Names are relative to the slice, in which tracerd looks for units."""

    def __init__(self):
        mounts = run("findmnt", "-nt", "cgroup2", "-o", "TARGET", status=None).stdout.split()
        if not mounts or not os.access(mounts[0], os.W_OK):
            pytest.skip("It needs a cgroup v2 hierarchy to write to: mount one, and run as root")
        self.tag = uuid.uuid4().hex[:8]
        self.slice = f"test_{self.tag}.slice"
        self.directory = Path(mounts[0]) / self.slice
        self.directory.mkdir()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.remove("")

    def path(self, name):
        """As /proc/PID/cgroup shows it."""
        return f"/{self.slice}/{name}".rstrip("/")

    def make(self, *names):
        for name in names:
            (self.directory / name).mkdir(parents=True)

    def move(self, process, name):
        (self.directory / name / "cgroup.procs").write_text(str(process.pid))
        return process

    def inside(self, name, *command):
        """A command line that runs the command in the cgroup."""
        return ("sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', self.directory / name,
                *command)

    def remove(self, name):
        """With its descendants, and the processes in them."""
        top = self.directory / name
        if not top.exists():
            return
        (top / "cgroup.kill").write_text("1")
        wait_until(lambda: "populated 0" in (top / "cgroup.events").read_text(), "an empty cgroup")
        for directory, _, _ in os.walk(top, topdown=False):
            os.rmdir(directory)
