"""Programs for the arm64 guest, and recordings of them that this machine's tracectl reads."""

import contextlib
import itertools

from guest.rig.arm64 import SYSROOT

from .programs import arm64_workload, wait_until
from .targets import ready, tell

NO_FRAME_POINTERS = ("-fomit-frame-pointer",)
SIGNED = ("-mbranch-protection=standard",)
POLL_PAUSE = 0.3  # seconds
AN_HOUR = 3_600_000  # milliseconds
MUSL = SYSROOT / "usr/lib/aarch64-linux-musl"


def musl_workload(source, *flags):
    """Neither it nor its C library has any call frame information."""
    return arm64_workload(
        source, "-fno-asynchronous-unwind-tables", "-fno-unwind-tables", *NO_FRAME_POINTERS, *flags,
        "-static", "-nostdlib", "-isystem", SYSROOT / "usr/include/aarch64-linux-musl",
        *(MUSL / name for name in ("crt1.o", "crti.o", "libc.a")), "-lgcc", MUSL / "libc.a",
        MUSL / "crtn.o", "-Wl,--strip-debug,--build-id")


def record(machine, *command, options):
    """The words by which tracectl reads the recording here, and what the command has printed."""
    output = machine.tracectl("record", *options, "--", *command).stdout
    machine.fetch()
    return (machine.scratch / "perf.data", "--binaries", machine.scratch / ".debug"), output


def session(daemon, name="s"):
    """The same words for a session that has stopped."""
    return (*(file["path"] for file in daemon.files(name)), "--binaries", daemon.binaries)


@contextlib.contextmanager
def hidden_kernel_symbols(machine):
    """perf reads them several times as it starts, which takes a minute under emulation."""
    machine.write("/proc/sys/kernel/kptr_restrict", 2)
    try:
        yield
    finally:
        machine.write("/proc/sys/kernel/kptr_restrict", 0)


class Sampler:
    """The guest's clock runs on while the host is busy, so work is measured in samples."""

    def __init__(self, machine):
        self.machine, self.daemon = machine, machine.daemon()
        self.names = (f"s{number}" for number in itertools.count())

    def take(self, name, count):
        """Waits for that many more samples. Gives the share of them that were cut."""
        def enough():
            now = self.daemon.status(name)
            return now["samples"] >= before["samples"] + count and now

        before = self.daemon.status(name)
        after = wait_until(enough, "samples", pause=POLL_PAUSE)
        return (after["truncated"] - before["truncated"]) / (after["samples"] - before["samples"])

    def sample(self, *command, count=60, waits_for_line=False, **options):
        """Records a command that runs on, once it and the stack reader are under way."""
        name, target = next(self.names), self.machine.spawn(*command)
        try:
            if waits_for_line:
                tell(ready(target))
            self.daemon.start(name, **{"pid": [target.pid], "event": ["cpu-clock:u"],
                                       "frequency": 199, "runtimes": "none", **options})
            wait_until(lambda: self.take(name, 30) < 0.1, "whole stacks")
            self.daemon.call("Rotate", name=name)
            self.take(name, count)
            self.daemon.stop(name)
        finally:
            self.machine.end(target)
        return session(self.daemon, name)[1:]
