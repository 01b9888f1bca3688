"""A thread that is stuck: what the service manager hears, and what a shutdown does."""

import os
import select
import socket

import pytest

from harness.numbered import BATCH, NumberedCalls, numbers_in
from harness.programs import PATIENCE, wait_until, workload

pytestmark = pytest.mark.no_sanitizer

TIMEOUT = 0.6


@pytest.fixture
def manager(folder):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        listener.bind(str(folder / "notify"))
        yield listener


@pytest.fixture
def watched(make_daemon, folder, manager):
    (folder / "hanging").mkdir()
    return make_daemon(env={
        **os.environ, "NOTIFY_SOCKET": str(folder / "notify"),
        "WATCHDOG_USEC": str(round(TIMEOUT * 1e6)), "HANGING_THREADS": str(folder / "hanging"),
        "LD_PRELOAD": str(workload("hanging_thread.c", "-shared", "-fPIC"))})


def is_fed(manager, patience):
    while select.select([manager], [], [], patience)[0]:
        if manager.recv(4096) == b"WATCHDOG=1":
            return True
    return False


def await_log(daemon, manager, text):
    """Takes the messages meanwhile, as systemd would."""
    def is_logged():
        found = text in daemon.log.read_text()
        while is_fed(manager, 0):
            pass
        return found

    wait_until(is_logged, f"'{text}' in the log")


@pytest.mark.parametrize("thread", ["collector", "sink", "publisher", "disk"])
def test_the_watchdog_goes_hungry_while_a_thread_is_stuck(watched, manager, folder, spawn, thread):
    target = NumberedCalls(spawn)
    watched.start("a", **target.options)
    target.call()
    (folder / "hanging" / thread).touch()
    with watched.connect() as peer:
        peer.sendall(b'{"method":"Rotate","parameters":{"name":"a"}}\n')
        await_log(watched, manager, f": {thread}")
        assert not is_fed(manager, TIMEOUT)
        assert watched.status("a")["state"] == "running"
        (folder / "hanging" / thread).unlink()
        assert is_fed(manager, PATIENCE)
        assert b'"sequence":1' in peer.recv(65536)
    assert numbers_in(watched, watched.files("a")) == list(range(BATCH))
    manager.close()


def test_idle_threads_are_not_stuck(watched, manager, spawn):
    target = NumberedCalls(spawn)
    for name in ("stopped", "paused", "quiet"):
        watched.start(name, **target.options)
        target.fill_file(watched, name)
    watched.stop("stopped")
    watched.call("Pause", name="paused")
    while is_fed(manager, 0):
        pass
    assert all(is_fed(manager, PATIENCE) for _ in range(10))
    manager.close()


def test_a_shutdown_leaves_a_stuck_thread_behind_and_loses_nothing(watched, manager, folder, spawn):
    target = NumberedCalls(spawn)
    watched.start("a", **target.options)
    target.call()
    (folder / "hanging/publisher").touch()
    manager.close()
    watched.process.terminate()
    assert watched.process.wait(PATIENCE) == 1
    assert "publisher of session 'a'" in watched.log.read_text()
    (folder / "hanging/publisher").unlink()
    watched.launch()
    assert watched.status("a")["state"] == "running"
    assert numbers_in(watched, watched.files("a")) == list(range(BATCH))
