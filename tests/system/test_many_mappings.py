"""A process with very many mappings, and its forks."""

from collections import Counter

import pytest

from harness.programs import workload
from harness.stacks import samples
from harness.targets import ask, ready

MAPPINGS, FORKS = 5000, 4


@pytest.mark.parametrize("mode", ["stream", "ring"])
def test_each_file_names_the_forks_without_repeating_their_mappings(daemon, spawn, mode):
    target = ready(spawn(workload("many_mappings.c")))
    ask(target, f"map {MAPPINGS}")
    daemon.start("s", pid=[target.pid], event=["cpu-clock:u"], frequency=1000, mode=mode)
    for commands in ([f"fork {FORKS}", "run 50"], ["run 50"]):
        ask(target, *commands)
        daemon.call("Rotate" if mode == "stream" else "Snapshot", name="s")

    for file in daemon.files("s")[:2]:
        ours = samples(file["path"])
        named = Counter(sample["pid"] for sample in ours
                        if [frame["symbol"] for frame in sample["stack"]][:1] == ["work_in_child"])
        by_perf = Counter(int(line.split()[0])
                          for line in daemon.perf_script(file, "-G", "-F", "pid,ip,sym")
                          if line.endswith(" work_in_child"))
        assert named == by_perf and len(named) == FORKS and named.total() > 0.8 * len(ours)
        assert not any("[unknown]" in line for line in daemon.perf_script(file, "-F", "ip,dso"))
        records = daemon.perf_script(file, "--show-mmap-events", "-G", "-F", "pid")
        assert mode == "ring" or sum("MMAP2" in line for line in records) < 100
