"""A closed file's totals give what its samples give, and `history` reads nothing else."""

import os
import struct
import time
from pathlib import Path

import pytest
from harness.history import Template, without_records
from harness.programs import tracectl_json, wait_until, workload
from harness.targets import tell
from harness.waits import answer, known_waits

QUERIES = [
    ["history", "--step", "1m"],
    ["history", "--step", "1m", "--by", "state", "--measure", "wall"],
    ["history", "--step", "1h", "--by", "unit", "--where", "tier=gold", "--measure", "samples"],
    ["history", "--step", "1m", "--by", "cgroup", "--measure", "blocked", "--comm", "known_waits"],
    ["history", "--step", "1m", "--by", "comm", "-e", "page-faults"],
    ["history", "--step", "1m", "--by", "host", "--where", "comm=nobody"],
]


@pytest.mark.no_sanitizer
def test_totals_give_what_the_samples_of_a_session_give(make_daemon, spawn, cgroups, folder):
    (folder / "step").write_bytes(bytes(8))
    daemon = make_daemon(env={**os.environ, "CLOCK_STEP": str(folder / "step"),
                              "LD_PRELOAD": str(workload("stepped_clock.c", "-shared", "-fPIC"))})
    cgroups.make("one.service", "two.service")
    target = cgroups.move(known_waits(spawn), "one.service")
    with open(folder / "step", "r+b") as step:
        began = int(time.time())
        step.write(struct.pack("<q", 58 - began % 60))
    daemon.start("s", pid=[target.pid], waits=True, event=["cpu-clock", "page-faults"],
                 frequency=999, label=["tier=gold"])
    for unit in ("two.service", "one.service"):
        tell(target, "compete 50")
        answer(target)
        daemon.call("Rotate", name="s")
        cgroups.move(target, unit)
    wait_until(lambda: time.time() > began + 2.1, "the next minute")
    daemon.stop("s")

    paths = [Path(file["path"]) for file in daemon.files("s")]
    expected = [tracectl_json(*words, *paths, "--no-cache") for words in QUERIES]
    assert {"running", "sleeping"} <= {name for point in expected[1]["points"]
                                       for name in point["by"]}
    for path in paths:
        path.write_bytes(without_records(path))
    for words, by_samples in zip(QUERIES, expected):
        assert tracectl_json(*words, *paths) == by_samples, words
    assert tracectl_json(*QUERIES[0], *paths, "--no-cache")["samples"] == 0


@pytest.fixture
def recorded(daemon, spawn):
    daemon.start("s", pid=[spawn(workload("service.c")).pid], frequency=999, max_samples=100)
    daemon.wait_ended("s")
    return Path(daemon.files("s")[0]["path"])


def test_samples_are_read_where_the_totals_cant_tell(recorded, folder):
    def same(*words):
        reply = tracectl_json("history", *words)
        assert reply == tracectl_json("history", *words, "--no-cache") and reply["samples"]
        return reply

    whole = same(recorded, "--step", "1m")
    for words in (["--step", "10ms"], ["--step", "1m", "--by", "tid"],
                  ["--step", "1m", "--by", "cpu"], ["--step", "1m", "--focus", "."]):
        same(recorded, *words)
    middle = tracectl_json("history", recorded, "--step", "1ms")["points"]
    middle = [point["time"] for point in middle if point["value"]][20]
    assert same(f"{recorded}@{middle}..", "--step", "1m")["samples"] < whole["samples"]

    template = Template(recorded)
    offset, size = struct.unpack_from("<2Q", template.data, template.slot + 16)
    template.data[offset + size - 8] ^= 1  # in the last row's sum
    recorded.write_bytes(template.data)
    assert same(recorded, "--step", "1m") == whole


def test_a_clock_that_is_set_later_moves_the_totals_or_sets_them_aside(recorded, folder):
    template = Template(recorded)
    last = template.notes["clocks"][-1]
    for step in (3600, 30):
        (folder / str(step)).mkdir()
        template.write(folder / str(step))
        after = {name: value + 10**9 for name, value in last.items()}
        after["wall"] += step * 10**9
        template.write(folder / str(step), sequence=2, start=last["wall"], end=after["wall"],
                       clocks=[last, after])
        words = ["history", folder / str(step), "--step", "1m"]
        assert tracectl_json(*words) == tracectl_json(*words, "--no-cache")
