"""How many deep stacks a session can take in a second."""

import signal
import time
from pathlib import Path

from harness.replay import capture, replayed, start_compiler

from .bench import Bench
from .case import AtLeast, Figure, Sides, case


@case(Figure("Replaying clang++'s stacks on one thread", "samples a second"),
      Figure("The same, two threads against one", "times as fast", AtLeast(1.7)))
def replay(bench: Bench) -> Sides:
    compiler = start_compiler(bench.spawn, bench.folder)
    recording = capture(bench.daemon(), "raw", [compiler], bench.scaled(20_000))

    def rate(threads: int) -> float:
        with replayed(recording, threads, 4) as (_, samples, seconds):
            return float(samples / seconds)

    def ours() -> list[float]:
        one = rate(1)
        return [one, rate(2) / one]

    return Sides(ours)


def thread_time(pid: int, name: str) -> float:
    """CPU seconds of the threads that have this name."""
    return sum(int((thread / "schedstat").read_text().split()[0])
               for thread in Path(f"/proc/{pid}/task").iterdir()
               if (thread / "comm").read_text().strip() == name) / 1e9


@case(Figure("Recording clang++ at 10 kHz: the collector's time", "µs a sample"),
      Figure("The same: the sink's time", "µs a sample"))
def stages(bench: Bench) -> Sides:
    daemon = bench.daemon()

    def spent() -> list[float]:
        return [daemon.status("s")["samples"],
                *(thread_time(daemon.process.pid, name) for name in ("collector", "sink"))]

    def ours() -> list[float]:
        compiler = start_compiler(bench.spawn, bench.folder)
        daemon.start("s", pid=[compiler.pid], frequency=10_000)
        time.sleep(bench.scaled(2))
        before = spent()
        time.sleep(bench.scaled(3))
        samples, *times = (after - earlier for after, earlier in zip(spent(), before))
        compiler.send_signal(signal.SIGKILL)
        daemon.stop("s")
        daemon.call("Remove", name="s")
        return [1e6 * each / samples for each in times]

    return Sides(ours)
