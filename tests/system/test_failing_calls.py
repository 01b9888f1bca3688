"""Each system call of a session's life fails in turn. Nothing is lost silently, and none leaks."""

import errno
import itertools
import mmap
import os
import struct

import pytest

from harness.programs import run, tracectl_json, wait_until, workload
from harness.resources import holdings
from harness.targets import ask, ready, tally

CALLS = 4


def live_once(daemon, target, event):
    """Returns what was said of failures."""
    said = []

    def request(method, **parameters):
        reply = daemon.request(method, name="s", **parameters)
        if "error" in reply:
            said.append(reply["parameters"]["message"])
        return "error" not in reply

    if request("Start", pid=[target.pid], event=[event], stacks="dwarf", buffer_size=1 << 20):
        ask(target, *[0] * (CALLS // 2))
        request("Rotate")
        ask(target, *[0] * (CALLS // 2))
        request("Stop")
    return said


def check_accounts(daemon, call):
    """Every sample is in a file or counted as lost."""
    session = daemon.status("s")
    on_disk = tally(daemon, "s", "tid").total()
    assert on_disk == sum(file["samples"] for file in daemon.files("s"))
    unfinished = sum(tracectl_json("report", path)["samples"]
                     for path in daemon.data.glob("sessions/s/*.open") if path.stat().st_size)
    assert not unfinished or session["message"] or session["warnings"]
    assert on_disk + unfinished + session["lost"] == session["samples"]
    # Samples that have been written are never lost. Without a file, all are until the next one.
    assert not session["lost"] or call in ("open", "write")
    assert session["samples"] == CALLS or session["gaps"] == 1


@pytest.mark.once_is_enough
@pytest.mark.no_thread_sanitizer
@pytest.mark.parametrize("call, number", [
    ("open", errno.ENFILE), ("write", errno.ENOSPC), ("fsync", errno.EIO), ("rename", errno.EIO),
    ("mmap", errno.EAGAIN), ("perf_event_open", errno.ENFILE),
])
def test_each_failure_is_explained_and_leaks_nothing(make_daemon, folder, spawn, call, number):
    (folder / "order").write_bytes(bytes(64))
    with open(folder / "order", "r+b") as file:
        order = mmap.mmap(file.fileno(), 0)
    daemon = make_daemon(env={
        **os.environ, "FAILING_CALLS": str(folder / "order"),
        "LD_PRELOAD": str(workload("failing_calls.c", "-shared", "-fPIC")),
        "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"})
    target = ready(spawn(workload("caller.c", "-no-pie")))
    address = next(line.split()[0] for line in run("nm", target.args[0]).stdout.splitlines()
                   if line.endswith(" make_calls"))
    event = f"mem:0x{address}:x"
    assert live_once(daemon, target, event) == []
    check_accounts(daemon, call)  # which starts the last of the threads that stay
    daemon.call("Remove", name="s")
    before = holdings(daemon)

    for nth in itertools.count(1):
        struct.pack_into("ii32s", order, 0, nth, number, call.encode())
        logged = len(daemon.log.read_text())
        said = live_once(daemon, target, event)
        reached = struct.unpack_from("i", order)[0] <= 0
        struct.pack_into("i", order, 0, 0)
        assert not said or os.strerror(number) in said[0] + daemon.log.read_text()[logged:]
        if daemon.call("List")["sessions"]:
            daemon.stop("s")
            check_accounts(daemon, call)
            if daemon.status("s")["lost"]:
                assert os.strerror(number) in daemon.log.read_text()[logged:]
            daemon.call("Remove", name="s")
        if not reached:
            break

    assert nth > 1 and said == []
    wait_until(lambda: all(holdings(daemon)[kind] <= before[kind]
                           for kind in ("descriptors", "rings", "threads")), "all to be let go")
