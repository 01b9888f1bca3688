"""What survives a restart of the daemon, and a crash."""

import json
import os
import random
import signal
import struct
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness.numbered import (BATCH, EVENT, NumberedCalls, configured_daemon, names_on_disk,
                              numbers_in)
from harness.programs import wait_until, workload
from harness.targets import GETPPID, tally, tell

DAEMONS, KILLS_EACH = 10, 10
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


def test_a_resumed_session_follows_the_children_that_it_followed_before(daemon, spawn):
    parent = spawn("/usr/bin/python3", "-uS", "-c", """if True:
        import os, signal, sys
        def bear(generations):
            if generations and os.fork() == 0:
                print(os.getpid())
                bear(generations - 1)
                while signal.sigwait([signal.SIGUSR1]):
                    os.getppid()
                    print("done")
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
        for line in sys.stdin:
            bear(int(line))""")

    def born(generations):
        tell(parent, generations)
        return [int(parent.stdout.readline()) for _ in range(generations)]

    earlier = born(1)
    time.sleep(0.02)  # the kernel dates a birth to the tick
    daemon.start("a", pid=[parent.pid], event=[GETPPID])
    later = born(2)
    daemon.terminate()
    later += born(1)
    daemon.launch()
    for pid in earlier + later:
        os.kill(pid, signal.SIGUSR1)
        assert parent.stdout.readline() == "done\n"
    assert daemon.stop("a")["options"]["pid"] == [parent.pid]
    assert tally(daemon, "a", "pid") == {str(pid): 1 for pid in later}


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
    assert daemon.stop("newer")["reason"] == "state-lost"
    daemon.start("missing", **target.options)
    assert target.fill_file(daemon, "missing")["sequence"] == 10
    daemon.terminate()
    assert (daemon.data / "state/newer.json").read_text() == newer


def test_a_power_cut_leaves_no_closed_file_with_a_hole(daemon, spawn):
    target = NumberedCalls(spawn)
    daemon.start("a", compress=0, **target.options)
    whole, holed, foreign = (Path(target.fill_file(daemon, "a")["path"]) for _ in range(3))
    daemon.terminate()
    before = whole.read_bytes()
    # All three were finished, but not yet synced and renamed. Some blocks never arrived.
    with open(holed, "r+b") as file:
        offset, size = struct.unpack_from("40xQQ", file.read(56))
        file.seek((offset + size) // 512 * 512 - 4096)
        file.write(bytes(2048))
    foreign.write_bytes(b"left on the disk by another file" * 100)
    for path in (whole, holed, foreign):
        path.rename(f"{path}.open")
    daemon.launch()

    files = daemon.files("a")[:2]
    assert [file["reason"] for file in files] == ["request", "recovered"]
    assert whole.read_bytes() == before
    count = BATCH + files[1]["samples"]
    assert BATCH < count < 2 * BATCH and len(numbers_in(daemon, files)) == count
    assert foreign.name in " ".join(daemon.status("a")["warnings"])
    assert Path(f"{foreign}.open").exists()


def kill_again_and_again(daemon, times, spawn, seed):
    """Gives the session's last status, and the calls that its files must hold."""
    chance = random.Random(seed)
    with open(times, "w") as log:
        target = spawn(workload("numbered_calls.c"), "steadily", stdout=log)
    daemon.start("a", pid=[target.pid], event=[EVENT], keep_size=0, compress=seed % 3,
                 rotate_every=seed % 2 * 0.7, stacks="dwarf" if seed % 4 < 2 else "none")
    promised = []
    for kill in range(KILLS_EACH):
        assert daemon.status("a")["state"] == "running"
        began = time.monotonic_ns()
        time.sleep(chance.uniform(0, 0.3) if (kill + seed) % 3 else chance.uniform(1.1, 2))
        promised.append((began, time.monotonic_ns() - SECOND))
        daemon.kill()
        # Another kill lands in the start-up, or in the repair.
        with subprocess.Popen(daemon.command, stderr=subprocess.DEVNULL) as starting:
            time.sleep(chance.uniform(0, 0.03))
            starting.kill()
        daemon.launch()
    status = daemon.stop("a")
    target.kill()
    calls = [tuple(map(int, line.split())) for line in times.read_text().split("\n")[:-1]]
    return status, {number for number, (before, after) in enumerate(calls)
                    if any(start < before and after < end for start, end in promised)}


@pytest.mark.no_sanitizer
def test_a_hundred_kills_lose_no_sample_older_than_a_second(make_daemon, folder, spawn):
    daemons = [make_daemon() for _ in range(DAEMONS)]
    with ThreadPoolExecutor(DAEMONS) as pool:
        results = list(pool.map(
            lambda seed: kill_again_and_again(daemons[seed], folder / f"times{seed}", spawn, seed),
            range(DAEMONS)))
    for daemon, (status, owed) in zip(daemons, results):
        files = daemon.files("a")
        assert sorted(os.listdir(daemon.data / "sessions/a")) == [file["name"] for file in files]
        found = numbers_in(daemon, files)
        assert found == sorted(set(found))
        assert owed and not owed - set(found)
        assert status["samples"] == len(found) == sum(file["samples"] for file in files)
