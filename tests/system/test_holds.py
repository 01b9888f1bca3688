"""Held files outlast every limit, and those closed by a trigger outlast their neighbours."""

import json
import os

import pytest

from harness.history import STEP, record_template
from harness.numbered import BATCH, NumberedCalls, configured_daemon, names_on_disk, numbers_in
from harness.programs import wait_until, workload
from harness.targets import ask, ready


def on_disk(daemon, name, *expected):
    """Waits until exactly these files are left."""
    assert [file["sequence"] for file in daemon.files(name)] == list(expected)
    wait_until(lambda: [int(file[:8]) for file in names_on_disk(daemon, name)] == list(expected),
               "the deletions")


def filled_limits(daemon, name):
    return [warning.split()[3].rstrip(",") for warning in daemon.status(name)["warnings"]
            if warning.startswith("Held files fill")]


def history(daemon, spawn, kinds, **options):
    """A stopped session with a file for each letter, of equal sizes. T stands for a trigger."""
    template = record_template(daemon, spawn, "a")
    template.notes["sequence"] = 0
    paths = []
    for sequence, kind in enumerate(kinds, 1):
        template.notes["reason"] = "trigger" if kind == "T" else "request"
        paths.append(template.write_earlier(daemon.data / "sessions/a", sequence,
                                            (len(kinds) - sequence) * STEP, []))
    size = max(path.stat().st_size for path in paths) + 100_000
    for path in paths:
        os.truncate(path, size)
    set_options(daemon, **options)
    return size


def set_options(daemon, **options):
    """While the daemon is not running."""
    path = daemon.data / "state/a.json"
    state = json.loads(path.read_text())
    state["options"].update(options)
    path.write_text(json.dumps(state))


def test_held_files_and_their_binaries_outlast_pruning_and_a_crash(daemon, folder, spawn):
    program = folder / "doomed"
    program.write_bytes(workload("numbered_calls.c", f"-Wl,--build-id=0x{'ab' * 20}").read_bytes())
    program.chmod(0o755)
    first, second = NumberedCalls(spawn, program), NumberedCalls(spawn)
    daemon.start("a", keep_files=4, stacks="dwarf", **first.options)
    first.fill_file(daemon, "a")
    first.call()
    held = daemon.ctl_json("hold", "a", "--note", "checkout\x1b[2J outage")["files"]
    assert [(file["sequence"], file["reason"], file["held"]) for file in held] == [
        (1, "request", True), (2, None, True)]
    assert held[0] == daemon.files("a")[0] and daemon.call("Files", name="a")["open"]["held"]
    daemon.stop("a")
    first.end()
    program.unlink()

    daemon.start("a", keep_files=4, **second.options)
    for _ in range(3):
        second.fill_file(daemon, "a")
    daemon.kill()
    daemon.launch()
    daemon.wait_for("a", lambda status: status["state"] == "running")
    second.fill_file(daemon, "a")
    daemon.stop("a")
    files = daemon.files("a")
    assert [(file["sequence"], file["note"]) for file in files[:2]] == [
        (1, "checkout\x1b[2J outage"), (2, "checkout\x1b[2J outage")]
    assert [file["held"] for file in files] == [True, True, False, False]
    assert numbers_in(daemon, files[:2]) == list(range(2 * BATCH))
    assert "main (" in "".join(daemon.perf_script(files[1], "-F", "ip,sym,dso"))
    listing = daemon.ctl("files", "a").stdout
    assert listing.count("held: checkout") == 2 and "\x1b" not in listing
    assert "Held: 2 (" in " ".join(daemon.ctl("status", "a").stdout.split())

    assert "tracectl release a" in daemon.ctl("remove", "a", status=1).stderr
    assert daemon.ctl("release", "a").stdout.startswith("Released 2 files")
    assert daemon.call("Release", name="a") == {"files": []}
    daemon.ctl("remove", "a")


def test_a_range_holds_the_files_that_overlap_it_until_they_are_released(daemon, spawn):
    history(daemon, spawn, "........")
    daemon.launch()
    files = daemon.files("a")

    def change(verb, first, last, *words):
        span = f"a@{files[first - 1]['end']}..{files[last - 1]['start']}"
        return [file["sequence"] for file in daemon.ctl_json(verb, span, *words)["files"]]

    assert change("hold", 2, 4, "--note", "one") == [2, 3, 4]
    assert change("hold", 4, 6) == [4, 5, 6]
    assert change("release", 1, 2) == [2]
    assert [file["note"] for file in daemon.files("a")[1:6]] == [None, "one", "one", None, None]
    assert "nothing is held" in daemon.ctl("hold", "a@-9d..-8d", status=1).stderr
    assert "time of day" in daemon.ctl("hold", "a@10.5..11.5", status=2).stderr
    assert "may have 1000" in daemon.ctl("hold", "a", "--note", "x" * 1001, status=1).stderr
    assert daemon.status("a")["held_files"] == 4

    daemon.terminate()
    set_options(daemon, keep_for=1, keep_files=3, keep_size=1)
    daemon.launch()
    on_disk(daemon, "a", 3, 4, 5, 6, 8)
    assert filled_limits(daemon, "a") == ["keep-files", "keep-size"]
    assert change("release", 4, 5) == [4, 5]
    on_disk(daemon, "a", 3, 6, 8)
    assert filled_limits(daemon, "a") == ["keep-size"]
    daemon.ctl("release", "a")
    on_disk(daemon, "a", 8)
    assert filled_limits(daemon, "a") == []


def test_max_size_deletes_nothing_held_and_says_when_that_fills_it(make_daemon, folder, spawn):
    daemon = configured_daemon(make_daemon, folder, "")
    history(daemon, spawn, "....")
    daemon.launch()
    daemon.call("Hold", name="a", until=daemon.files("a")[1]["end"])
    daemon.config.write_text("[daemon]\nmax-size = 1K\n")
    daemon.call("Reload")
    wait_until(lambda: filled_limits(daemon, "a") == ["max-size"], "the warning")
    on_disk(daemon, "a", 1, 2)
    assert "Held files fill max-size" in daemon.ctl("hold", "a").stderr
    daemon.call("Release", name="a")
    wait_until(lambda: not filled_limits(daemon, "a") and not names_on_disk(daemon, "a"))


def test_a_hold_that_cannot_be_saved_is_an_error(daemon, spawn):
    history(daemon, spawn, "..")
    daemon.launch()
    state = daemon.data / "state/a.json"
    state.unlink()
    (state / "in the way").mkdir(parents=True)
    assert "a restart would release them" in daemon.ctl("hold", "a", status=1).stderr
    assert daemon.status("a")["held_files"] == 2


@pytest.mark.parametrize("limit", ["keep_files", "keep_size", "max-size"])
@pytest.mark.parametrize("kinds, left", [("T.T......", [1, 3, 8, 9]),
                                         ("TT.T.T...", [4, 6, 8, 9])])
def test_triggered_files_go_last_while_they_take_at_most_half_of_a_limit(make_daemon, folder, spawn,
                                                                         limit, kinds, left):
    daemon = configured_daemon(make_daemon, folder, "")
    size = history(daemon, spawn, kinds)
    if limit == "max-size":
        daemon.launch()
        metrics = daemon.call("Metrics")["text"]
        daemon.terminate()
        used = int(metrics.partition("\ntracerd_data_size_bytes ")[2].split()[0])
        # Files so large that the store adds less than one to the limit.
        for path in (daemon.data / "sessions/a").iterdir():
            os.truncate(path, 4 * used)
        daemon.config.write_text(f"[daemon]\nmax-size = {18 * used}\n")
    else:
        set_options(daemon, **{limit: 4 if limit == "keep_files" else 4 * size})
    daemon.launch()
    daemon.wait_for("a", lambda status: status["files"] <= 4)
    on_disk(daemon, "a", *left)


def test_keep_for_treats_a_triggered_file_like_any_other(daemon, spawn):
    history(daemon, spawn, "T.T.T.", keep_for=2.5 * STEP / 1e9, keep_files=5)
    daemon.launch()
    on_disk(daemon, "a", 4, 5, 6)


def test_the_file_of_a_crash_outlasts_the_empty_files_after_it(daemon, spawn):
    server = ready(spawn("prlimit", "--core=0", workload("handler.cc"), 1))
    bystander = NumberedCalls(spawn)
    daemon.start("a", pid=[server.pid, bystander.pid], trigger=["crash"], keep_files=3)
    ask(server, "fast")
    server.send_signal(6)
    daemon.wait_for("a", lambda status: status["files"] == 1)
    for _ in range(5):
        daemon.call("Rotate", name="a")
    on_disk(daemon, "a", 1, 5, 6)
    assert daemon.files("a")[0]["trigger"]["text"] == "crash"
