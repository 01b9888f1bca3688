"""Under endless churn, memory, descriptors, threads and disk use stay flat."""

import contextlib
import os
import statistics
import time

import pytest

from harness.programs import run, workload
from harness.resources import holdings
from harness.targets import GETPPID, ask, ready

SECONDS = float(os.environ.get("TRACERD_SOAK_SECONDS", 0))
LEAST_ROUNDS = 90
# What the churn itself makes them swing by.
SWING = {"memory": 8 << 20, "descriptors": 25, "threads": 2, "disk": 2 << 20}
SHELL = 'echo ready; while read -r program; do ' \
        'printf "20000\\n" | "$program" 3 >/dev/null; /bin/true | cat; echo done; done'


def disk_use(folder):
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with contextlib.suppress(FileNotFoundError):
                total += os.lstat(os.path.join(parent, name)).st_blocks * 512
    return total


class Programs:
    """One program under ever new paths and build ids."""

    def __init__(self, folder):
        self.folder = folder
        self.mark = b"soak-build-id-mark-0"
        self.image = workload("caller.c", f"-Wl,--build-id=0x{self.mark.hex()}").read_bytes()

    @contextlib.contextmanager
    def new(self, number):
        path = self.folder / f"program{number}"
        path.write_bytes(self.image.replace(self.mark, b"%020d" % number))
        path.chmod(0o755)
        yield path
        path.unlink()


@pytest.mark.no_sanitizer
def test_resources_stay_flat(daemon, spawn, folder):
    shell, programs = ready(spawn("sh", "-c", SHELL)), Programs(folder)
    daemon.start("stream", pid=[shell.pid], frequency=999, rotate_every=0.2, keep_files=4)
    daemon.start("threads", pid=[shell.pid], per_thread=True, rotate_size=4096, keep_files=4)
    daemon.start("ring", pid=[shell.pid], mode="ring", ring_size=1 << 20, keep_files=2,
                 event=["cpu-clock", GETPPID])
    readings, began = [], time.monotonic()

    while len(readings) < LEAST_ROUNDS or time.monotonic() - began < SECONDS:
        visitor = len(readings) % 3 == 0
        if visitor:
            daemon.start("visitor", pid=[shell.pid], frequency=2000)
        with programs.new(len(readings)) as program:
            ask(shell, program)
        if visitor:
            daemon.call("Snapshot", name="ring")
            daemon.stop("visitor")
            daemon.call("Remove", name="visitor")
        readings.append({**holdings(daemon), "disk": disk_use(daemon.data)})

    third = len(readings) // 3
    middle, last = ({kind: statistics.median(reading[kind] for reading in part) for kind in SWING}
                    for part in (readings[third:2 * third], readings[2 * third:]))
    print(f"\n{len(readings)} rounds\nmiddle third: {middle}\nlast third:   {last}")
    assert {kind for kind in SWING if last[kind] > middle[kind] + SWING[kind]} == set()
    for name in ("stream", "threads", "ring"):
        assert daemon.stop(name)["samples"] > 0
        for file in daemon.files(name):
            run("perf", "report", "--stats", "-i", file["path"])
