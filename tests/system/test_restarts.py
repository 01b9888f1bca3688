"""What survives a restart of the daemon, and a crash."""

import json
import os
import random
import subprocess
import time

import pytest

from harness.numbered import (BATCH, EVENT, NumberedCalls, configured_daemon, names_on_disk,
                              numbers_in)
from harness.programs import wait_until, workload

KILLS = int(os.environ.get("TRACERD_KILLS", 3))
SECOND = 10**9


def edit_state(daemon, name, change):
    path = daemon.data / "state" / f"{name}.json"
    state = json.loads(path.read_text())
    change(state)
    path.write_text(json.dumps(state))


def test_sessions_come_back_as_they_were_and_report_the_gap(daemon, spawn):
    target = NumberedCalls(spawn)
    running = daemon.start("running", **target.options)
    daemon.start("paused", **target.options)
    daemon.start("stopped", **target.options)
    first = target.fill_file(daemon, "running")
    daemon.call("Pause", name="paused")
    stopped, stopped_files = daemon.stop("stopped"), daemon.files("stopped")
    target.call()
    daemon.terminate()
    target.call()
    daemon.launch()

    assert (daemon.status("stopped"), daemon.files("stopped")) == (stopped, stopped_files)
    assert daemon.status("paused")["state"] == "paused"
    assert daemon.status("running")["state"] == "running"
    target.call()
    assert daemon.stop("paused")["samples"] == BATCH
    after, files = daemon.stop("running"), daemon.files("running")
    assert (after["started"], after["options"]) == (running["started"], running["options"])
    assert (after["samples"], after["gaps"]) == (3 * BATCH, 1)
    assert files[0] == first
    assert [file["reason"] for file in files] == ["request", "shutdown", "stop"]
    assert numbers_in(daemon, files) == [*range(2 * BATCH), *range(3 * BATCH, 4 * BATCH)]


def test_the_counters_cover_pruned_and_repaired_files_after_a_crash(daemon, spawn):
    target = NumberedCalls(spawn)
    daemon.start("a", keep_files=1, **target.options)
    for _ in range(3):
        target.fill_file(daemon, "a")
    target.call()
    time.sleep(1)  # the promise is for samples older than this
    wait_until(lambda: daemon.call("Files", name="a")["open"]["samples"] == BATCH, "the samples")
    daemon.kill()
    daemon.launch()
    status, files = daemon.status("a"), daemon.files("a")
    assert (status["state"], status["samples"]) == ("running", 4 * BATCH)
    assert [(file["sequence"], file["reason"]) for file in files] == [(4, "recovered")]
    assert numbers_in(daemon, files) == list(range(3 * BATCH, 4 * BATCH))


def test_a_session_never_resumes_onto_another_process(make_daemon, folder, spawn):
    target, other = NumberedCalls(spawn), NumberedCalls(spawn)
    daemon = configured_daemon(make_daemon, folder, target.section("configured"))
    for name in ("recycled", "rebooted"):
        daemon.start(name, **target.options)
    daemon.start("dead", **other.options)
    daemon.start("half", pid=[target.pid, other.pid], event=[EVENT])
    daemon.terminate()
    other.end()
    for name in ("recycled", "configured"):
        edit_state(daemon, name, lambda state: state["births"]["tasks"][0].update(start_ticks=1))
    edit_state(daemon, "rebooted", lambda state: state["births"].update(boot_id="another"))
    daemon.launch()
    target.call()
    for name in ("recycled", "configured", "rebooted", "dead"):
        status = daemon.status(name)
        assert (status["state"], status["reason"], status["samples"]) == (
            "stopped", "target-exited", 0)
    half = daemon.stop("half")
    assert half["samples"] == BATCH and "Some targets ended" in " ".join(half["warnings"])


def test_a_state_that_cannot_be_used_costs_no_file(daemon, spawn):
    target = NumberedCalls(spawn)
    for name in ("newer", "garbled", "missing"):
        daemon.start(name, **target.options)
        target.fill_file(daemon, name)
    daemon.terminate()
    edit_state(daemon, "newer", lambda state: state.update(version=99))
    newer = (daemon.data / "state/newer.json").read_text()
    (daemon.data / "state/garbled.json").write_text('{"version":')
    (daemon.data / "state/missing.json").unlink()
    damaged = daemon.data / "sessions/missing/00000009-20260101T000000Z.perf.data"
    damaged.write_text("rubbish")
    daemon.launch()

    assert "version 99" in daemon.status("newer")["message"]
    for name in ("newer", "garbled", "missing"):
        status = daemon.status(name)
        assert (status["state"], status["reason"]) == ("failed", "state-lost")
        assert [file["name"] for file in daemon.files(name)] == names_on_disk(daemon, name)
        assert len(numbers_in(daemon, daemon.files(name)[:1])) == BATCH
    assert damaged.name in " ".join(daemon.status("missing")["warnings"])
    daemon.start("missing", **target.options)
    assert target.fill_file(daemon, "missing")["sequence"] == 10
    daemon.terminate()
    assert (daemon.data / "state/newer.json").read_text() == newer


@pytest.mark.no_sanitizer
def test_kills_at_random_moments_lose_no_sample_older_than_a_second(daemon, folder, spawn):
    chance = random.Random(8)
    with open(folder / "times", "w") as log:
        target = spawn(workload("numbered_calls.c"), "steadily", stdout=log)
    options = {"pid": [target.pid], "event": [EVENT], "keep_size": 0}
    daemon.start("whole", **options)
    daemon.start("rotating", rotate_every=0.4, **options)
    promised = []
    for kill in range(KILLS):
        assert {session["state"] for session in daemon.call("List")["sessions"]} == {"running"}
        began = time.monotonic_ns()
        time.sleep(chance.uniform(0, 0.5) if kill % 3 else chance.uniform(1.2, 2.2))
        promised.append((began, time.monotonic_ns() - SECOND))
        daemon.kill()
        # A second kill lands in the start-up, or in the repair.
        with subprocess.Popen(daemon.command, stderr=subprocess.DEVNULL) as starting:
            time.sleep(chance.uniform(0, 0.03))
            starting.kill()
        daemon.launch()

    statuses = {name: daemon.stop(name) for name in ("whole", "rotating")}
    lines = (folder / "times").read_text().split("\n")[:-1]
    calls = [tuple(map(int, line.split())) for line in lines]
    owed = {number for number, (before, after) in enumerate(calls)
            if any(start < before and after < end for start, end in promised)}
    assert owed
    for name, status in statuses.items():
        files = daemon.files(name)
        assert sorted(os.listdir(daemon.data / "sessions" / name)) == [f["name"] for f in files]
        found = numbers_in(daemon, files)
        assert found == sorted(set(found))
        assert not owed - set(found)
        assert status["samples"] == len(found) == sum(file["samples"] for file in files)
