"""What top costs while it stays open."""

import time

from harness.programs import TRACECTL, workload
from harness.tmux import Terminal

from .bench import Bench
from .case import AtMost, Figure, Sides, case
from .usage import family_cpu

BUSY = "import json\nwhile True: json.loads(json.dumps([{'a': i} for i in range(999)], indent=1))"


@case(Figure("`top` of two busy processes, with its own daemon", "% of a core", AtMost(2)),
      Figure("`top` of a session, with five minutes' samples in view", "% of a core", AtMost(2)))
def cost(bench: Bench) -> Sides:
    pids = [bench.spawn("/usr/bin/python3", "-c", BUSY).pid,
            bench.spawn(workload("known_chain.c"), 10**9).pid]
    daemon = bench.daemon()
    terminal = bench.enter_context(Terminal(bench.folder))

    def watch(*words: object) -> float:
        terminal.start(TRACECTL, *words)
        terminal.wait_for("inner")
        time.sleep(bench.scaled(4))
        before, began = family_cpu(terminal.program()), time.monotonic()
        time.sleep(bench.scaled(8))
        spent = (family_cpu(terminal.program()) - before) / (time.monotonic() - began)
        terminal.press("q")
        terminal.wait_for("status=0")
        terminal.type("clear\n")
        return 100 * spent

    def ours() -> list[float]:
        own = watch("top", "--pid", ",".join(map(str, pids)))
        # A burst has the samples of five minutes, and all of them are in the window.
        daemon.start("burst", pid=pids, frequency=10_000)
        daemon.wait_for("burst", lambda status: status["samples"] >= bench.scaled(2 * 99 * 300))
        daemon.call("Pause", name="burst")
        read = watch("--socket", daemon.socket, "top", "burst", "--window", "1m")
        daemon.stop("burst")
        daemon.call("Remove", name="burst")
        return [own, read]

    return Sides(ours)
