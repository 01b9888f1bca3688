"""What naming a runtime's frames costs. The target reads a count of work, and prints its time."""

import itertools
import statistics
import subprocess
import time
from collections.abc import Callable

from harness.targets import tell

from .bench import Bench
from .usage import family_cpu, family_memory

MB = 1 << 20
names = (f"runtime{number}" for number in itertools.count())


def timed_work(target: "subprocess.Popen[str]", count: int) -> int:
    tell(target, count)
    assert target.stdout
    return int(target.stdout.readline())


def slowdown(target: "subprocess.Popen[str]", count: int, pairs: int,
             switch: Callable[[bool], object]) -> float:
    """Per cent. Short runs with and without recording take turns, so that drift cancels."""
    def run(recorded: bool) -> int:
        switch(recorded)
        return timed_work(target, count)

    return 100 * (statistics.median(run(True) / run(False) for _ in range(pairs)) - 1)


def busy_share(target: "subprocess.Popen[str]", count: int, recorder: int, seconds: float) -> float:
    """The recorder's CPU time as per cent of the target's, once both have warmed up."""
    def keep_busy(duration: float) -> None:
        end = time.monotonic() + duration
        while time.monotonic() < end:
            timed_work(target, count)

    keep_busy(1.5)
    recorder_before, target_before = family_cpu(recorder), family_cpu(target.pid)
    keep_busy(seconds)
    return 100 * (family_cpu(recorder) - recorder_before) / (family_cpu(target.pid) - target_before)


def our_slowdown(bench: Bench, target: "subprocess.Popen[str]", count: int) -> float:
    daemon, name = bench.daemon(), next(names)
    daemon.start(name, pid=[target.pid])
    daemon.call("Rotate", name=name)
    percent = slowdown(target, count, bench.scaled(100),
                       lambda on: daemon.call("Resume" if on else "Pause", name=name))
    daemon.terminate()
    return percent


def our_cpu_and_memory(bench: Bench, target: "subprocess.Popen[str]",
                       count: int) -> tuple[float, float]:
    """The daemon's share of a core, and the megabytes that it has more than with native stacks."""
    def record(runtimes: str, seconds: float) -> tuple[float, int]:
        daemon, first = bench.daemon(), next(names)
        # The first sample in the kernel has its symbols stored, once for each boot.
        daemon.start(first, pid=[target.pid], runtimes="none", frequency=20_000)
        for _ in range(10):
            timed_work(target, count)
        daemon.call("Stop", name=first)
        daemon.start(next(names), pid=[target.pid], runtimes=runtimes)
        cpu = busy_share(target, count, daemon.process.pid, seconds)
        memory = family_memory(daemon.process.pid)[0]
        daemon.terminate()
        return cpu, memory

    cpu, memory = record("auto", bench.scaled(4))
    return cpu, (memory - record("none", 0.2)[1]) / MB
