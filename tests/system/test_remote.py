"""--host, through a real sshd on loopback."""

import contextlib
import json
import os
import signal
import socket
import tempfile
from pathlib import Path

import pytest

from harness.chores import do_chore, record_files, start_chores
from harness.programs import TRACECTL, perf, tracectl, wait_until
from harness.sshd import Sshd


@pytest.fixture(scope="module")
def sshd():
    with tempfile.TemporaryDirectory(prefix="tracerd-") as place, \
            contextlib.closing(Sshd(Path(place))) as server:
        yield server


@pytest.fixture
def remote(sshd, daemon, folder, monkeypatch):
    """The options that lead to the daemon, by a socket whose name a shell would mangle."""
    monkeypatch.setenv("TRACERD_SSH", str(sshd.client))
    awkward = folder / "it's $HOME; *"
    awkward.symlink_to(daemon.socket)
    return ["-H", sshd.host, "--socket", awkward]


def test_control_verbs_work_over_ssh(remote, daemon, spawn):
    chores = start_chores(spawn)
    tracectl(*remote, "start", "web", "-p", chores.pid)
    assert daemon.status("web")["state"] == "running"
    assert "wbe" in tracectl(*remote, "stop", "wbe", status=1).stderr
    watch = spawn(TRACECTL, *remote, "--json", "watch")
    assert json.loads(watch.stdout.readline())["session"]["state"] == "running"
    daemon.call("Pause", name="web")
    assert json.loads(watch.stdout.readline())["session"]["state"] == "paused"


def test_reading_verbs_and_fetch_work_over_ssh(remote, daemon, spawn, folder):
    first, _ = record_files(daemon, start_chores(spawn), "web", 2)
    live = json.loads(tracectl(*remote, "--json", "report", "web").stdout)
    assert "do_chore" in [row["name"] for row in live["rows"]]
    assert list((folder / "home" / ".cache").glob("**/*.open"))

    daemon.stop("web")
    assert tracectl(*remote, "export", "web", "--format", "folded").stdout == \
        daemon.ctl("export", "web", "--format", "folded").stdout
    assert not list((folder / "home" / ".cache").glob("**/*.open"))
    tracectl(*remote, "bundle", "web", "-o", folder / "web.tar.zst")
    assert tracectl("export", folder / "web.tar.zst", "--format", "folded").stdout == \
        daemon.ctl("export", "web", "--format", "folded").stdout
    tracectl(*remote, "fetch", "web", folder / "copy")
    assert (folder / "copy" / first["name"]).read_bytes() == Path(first["path"]).read_bytes()


@pytest.mark.no_sanitizer
def test_the_other_verbs_say_over_ssh_what_they_say_here(remote, daemon, spawn):
    chores = start_chores(spawn)
    record_files(daemon, chores, "web", 1)
    for verb in ("pause", "resume", "rotate", "snapshot", "stop"):
        assert json.loads(tracectl(*remote, "--json", verb, "web").stdout)
    assert [file["reason"] for file in daemon.files("web")] == ["request"] * 3 + ["stop"]
    for line in ("list", "status web", "files web", "wait web", "metrics", "events cpu-clock",
                 "script web", "annotate web --symbol do_chore", "diff web web",
                 "dump web --stats"):
        assert tracectl(*remote, *line.split()).stdout == daemon.ctl(*line.split()).stdout, line
    assert "no configuration" in tracectl(*remote, "reload", status=1).stderr
    tracectl(*remote, "remove", "web")
    assert daemon.call("List") == {"sessions": []}


def test_record_over_ssh_survives_ctrl_c_and_brings_the_file_home(remote, daemon, spawn, folder):
    chores = start_chores(spawn)
    record = spawn(TRACECTL, *remote, "record", "-p", chores.pid, cwd=folder)
    wait_until(lambda: [session for session in daemon.call("List")["sessions"]
                        if session["state"] == "running"])
    do_chore(chores)
    os.killpg(record.pid, signal.SIGINT)
    assert record.wait() == 0
    assert "do_chore" in perf("script", cwd=folder).stdout
    assert daemon.call("List") == {"sessions": []}


def test_a_host_without_a_daemon_still_answers_doctor(sshd, folder, monkeypatch):
    monkeypatch.setenv("TRACERD_SSH", str(sshd.client))
    absent = ["-H", sshd.host, "--socket", folder / "absent.sock"]
    assert "No daemon answers on" in tracectl(*absent, "list", status=3).stderr
    assert os.uname().release in tracectl(*absent, "doctor").stdout


def test_a_host_that_cannot_be_reached_is_named(sshd, monkeypatch):
    monkeypatch.setenv("TRACERD_SSH", str(sshd.client))
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        host = f"127.0.0.1:{closed.getsockname()[1]}"
        assert f"ssh can't reach {host}" in tracectl("-H", host, "list", status=3).stderr
    assert "is not a host" in tracectl("-H", "-V", "list", status=2).stderr
