"""Report and History over the socket, and the bounds on the child that answers them."""

import json
import os
import shutil
import signal
from pathlib import Path

import pytest

import harness.daemon
from harness.programs import TRACERD, wait_until, workload
from harness.varlink import Client

pytestmark = pytest.mark.races


@pytest.fixture
def recorded(daemon, spawn):
    target = spawn(workload("service.c"))
    daemon.start("web", pid=[target.pid], frequency=999, max_samples=100)
    daemon.wait_ended("web")
    target.kill()
    return daemon


@pytest.fixture
def impostor(folder, make_daemon, spawn, monkeypatch):
    """Makes a daemon with a session, and with a shell script for its tracectl."""
    def make(script, settings="", place="bin"):
        for name in ("bin", "path"):
            (folder / name).mkdir()
        shutil.copy(TRACERD, folder / "bin")
        monkeypatch.setattr(harness.daemon, "TRACERD", folder / "bin/tracerd")
        if script:
            (folder / place / "tracectl").write_text(f"#!/bin/sh\nPATH=/usr/bin:/bin\n{script}\n")
            (folder / place / "tracectl").chmod(0o755)
        (folder / "conf").write_text(f"[daemon]\n{settings}\n")
        daemon = make_daemon(arguments=["--config", folder / "conf"], cwd=folder,
                             env={**os.environ, "PATH": str(folder / "path")})
        daemon.start("web", pid=[spawn("cat").pid])
        return daemon
    return make


def ask(daemon, count=1):
    peers = [daemon.connect() for _ in range(count)]
    for peer in peers:
        peer.sendall(b'{"method": "Report", "parameters": {"name": "web"}}\n')
    return peers


def children(folder, count):
    """The ids that `count` scripts have written to the file "pids"."""
    path = folder / "pids"
    wait_until(lambda: path.exists() and len(path.read_text().split()) >= count)
    return [int(word) for word in path.read_text().split()]


def failure(daemon, method="Report", **parameters):
    reply = daemon.request(method, **{"name": "web", **parameters})
    return reply["error"].split(".")[-1], " ".join(reply["parameters"].values())


def test_the_answers_are_those_of_tracectl_and_count_what_perf_does(recorded):
    file, = recorded.files("web")
    with recorded.connect() as peer:
        client = Client(peer)
        report = client.call("io.tracerd.Report", name="web")["report"]
        history = client.call("io.tracerd.History", name="web", step=0.01, by="comm")
    assert report == recorded.ctl_json("report", "web")
    assert report["samples"] == len(recorded.perf_script(file, "-F", "tid", "-G")) > 0
    assert history == {**recorded.ctl_json("history", "web", "--step=10ms", "--by=comm"),
                       "messages": []}
    assert sum(point["value"] for point in history["points"]) == report["value"]

    middle = history["points"][len(history["points"]) // 2]["time"]
    narrowed = recorded.call("Report", name="web", since=middle, measure="samples", by="module",
                             where=["comm=serv*", "comm=x"], focus="main|.", limit=1)["report"]
    assert 0 < narrowed["samples"] < report["samples"]
    assert narrowed == recorded.ctl_json(
        "report", "web", "--since", middle, "--measure=samples", "--by=module", "--limit=1",
        "--where=comm=serv*", "--where=comm=x", "--focus=main|.")


def test_a_wrong_parameter_is_named_and_none_becomes_an_option(recorded):
    assert failure(recorded, name="wbe")[0] == "NoSuchSession"
    for parameters, named in (({"where": [1]}, "'where'"), ({"focus": "("}, "focus"),
                              ({"limit": 0}, "limit"), ({"since": "-5m"}, "'since'"),
                              ({"focus": "x" * 200_000}, "shorter patterns")):
        kind, text = failure(recorded, **parameters)
        assert kind == "InvalidRequest" and named in text
    assert "'step'" in failure(recorded, "History", step=0)[1]
    assert "--help" in failure(recorded, measure="--help")[1]
    assert recorded.call("Report", name="web", focus="--help")["report"]["samples"] == 0


def test_the_child_has_no_capabilities_and_yields_to_the_daemon(impostor, folder):
    daemon = impostor("echo $$ >>pids; exec sleep 600", place="path")
    with ask(daemon)[0]:
        pid, = children(folder, 1)
        process = Path(f"/proc/{pid}")
        status = dict(line.split(":") for line in (process / "status").read_text().splitlines())
        assert [int(status[f"Cap{kind}"], 16) for kind in ("Eff", "Prm", "Amb")] == [0, 0, 0]
        assert os.getpriority(os.PRIO_PROCESS, pid) == min(os.nice(0) + 10, 19)
        wait_until(lambda: (process / "oom_score_adj").read_text() == "1000\n")
        wait_until(lambda: sorted(os.listdir(process / "fd")) == ["0", "1", "2", "3"])
    wait_until(lambda: not process.exists(), "the child of a client that has left to end")


@pytest.mark.parametrize("script, settings, words", [
    ("exec sleep 600", "query-timeout = 100ms", ["within 100ms", "query-timeout"]),
    ("exec python3 -c 'import time; x = b\"x\" * (64 << 20); time.sleep(600)'",
     "query-memory = 32M", ["more than 32M of memory", "query-memory"]),
    ("exec yes", "", ["more than 16M", "'limit'"]),
    ("kill -9 $$", "", ["signal 9"]),
    ("echo '{\"rows\": ['", "", ["no JSON object"]),
    ("seq 100000 >&2; echo 'tracectl: No luck.' >&2; exit 1", "", ["No luck."]),
    (None, "", ["Can't run tracectl", "beside tracerd"]),
], ids=["time", "memory", "output", "crash", "cut", "failure", "missing"])
def test_a_child_that_goes_wrong_costs_only_its_own_request(impostor, script, settings, words):
    daemon = impostor(script, settings)
    kind, text = failure(daemon)
    assert kind == "Failed" and all(word in text for word in words)
    assert daemon.status("web")["state"] == "running"


def test_what_the_child_tells_its_user_comes_with_the_reply(impostor):
    daemon = impostor("echo 'tracectl: warning: No \"x\".' >&2; printf '{\"a\":\\n1}\\n'")
    assert daemon.call("Report", name="web") == {"report": {"a": 1},
                                                 "messages": ['warning: No "x".']}


def test_stuck_children_hold_up_neither_other_requests_nor_shutdown(impostor, folder):
    daemon = impostor("trap '' TERM; echo $$ >>pids; exec sleep 600")
    peers = ask(daemon, 18)
    children(folder, 2)
    daemon.call("Rotate", name="web")
    assert failure(daemon)[0] == "Busy"
    assert len(children(folder, 2)) == 2

    peers.pop(0).close()
    pids = children(folder, 3)
    daemon.process.send_signal(signal.SIGTERM)
    for peer in peers:
        with peer, peer.makefile() as replies:
            assert "shutting down" in json.loads(replies.readline())["parameters"]["message"]
    assert daemon.process.wait(60) == 0
    assert not [pid for pid in pids if Path(f"/proc/{pid}").exists()]


def test_a_request_after_an_abandoned_report_is_still_carried_out(impostor):
    daemon = impostor("exec sleep 600")
    with ask(daemon)[0] as peer:
        peer.sendall(b'{"method": "Stop", "parameters": {"name": "web"}}\n')
    assert daemon.wait_ended("web")["reason"] == "request"
