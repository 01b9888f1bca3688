"""Starting, restarting and removing sessions, by request and from the configuration."""

import shutil
import signal

from harness.numbered import BATCH, NumberedCalls, configured_daemon, numbers_in
from harness.programs import wait_until, workload

NO_CHANGES = {"started": [], "stopped": [], "restarted": [], "failed": [], "warnings": []}


def error_of(daemon, method, **parameters):
    return daemon.request(method, **parameters)["error"].removeprefix("io.tracerd.")


def test_an_ended_name_goes_on_in_its_directory_with_its_limits(daemon, spawn):
    target = NumberedCalls(spawn)
    daemon.start("a", keep_files=7, keep_for=3600, **target.options)
    assert error_of(daemon, "Start", name="a", **target.options) == "SessionExists"
    assert error_of(daemon, "Remove", name="a") == "Busy"
    target.call()
    assert daemon.stop("a") == daemon.stop("a")
    assert error_of(daemon, "Rotate", name="a") == "InvalidRequest"

    session = daemon.start("a", keep_for=60, **target.options)
    assert (session["options"]["keep_files"], session["options"]["keep_for"]) == (7, 60)
    assert (session["samples"], session["files"], session["ended"]) == (0, 1, None)
    target.call()
    assert daemon.stop("a")["samples"] == BATCH
    assert [file["sequence"] for file in daemon.files("a")] == [1, 2]
    assert numbers_in(daemon, daemon.files("a")) == list(range(2 * BATCH))

    daemon.call("Remove", name="a")
    assert error_of(daemon, "Status", name="a") == "NoSuchSession"
    assert not [*(daemon.data / "sessions").iterdir(), *(daemon.data / "state").iterdir()]


def test_ensure_restarts_only_for_other_options(daemon, spawn):
    target = NumberedCalls(spawn)

    def ensure(**options):
        return daemon.call("Start", name="a", ensure=True, **options)

    first = ensure(**target.options)
    assert first["changed"]
    for same in (target.options, first["session"]["options"]):
        again = ensure(**same)
        assert not again["changed"] and again["session"]["started"] == first["session"]["started"]
    other = ensure(compress=3, **target.options)
    assert other["changed"] and other["session"]["started"] != first["session"]["started"]


def test_a_start_that_fails_leaves_things_as_they_were(daemon, spawn):
    target = NumberedCalls(spawn)
    wrong = {"pid": [target.pid], "event": ["no-such-event"]}
    assert "no-such-event" in daemon.request("Start", name="a", **wrong)["parameters"]["message"]
    assert daemon.call("List") == {"sessions": []}
    assert not [*(daemon.data / "sessions").iterdir(), *(daemon.data / "state").iterdir()]

    before = daemon.start("a", **target.options)
    target.call()
    assert "error" in daemon.request("Start", name="a", ensure=True, **wrong)
    target.call()
    stopped = daemon.stop("a")
    assert (stopped["options"], stopped["started"]) == (before["options"], before["started"])
    assert (stopped["samples"], stopped["reason"]) == (2 * BATCH, "request")

    assert "error" in daemon.request("Start", name="a", **wrong)
    assert daemon.status("a") == stopped


def test_max_sessions_counts_the_active_ones(make_daemon, folder, spawn):
    daemon = configured_daemon(make_daemon, folder, "[daemon]\nmax-sessions = 1\n")
    target = NumberedCalls(spawn)
    daemon.start("a", **target.options)
    refusal = daemon.request("Start", name="b", **target.options)
    assert refusal["error"] == "io.tracerd.Busy" and "max-sessions" in refusal["parameters"]["hint"]
    daemon.stop("a")
    assert daemon.start("b", **target.options)["state"] == "running"


def test_a_reload_touches_only_the_sections_that_changed(make_daemon, folder, spawn):
    target = NumberedCalls(spawn)
    daemon = configured_daemon(make_daemon, folder, "".join(
        target.section(name) for name in ("same", "changed", "gone")))
    before = {"same": daemon.status("same"), "mine": daemon.start("mine", **target.options)}
    assert (before["same"]["origin"], before["mine"]["origin"]) == ("config", "request")
    target.call()

    daemon.config.write_text(target.section("same") + target.section("changed", "compress = 3") +
                             target.section("new") + target.section("mine", "compress = 3") +
                             target.section("broken", "event = no-such-event") +
                             "[daemon]\ngroup = other\n")
    changes = daemon.call("Reload")
    assert sorted(failure["name"] for failure in changes.pop("failed")) == ["broken", "mine"]
    assert "group" in changes.pop("warnings")[0]
    assert changes == {"started": ["new"], "stopped": ["gone"], "restarted": ["changed"]}
    for name, session in before.items():
        now = daemon.status(name)
        assert (now["state"], now["started"]) == ("running", session["started"])
    assert "no-such-event" in daemon.status("broken")["message"]
    assert daemon.status("gone")["reason"] == "unconfigured"
    assert numbers_in(daemon, daemon.files("gone")) == list(range(BATCH))
    daemon.call("Remove", name="gone")


def test_a_wrong_configuration_leaves_the_old_one_in_force(make_daemon, folder, spawn):
    target = NumberedCalls(spawn)
    daemon = configured_daemon(make_daemon, folder, target.section("a"))
    daemon.config.write_text(target.section("b", "frequncy = 9"))
    assert f"{daemon.config}:4" in daemon.request("Reload")["parameters"]["message"]
    assert [(session["name"], session["state"], session["origin"])
            for session in daemon.call("List")["sessions"]] == [("a", "running", "config")]
    daemon.config.write_text(target.section("b"))
    daemon.process.send_signal(signal.SIGHUP)
    wait_until(lambda: "error" not in daemon.request("Status", name="b"), "the reload")
    assert daemon.status("a")["state"] == "stopped"


def test_stopping_a_configured_session_lasts_until_a_start_or_a_restart(make_daemon, folder, spawn):
    daemon = configured_daemon(make_daemon, folder, NumberedCalls(spawn).section("a"))
    options = daemon.stop("a")["options"]
    assert daemon.call("Reload") == NO_CHANGES
    assert daemon.status("a")["state"] == "stopped"
    assert "configuration" in daemon.request("Remove", name="a")["parameters"]["message"]
    assert daemon.start("a")["options"] == options
    daemon.stop("a")
    daemon.terminate()
    daemon.launch()
    assert daemon.status("a")["state"] == "running"


def test_a_configured_session_that_failed_starts_once_it_can(make_daemon, folder):
    program = folder / "installed-later"
    daemon = configured_daemon(make_daemon, folder, "".join(
        f"[session {name}]\nunit = tracerd-test-absent.service\nevent = uprobe:{program}:main\n"
        for name in ("a", "stopped")))
    assert {session["state"] for session in daemon.call("List")["sessions"]} == {"failed"}
    daemon.stop("stopped")
    shutil.copy(workload("numbered_calls.c"), folder / "draft")
    (folder / "draft").rename(program)
    daemon.wait_for("a", lambda status: status["state"] == "waiting")
    assert daemon.stop("stopped")["state"] == "failed"
