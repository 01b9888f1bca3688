"""A disk that fills up, and one that does not answer."""

import errno
import fcntl
import os
import struct
import subprocess
from contextlib import suppress

import pytest

from harness.numbered import BATCH, NumberedCalls, configured_daemon, numbers_in
from harness.programs import run, wait_until, workload


@pytest.fixture
def small_disk(folder, make_daemon):
    """Gives a daemon whose data is on a small tmpfs, and the path of a file to fill it with."""
    data = folder / "place" / "data"
    data.mkdir(parents=True)
    run("mount", "-t", "tmpfs", "-o", "size=48m", "tmpfs", data)
    yield lambda text: (configured_daemon(make_daemon, folder, text, place=data.parent),
                        data / "filler")
    run("umount", "--lazy", data)


def fill(path, leave=0):
    status = os.statvfs(path.parent)
    with suppress(OSError), open(path, "ab") as file:
        file.write(bytes(status.f_bavail * status.f_frsize - leave))


def await_state(daemon, name, state):
    return daemon.wait_for(name, lambda status: status["state"] == state)


def test_sessions_pause_under_min_free_and_resume_with_room(small_disk, spawn):
    daemon, filler = small_disk("[daemon]\nmin-free = 4M\n")
    target = NumberedCalls(spawn)
    daemon.start("a", **target.options)
    target.call()
    fill(filler, leave=3 << 20)
    paused = await_state(daemon, "a", "paused")
    assert paused["reason"] == "disk" and "min-free" in paused["message"]
    assert wait_until(lambda: daemon.files("a"), "the file")[0]["reason"] == "disk"
    assert "min-free" in daemon.request("Rotate", name="a")["parameters"]["message"]
    assert daemon.call("Resume", name="a")["session"]["state"] == "paused"
    for name in ("late", "held"):
        assert daemon.start(name, **target.options)["reason"] == "disk"
    daemon.call("Pause", name="held")
    target.call()

    filler.unlink()
    for name in ("a", "late"):
        await_state(daemon, name, "running")
    daemon.wait_for("held", lambda status: status["reason"] == "request")
    target.call()
    assert daemon.stop("a")["gaps"] == 1
    assert numbers_in(daemon, daemon.files("a")) == [*range(BATCH), *range(2 * BATCH, 3 * BATCH)]
    assert (daemon.stop("late")["samples"], daemon.stop("held")["samples"]) == (BATCH, 0)


@pytest.mark.parametrize("ending", [None, "terminate", "kill"])
def test_a_full_disk_leaves_every_file_readable_and_the_session_running(small_disk, spawn, ending):
    daemon, filler = small_disk("[daemon]\nmin-free = none\n")
    target = NumberedCalls(spawn)
    daemon.start("a", compress=0, **target.options)
    target.fill_file(daemon, "a")
    target.call()
    fill(filler)
    paused = wait_until(lambda: target.call() or
                        (status := daemon.status("a"))["state"] == "paused" and status, "the pause")
    assert paused["reason"] == "disk" and "No space left" in paused["message"]
    if ending:
        fill(filler)
        getattr(daemon, ending)()
        daemon.launch()
        assert await_state(daemon, "a", "paused")["reason"] == "disk"

    filler.unlink()
    await_state(daemon, "a", "running")
    assert len(numbers_in(daemon, [target.fill_file(daemon, "a")])) == BATCH
    session = daemon.stop("a")
    files = daemon.files("a")
    assert sorted(os.listdir(daemon.data / "sessions/a")) == [file["name"] for file in files]
    found = numbers_in(daemon, files)
    assert found[:BATCH] == list(range(BATCH)) and found == sorted(set(found))
    assert len(found) == sum(file["samples"] for file in files)
    # All that is missing is one stretch, from the failed write to the end of the pause.
    assert sum(later != earlier + 1 for earlier, later in zip(found, found[1:])) <= 1
    assert ending == "kill" or len(found) + session["lost"] == session["samples"]


@pytest.mark.no_sanitizer
def test_a_file_that_an_io_error_left_open_is_repaired_later(make_daemon, folder, spawn):
    order = folder / "order"
    order.write_bytes(bytes(64))
    daemon = make_daemon(env={**os.environ, "FAILING_CALLS": str(order),
                              "LD_PRELOAD": str(workload("failing_calls.c", "-shared", "-fPIC"))})
    target = NumberedCalls(spawn)
    daemon.start("a", **target.options)
    target.fill_file(daemon, "a")
    target.call()
    with open(order, "r+b") as file:
        file.write(struct.pack("ii32s", 1, errno.EIO, b"fsync"))
    assert "Input/output error" in daemon.request("Rotate", name="a")["parameters"]["message"]
    daemon.wait_for("a", lambda status: status["gaps"] == 1 and status["state"] == "running")
    target.fill_file(daemon, "a")
    assert "Input/output error" in " ".join(daemon.status("a")["warnings"])
    assert numbers_in(daemon, daemon.files("a")) == list(range(3 * BATCH))


def test_the_socket_answers_while_the_disk_does_not(daemon, spawn):
    target = NumberedCalls(spawn)
    daemon.start("a", **target.options)
    # Opening a file that another process has leased waits until the lease is given up.
    draft = daemon.data / "state" / "a.json.new"
    draft.touch()
    holder = spawn("/usr/bin/python3", "-c", f"""if True:
        import fcntl, signal, sys
        signal.signal(signal.SIGIO, lambda *_: print("wanted", flush=True))
        file = open({str(draft)!r})
        fcntl.fcntl(file, {fcntl.F_SETLEASE}, {fcntl.F_RDLCK})
        print("held", flush=True)
        sys.stdin.readline()""", stderr=subprocess.STDOUT)
    assert holder.stdout.readline() == "held\n"
    with daemon.connect() as peer:
        peer.sendall(b'{"method":"Rotate","parameters":{"name":"a"}}\n')
        assert holder.stdout.readline() == "wanted\n"
        target.call()
        daemon.wait_for("a", lambda status: status["samples"] == BATCH)
        assert daemon.call("Metrics")["text"] and len(daemon.files("a")) == 1
        assert draft.exists()
        holder.stdin.write("\n")
        assert b'"sequence":1' in peer.recv(65536)
