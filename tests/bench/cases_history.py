"""A session with a year of five-minute files."""

import os
import subprocess
import time

from harness.history import make_history, stand_in_for_ssh
from harness.programs import TRACECTL
from harness.resources import peak_memory

from .bench import Bench
from .case import AtMost, Figure, Sides, case
from .usage import family_cpu, measure


@case(Figure("The daemon's peak memory with 100,000 files, all listed", "MB", AtMost(100)),
      Figure("The slowest `List` meanwhile", "ms", AtMost(20)),
      Figure("`report --since -1h` of that session", "ms", AtMost(200)),
      Figure("The same with `-H`, without ssh's own time", "ms", AtMost(300)))
def long(bench: Bench) -> Sides:
    daemon = bench.daemon()
    make_history(daemon, bench.spawn, "year", bench.scaled(100_000), binaries=20)
    daemon.launch()
    bridge = stand_in_for_ssh(bench.folder, TRACECTL, "--socket", daemon.socket, "bridge")

    def slowest_list() -> float:
        lister = bench.spawn("socat", "-t", "60", "-", f"UNIX-CONNECT:{daemon.socket}",
                             stdout=subprocess.DEVNULL)
        assert lister.stdin
        lister.stdin.write('{"method":"Files","parameters":{"name":"year"}}\n')
        lister.stdin.close()
        times: list[float] = []
        while not times or lister.poll() is None:
            began = time.perf_counter()
            daemon.call("List")
            times.append(time.perf_counter() - began)
            time.sleep(0.01)
        assert lister.wait() == 0
        return max(times)

    def report(*words: object) -> float:
        return measure(TRACECTL, *words, "report", "year", "--since", "-1h",
                       env={**os.environ, "TRACERD_SSH": str(bridge)}).wall

    def ours() -> list[float]:
        times = [slowest_list(), report("--socket", daemon.socket), report("-H", "far")]
        return [peak_memory(daemon) / 2**20, *(1000 * seconds for seconds in times)]

    return Sides(ours)


@case(Figure("The daemon's start with 100,000 files that it has never seen", "s"),
      Figure("Its next start", "s", AtMost(2)),
      Figure("The same", "CPU s", AtMost(1)))
def start(bench: Bench) -> Sides:
    daemon = bench.daemon()
    make_history(daemon, bench.spawn, "year", bench.scaled(100_000), binaries=20)

    def launch() -> tuple[float, float]:
        began = time.perf_counter()
        daemon.launch()
        figures = time.perf_counter() - began, family_cpu(daemon.process.pid)
        daemon.terminate()
        return figures

    def ours() -> list[float]:
        (daemon.data / "state/year.files").unlink(missing_ok=True)
        return [launch()[0], *launch()]

    return Sides(ours)
