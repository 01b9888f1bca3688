"""Clients that are oversized, slow, too many or gone never stall the daemon."""

import json
import os
import resource
import select
import socket
from contextlib import ExitStack

import pytest

from harness.numbered import NumberedCalls
from harness.programs import wait_until

MIB = 1 << 20
LIST = b'{"method":"List"}\n'
WATCH = b'{"method":"Watch","more":true}\n'
DESCRIBE = (b'{"method":"org.varlink.service.GetInterfaceDescription",'
            b'"parameters":{"interface":"io.tracerd"}}\n')


def ask(peer, request):
    peer.sendall(request)
    with peer.makefile("rb") as replies:
        return json.loads(replies.readline())


def descriptors(daemon):
    return os.listdir(f"/proc/{daemon.process.pid}/fd")


def test_a_request_may_take_one_mebibyte_and_no_more(daemon):
    def padded(size):
        return b'{"method":"List"'.ljust(size - 1) + b"}\n"

    with daemon.connect() as peer:
        assert ask(peer, padded(MIB)) == {"parameters": {"sessions": []}}
    for size in (MIB + 1, 3 * MIB):
        with daemon.connect() as peer:
            assert "larger than 1M" in ask(peer, padded(size))["parameters"]["message"]
            assert peer.recv(1) == b""


def test_a_request_that_never_ends_is_refused_while_a_slow_one_is_served(daemon):
    with daemon.connect() as endless, daemon.connect() as slow:
        endless.sendall(b"[" * (2 * MIB))
        for byte in LIST[:-1]:
            slow.sendall(bytes([byte]))
            assert daemon.call("List") == {"sessions": []}
        assert "larger than 1M" in ask(endless, b"")["parameters"]["message"]
        assert ask(slow, b"\n") == {"parameters": {"sessions": []}}


def test_a_client_that_reads_late_loses_nothing(daemon):
    with daemon.connect() as peer, peer.makefile("rb") as replies:
        peer.sendall(DESCRIBE)
        reply = replies.readline()
        count = 9 * MIB // len(reply)
        peer.sendall(DESCRIBE * count + b'{"method":"Start","parameters":{"name":"a"}}\n')
        peer.shutdown(socket.SHUT_WR)
        assert daemon.call("List") == {"sessions": []}
        *described, last = replies.readlines()
        assert described == [reply] * count and b"InvalidOption" in last


def test_a_watcher_that_does_not_read_is_dropped(make_daemon, spawn):
    daemon = make_daemon(arguments=["--private"])  # which saves nothing, and so is quick
    target = NumberedCalls(spawn)
    with daemon.connect() as watcher:
        ask(watcher, WATCH)
        # Each event carries the options, so long ones fill the limit sooner.
        daemon.start("a", cpu=",".join(["0"] * 8000), **target.options)
        for _ in range(300):
            daemon.call("Pause", name="a")
            daemon.call("Resume", name="a")
        hangup = select.poll()
        hangup.register(watcher, 0)
        wait_until(lambda: hangup.poll(0), "the watcher to be dropped")
    assert "replies unread" in daemon.log.read_text()


def test_clients_that_vanish_leave_nothing_behind(daemon):
    daemon.call("Events")
    before = len(descriptors(daemon))
    for request in [b"", LIST[:5], LIST, WATCH, WATCH + LIST, DESCRIBE * 200,
                    b'{"method":"Probe"}\n', b'{"method":"Start","parameters":{"name":"a"}}\n']:
        for half_close in (False, True):
            with daemon.connect() as peer:
                peer.sendall(request)
                if half_close:
                    peer.shutdown(socket.SHUT_WR)
                    daemon.call("List")
    assert daemon.call("List") == {"sessions": []}
    wait_until(lambda: len(descriptors(daemon)) <= before, "the descriptors to be closed")


@pytest.fixture
def many_descriptors():
    before = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (before[1], before[1]))
    yield
    resource.setrlimit(resource.RLIMIT_NOFILE, before)


def test_the_client_after_the_last_is_told_so(make_daemon, many_descriptors):
    daemon = make_daemon(prefix=["prlimit", "--nofile=256:"])
    with ExitStack() as stack:
        peers = [stack.enter_context(daemon.connect()) for _ in range(1025)]
        assert ask(peers[1024], LIST)["error"] == "io.tracerd.Busy"
        assert "error" not in ask(peers[1023], LIST)
        peers[0].close()
        wait_until(lambda: "error" not in daemon.request("List"), "a free place")


def test_a_daemon_out_of_descriptors_says_so_and_recovers(make_daemon):
    daemon = make_daemon(prefix=["prlimit", "--nofile=32"])
    with ExitStack() as stack:
        peers = [stack.enter_context(daemon.connect()) for _ in range(32)]
        replies = [ask(peer, LIST) for peer in peers]
        assert "error" not in replies[0]
        assert replies[-1]["error"] == "io.tracerd.Busy"
        assert "no file descriptors left" in replies[-1]["parameters"]["message"]
    wait_until(lambda: "error" not in daemon.request("List"), "the daemon to recover")
