"""Many sessions, many clients, and requests that collide."""

import json
import os
import random
import resource
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from harness.numbered import BATCH, NumberedCalls, names_on_disk, numbers_in

pytestmark = pytest.mark.races

SESSIONS, CLIENTS = 200, 1000


def send(peer, method, **parameters):
    peer.sendall(json.dumps({"method": method, "parameters": parameters}).encode() + b"\n")


def receive(peer):
    with peer.makefile("rb") as replies:
        return json.loads(replies.readline())


@pytest.mark.no_sanitizer  # ThreadSanitizer runs it all the same
def test_two_hundred_sessions_serve_a_thousand_clients(daemon, spawn):
    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit))
    target = NumberedCalls(spawn)
    with ExitStack() as stack:
        peers = [stack.enter_context(daemon.connect()) for _ in range(CLIENTS)]

        def from_all(method, **parameters):
            for number, peer in enumerate(peers):
                send(peer, method, name=f"s{number % SESSIONS}", **parameters)
            return [receive(peer)["parameters"] for peer in peers]

        started = from_all("Start", ensure=True, buffer_size=65536, **target.options)
        assert {reply["session"]["state"] for reply in started} == {"running"}
        assert sum(reply["changed"] for reply in started) == SESSIONS
        target.call()
        assert {(reply["session"]["state"], reply["session"]["samples"], reply["session"]["files"])
                for reply in from_all("Stop")} == {("stopped", BATCH, 1)}
    assert numbers_in(daemon, daemon.files(f"s{SESSIONS - 1}")) == list(range(BATCH))


@pytest.mark.parametrize("mode", ["stream", "ring"])
def test_colliding_requests_each_get_a_true_answer(daemon, spawn, mode):
    target = NumberedCalls(spawn)
    refusals = {"Start": {"SessionExists"}, "Stop": {"NoSuchSession"},
                "Remove": {"NoSuchSession", "Busy"}, "Files": {"NoSuchSession"},
                **dict.fromkeys(["Rotate", "Snapshot", "Pause", "Resume"],
                                {"NoSuchSession", "InvalidRequest"})}
    states = {"Start": "running", "Stop": "stopped", "Pause": "paused", "Resume": "running"}

    def client(seed):
        done = set()
        for method in random.Random(seed).choices([*refusals, "Start"], k=30):
            options = {"mode": mode, **target.options} if method == "Start" else {}
            reply = daemon.request(method, name="a", **options)
            if "error" in reply:
                assert reply["error"].removeprefix("io.tracerd.") in refusals[method], reply
                continue
            done.add(method)
            if method in states:
                assert reply["parameters"]["session"]["state"] == states[method]
        return done

    with ThreadPoolExecutor(8) as pool:
        clients = [pool.submit(client, seed) for seed in range(8)]
        while not all(future.done() for future in clients):
            target.call()
            daemon.call("List")
    assert set.union(*(future.result() for future in clients)) >= {"Start", "Stop", "Rotate"}
    daemon.start("a", ensure=True, mode=mode, **target.options)
    daemon.stop("a")
    files = daemon.files("a")
    assert [file["name"] for file in files] == names_on_disk(daemon, "a")
    assert len(os.listdir(daemon.data / "sessions/a")) == len(files)
    assert len(numbers_in(daemon, files[-2:])) == sum(file["samples"] for file in files[-2:])
