"""The verbs that drive a daemon, as people and scripts see them."""

import json
import shutil
from pathlib import Path

import pytest

from harness.chores import do_chore, record_files, start_chores
from harness.programs import (TRACECTL, json_lines, perf, tracectl, tracectl_json,
                              wait_until, workload)

PPOLL = 271


@pytest.fixture
def chores(spawn):
    return start_chores(spawn)


def test_options_reach_the_daemon_in_every_spelling(daemon, chores):
    tracectl("start", f"-gp{chores.pid}", "web", "-F99", "--keep-size=2g", "--no-switch-events",
             "--rotate-every", "1m30s", "--socket", daemon.socket, "-e", "cpu-clock", "-ecs")
    expected = {"pid": [chores.pid], "stacks": "dwarf", "frequency": 99, "keep_size": 2 << 30,
                "rotate_every": 90, "switch_events": False, "event": ["cpu-clock", "cs"]}
    options = daemon.status("web")["options"]
    assert {key: options[key] for key in expected} == expected
    assert "buffer_size" not in options
    assert not daemon.call("Start", name="web", ensure=True, **options)["changed"]


def test_ensure_restarts_only_for_other_options(daemon, chores):
    start = ("start", "web", "--pid", chores.pid)
    started = daemon.ctl_json(*start, "--ensure")["session"]["started"]
    assert "web" in daemon.ctl(*start, status=1).stderr
    same = daemon.ctl_json(*start, "--ensure", "--rotate-size", "64M")
    assert (same["changed"], same["session"]["started"]) == (False, started)
    assert daemon.ctl_json(*start, "--ensure", "-F", "50")["changed"]
    assert "target" in daemon.ctl("start", "other", status=2).stderr


def test_a_session_is_driven_from_start_to_removal(daemon, chores):
    assert daemon.ctl("start", "web", "-p", chores.pid, "-F", 999).stdout == "web is running.\n"
    do_chore(chores)
    path = daemon.ctl("rotate", "web").stdout.strip()
    assert [path] == [file["path"] for file in daemon.files("web")]
    assert daemon.ctl("pause", "web").stdout.startswith("web is paused")
    assert daemon.ctl("resume", "web").stdout.startswith("web is running")
    assert "mapped" in daemon.ctl("status", "web", "--descriptors").stdout
    daemon.ctl("remove", "web", status=1)
    summary = daemon.ctl("stop", "web").stdout
    samples = daemon.status("web")["samples"]
    assert summary.startswith(f"web is stopped: {samples} samples")

    heading, row = daemon.ctl("list").stdout.splitlines()
    assert row[:heading.index("SAMPLES") + len("SAMPLES")].endswith(f" {samples}")
    assert row[heading.index("TARGET"):].startswith(f"pid {chores.pid} ")
    assert f"Options:  --pid {chores.pid} --frequency 999\n" in daemon.ctl("status", "web").stdout
    assert path in daemon.ctl("files", "web", "--since", "-10m").stdout
    assert daemon.ctl_json("files", "web", "--until", "-10m")["files"] == []
    assert f'session="web"}} {samples}\n' in daemon.ctl("metrics").stdout
    assert daemon.ctl_json("remove", "web") == {}
    assert "web" in daemon.ctl("status", "web", status=1).stderr


def test_wait_returns_on_files_or_on_the_end(daemon, chores, spawn):
    record_files(daemon, chores, "web", 1)
    daemon.ctl("wait", "web", "--files", 1)
    assert "has not ended" in daemon.ctl("wait", "web", "--timeout", "50ms", status=1).stderr
    for_file, for_end = (spawn(TRACECTL, "--socket", daemon.socket, "--json", "wait", "web", *more)
                         for more in (["--files", 2], []))
    do_chore(chores)
    daemon.call("Rotate", name="web")
    assert json.load(for_file.stdout)["file"]["sequence"] == 2
    assert for_end.poll() is None
    chores.stdin.close()
    assert json.load(for_end.stdout)["session"]["reason"] == "target-exited"
    assert (for_file.wait(), for_end.wait()) == (0, 0)
    daemon.ctl("wait", "web", "--files", 2, "--timeout", 0)
    assert "of 9 files" in daemon.ctl("wait", "web", "--files", 9, status=1).stderr


def test_wait_takes_no_restart_for_the_end(daemon, chores, spawn):
    daemon.start("web", pid=[chores.pid])
    wait = spawn(TRACECTL, "--socket", daemon.socket, "wait", "web", "--timeout", "none")
    wait_until(lambda: Path(f"/proc/{wait.pid}/syscall").read_text().startswith(f"{PPOLL} "),
               "its request")
    daemon.start("web", pid=[chores.pid], frequency=50, ensure=True)
    daemon.terminate()
    assert wait.wait() == 3


def test_watch_prints_each_change_at_once_and_ends_with_the_session(daemon, chores, spawn):
    daemon.start("web", pid=[chores.pid], mode="ring", frequency=999)
    watch = spawn(TRACECTL, "--socket", daemon.socket, "watch", "web")
    assert watch.stdout.readline().split()[2:] == ["web", "state", "running"]
    do_chore(chores)
    path = daemon.ctl("snapshot", "web").stdout.strip()
    assert any(path in line for line in iter(watch.stdout.readline, ""))
    daemon.stop("web")
    daemon.call("Remove", name="web")
    assert "removed" in watch.stdout.read()
    assert watch.wait() == 0


def test_reload_names_what_changed_and_fails_on_a_wrong_file(make_daemon, folder, chores):
    config = folder / "tracerd.conf"
    config.write_text("")
    daemon = make_daemon(arguments=["--config", config])
    config.write_text(f"[session web]\npid = {chores.pid}\n")
    assert daemon.ctl("reload").stdout == "started  web\n"
    config.write_text("[daemon]\ngroup = other\n")
    assert "takes effect when tracerd restarts" in daemon.ctl("reload").stderr
    config.write_text("[session web]\npidd = 1\n")
    assert "tracerd.conf:2" in daemon.ctl("reload", status=1).stderr


def test_a_socket_is_reached_by_a_path_too_long_for_an_address(daemon, folder):
    link = folder / ("x" * 150)
    link.symlink_to(daemon.socket)
    assert tracectl_json("--socket", link, "list") == {"sessions": []}


def test_the_bridge_carries_more_requests_than_fit_in_a_buffer(daemon):
    replies = daemon.ctl("bridge", input='{"method":"List"}\n' * 20000).stdout
    assert json_lines(replies) == [{"parameters": {"sessions": []}}] * 20000


def test_a_fetched_folder_stands_alone(daemon, spawn, folder):
    program = Path(shutil.copy(workload("chores.c"), folder))
    record_files(daemon, start_chores(spawn, program), "web", 2)
    daemon.stop("web")
    expected = daemon.ctl_json("report", "web")
    files = daemon.files("web")
    assert daemon.ctl("fetch", "web", folder / "copy").stderr == ""
    daemon.terminate()
    shutil.rmtree(daemon.data)
    program.unlink()

    assert tracectl_json("report", folder / "copy")["rows"] == expected["rows"]
    assert "do_chore" in perf("script", "-i", folder / "copy" / files[0]["name"],
                              binaries=folder / "copy" / "binaries").stdout


def test_fetch_resumes_and_never_deletes_or_overwrites(daemon, chores, folder):
    first, second = record_files(daemon, chores, "web", 2)
    copy = folder / "copy"
    assert daemon.ctl_json("fetch", "web@..-1h", copy)["files"] == []
    assert "still open" in daemon.ctl("fetch", "session:web", copy).stdout
    (copy / "notes").write_text("mine")
    original = Path(second["path"]).read_bytes()
    (copy / second["name"]).unlink()
    (copy / f".{second['name']}.part").write_bytes(original[:1000])

    again = daemon.ctl_json("fetch", "web", copy)
    assert (again["copied_files"], again["copied_bytes"]) == (1, len(original) - 1000)
    assert (copy / second["name"]).read_bytes() == original
    assert {path.name for path in copy.iterdir()} == \
        {first["name"], second["name"], "binaries", "notes"}

    (copy / first["name"]).write_text("other")
    assert "other contents" in daemon.ctl("fetch", "web", copy, status=1).stderr
    assert (copy / first["name"]).read_text() == "other"
