"""Waits of a whole machine, on a kernel whose switches end at a kprobe and not at a tracepoint."""

import pytest

from harness.programs import tracectl_json, workload
from harness.waits import timed

pytestmark = pytest.mark.guest


def test_waits_of_the_whole_machine_are_timed_with_bpf(machine):
    daemon, target = machine.daemon(), machine.spawn(workload("known_waits.c"))
    target.stdout.readline()
    session = daemon.start("s", all=True, waits=True)
    own = timed(target, "lock 2000") | timed(target, "hang 1000")
    daemon.stop("s")
    report = tracectl_json("report", *(file["path"] for file in daemon.files("s")),
                           "--pid", target.pid, "--measure", "wall")
    found = {row["name"]: row["total_value"] for row in report["rows"]}

    assert not [text for text in session["warnings"] if "BPF" in text]
    assert {name: found[name] for name in own} == pytest.approx(own, rel=0.05)
    assert found["sleep_for_ever"] >= sum(own.values())
