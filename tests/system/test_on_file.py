"""The program that gets each closed file, and the metrics."""

import re
import shutil
import stat
from pathlib import Path

import pytest

from harness.numbered import BATCH, NumberedCalls, configured_daemon, names_on_disk
from harness.programs import ROOT, run, wait_until


def with_program(make_daemon, folder, script, *settings, **options):
    """A daemon whose on-file is this script, and a function that gives what it has logged."""
    program, log = folder / "on file; $x", folder / "calls"
    program.write_text(f"#!/bin/sh\ncd {folder}\nexec >>calls\n{script}\n")
    program.chmod(0o755)
    log.touch()
    text = "\n".join(["[daemon]", f'on-file = "{program}"', *settings, ""])
    return (configured_daemon(make_daemon, folder, text, **options),
            lambda count: wait_until(lambda: len(lines := log.read_text().splitlines()) >= count
                                     and lines, "on-file"))


def metric(daemon, name):
    return int(re.search(rf'^tracerd_session_{name}{{session="a"}} (\d+)$',
                         daemon.call("Metrics")["text"], re.M)[1])


def has_ended(pid):
    try:
        return ") Z " in Path(f"/proc/{pid}/stat").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return True


def test_it_gets_each_path_in_order_and_nothing_of_the_daemons(make_daemon, folder, spawn):
    daemon, calls = with_program(
        make_daemon, folder,
        'echo "$# $1 $TRACERD_SESSION" $(grep -E "^(CapAmb|SigBlk)" /proc/$$/status)',
        prefix=["setpriv", "--inh-caps=+chown", "--ambient-caps=+chown"])
    target = NumberedCalls(spawn)
    daemon.start("a", **target.options)
    files = [target.fill_file(daemon, "a") for _ in range(3)]
    assert calls(3) == [f"1 {file['path']} a SigBlk: {0:016} CapAmb: {0:016}" for file in files]


@pytest.mark.races
@pytest.mark.parametrize("user", ["root", "service"])
def test_it_has_only_the_capabilities_that_are_named(make_daemon, folder, spawn, user):
    needed = "+sys_admin,+perfmon,+dac_read_search,+dac_override,+sys_ptrace,+ipc_lock,+chown"
    daemon, calls = with_program(
        make_daemon, folder, 'echo $(grep -E "^Cap(Prm|Eff)" /proc/self/status | cut -f 2)',
        prefix=[] if user == "root" else [
            "setpriv", "--reuid=54321", f"--inh-caps={needed}", f"--ambient-caps={needed}"])
    (folder / "calls").chmod(0o666)
    own = int(re.search(r"CapPrm:\s*(\w+)",
                        Path(f"/proc/{daemon.process.pid}/status").read_text())[1], 16)
    target = NumberedCalls(spawn)
    daemon.start("a", **target.options)
    base = daemon.config.read_text()
    cases = [("", 0), ("CAP_CHOWN, dac_read_search", 0b101), ("all", own), ("none", 0)]
    for number, (names, expected) in enumerate(cases, 1):
        daemon.config.write_text(f"{base}on-file-capabilities = {names}\n")
        assert daemon.call("Reload")["warnings"] == []
        target.fill_file(daemon, "a")
        assert calls(number)[-1] == f"{expected:016x} {expected:016x}"
    if user == "service":
        daemon.config.write_text(f"{base}on-file-capabilities = net_admin\n")
        assert "lacks cap_net_admin" in daemon.call("Reload")["warnings"][0]


def test_files_wait_for_it_across_a_restart_while_recording_goes_on(make_daemon, folder, spawn):
    daemon, calls = with_program(make_daemon, folder,
                                 'echo "$1"; test -e go || exec sleep 600')
    target = NumberedCalls(spawn)
    daemon.start("a", keep_files=1, **target.options)
    paths = [target.fill_file(daemon, "a")["path"] for _ in range(2)]
    target.call()
    assert daemon.stop("a")["samples"] == 3 * BATCH
    paths.append(daemon.files("a")[-1]["path"])
    assert calls(1) == paths[:1]
    assert (len(names_on_disk(daemon, "a")), metric(daemon, "on_file_backlog")) == (3, 3)
    daemon.terminate()

    (folder / "go").touch()
    daemon.launch()
    wait_until(lambda: metric(daemon, "on_file_backlog") == 0, "the backlog")
    daemon.terminate()
    assert names_on_disk(daemon, "a") == [Path(paths[-1]).name]
    daemon.launch()
    assert metric(daemon, "on_file_backlog") == 0
    assert calls(4) == [paths[0], *paths]


def test_one_that_hangs_is_ended_with_its_children(make_daemon, folder, spawn):
    daemon, calls = with_program(make_daemon, folder, "trap '' TERM; sleep 600 & echo $!; wait",
                                 "on-file-timeout = 500ms")
    target = NumberedCalls(spawn)
    daemon.start("a", **target.options)
    target.call()
    daemon.stop("a")
    wait_until(lambda: metric(daemon, "on_file_failures_total") == 1, "the time-out")
    assert "did not finish within 500ms" in daemon.status("a")["warnings"][-1]
    wait_until(lambda: has_ended(calls(1)[0]), "its child to end")


def test_status_75_asks_for_another_try_and_any_other_does_not(make_daemon, folder, spawn):
    daemon, calls = with_program(make_daemon, folder,
                                 'echo "$1"; test -e tried && exit 3; touch tried; exit 75')
    target = NumberedCalls(spawn)
    daemon.start("a", **target.options)
    first, second = (target.fill_file(daemon, "a")["path"] for _ in range(2))
    wait_until(lambda: metric(daemon, "on_file_failures_total") == 2, "both failures")
    assert calls(3) == [first, first, second]
    assert "exited with status 3" in daemon.status("a")["warnings"][-1]


def test_the_shipping_script_in_the_docs_leaves_a_readable_copy(make_daemon, folder, spawn):
    script = re.search(r"```sh\n(#!/bin/sh\n.*?)```", (ROOT / "docs/storage.md").read_text(), re.S)
    copy = folder / "shipped"
    daemon, _ = with_program(make_daemon, folder,
                             re.sub(r"(?m)^destination=.*", f"destination={copy}", script[1]))
    target = NumberedCalls(spawn)
    daemon.start("a", **target.options)
    file = target.fill_file(daemon, "a")
    wait_until(lambda: metric(daemon, "on_file_backlog") == 0, "the copy")
    daemon.terminate()
    shutil.rmtree(daemon.data)
    symbols = run("perf", "--buildid-dir", copy / "binaries", "script", "-F", "ip,sym", "-i",
                  copy / "sessions/a" / file["name"]).stdout
    assert symbols.count("lseek") == BATCH
    assert file["binaries"]
    for key in file["binaries"]:
        assert (copy / "binaries/.build-id" / key[:2] / key[2:]).exists()


def test_promtool_accepts_the_metrics_and_the_file_follows_them(make_daemon, folder, spawn):
    path = folder / "tracerd.prom"
    daemon = configured_daemon(make_daemon, folder, f"[daemon]\nmetrics-file = {path}\n")
    run("promtool", "check", "metrics", input=daemon.call("Metrics")["text"])
    target = NumberedCalls(spawn)
    daemon.start("a", **target.options)
    target.call()
    daemon.stop("a")
    stopped = 'tracerd_session_state{session="a",state="stopped"} 1\n'
    text = wait_until(lambda: path.exists() and stopped in (text := path.read_text()) and text,
                      "the metrics-file")
    run("promtool", "check", "metrics", input=text)
    assert f'tracerd_session_samples_total{{session="a"}} {BATCH}\n' in text
    assert metric(daemon, "size_bytes") == Path(daemon.files("a")[0]["path"]).stat().st_size
    assert stat.S_IMODE(path.stat().st_mode) == 0o644
