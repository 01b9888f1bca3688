"""Every kind of event counts what it should, and none changes what the target does."""

import os
import re
from pathlib import Path

import pytest

from harness.programs import run, workload
from harness.resources import holdings
from harness.targets import GETPPID, ask, descriptors, probe_hits_in_pairs, ready, tally, tell

NOBODY = ("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups")
WITHOUT_TRACEFS = ("unshare", "-m", "sh", "-c", 'umount -l /sys/kernel/tracing; exec "$@"', "-")


def run_family(daemon, spawn, event, **options):
    """Six tasks call touch() 25 times each."""
    program = workload("family.c")
    target = spawn(program)
    address = target.stdout.readline().strip()
    daemon.start("kind", pid=[target.pid], event=[event.format(program=program, address=address)],
                 **options)
    assert target.communicate("\n")[0] == "unharmed\n"
    assert target.returncode == 0
    return daemon.wait_ended("kind")


@pytest.mark.parametrize("event", [
    GETPPID,
    "raw_syscalls:sys_enter if id == 110",
    "mem:{address}:w",
    "uprobe:{program}:touch",
    "uretprobe:{program}:touch",
])
def test_each_occurrence_in_a_forking_threaded_target_is_one_sample(daemon, spawn, event):
    session = run_family(daemon, spawn, event)

    assert (session["samples"], session["lost"]) == (150, 0)
    assert list(tally(daemon, "kind", "tid").values()) == [25] * 6
    assert f"tracerd_{daemon.process.pid}/" not in \
        Path("/sys/kernel/tracing/uprobe_events").read_text()


@pytest.mark.parametrize("event, stacks", [
    ("cpu-clock", "dwarf"), ("task-clock:u", "fp"), ("{{cpu-clock,page-faults}}", "raw"),
    ("software/config=0,period=200000/", "none"),
])
def test_a_clock_samples_every_task_of_a_forking_threaded_target(daemon, spawn, event, stacks):
    run_family(daemon, spawn, event, frequency=4000, stacks=stacks)

    assert len(tally(daemon, "kind", "tid")) == 6


def test_without_tracefs_a_uprobe_still_harms_nothing_and_says_what_it_misses(make_daemon, spawn):
    daemon = make_daemon(prefix=WITHOUT_TRACEFS)
    session = run_family(daemon, spawn, "uprobe:{program}:touch")

    assert "first moments" in " ".join(session["warnings"])
    assert 25 <= session["samples"] <= 150


def test_a_uprobe_outlasts_the_end_of_a_sibling_process(daemon, spawn):
    assert probe_hits_in_pairs(daemon, spawn) == [20, 20]


def test_a_probe_inside_a_function_must_be_at_the_start_of_an_instruction(daemon, spawn):
    program = workload("caller.c")
    listing = run("objdump", "--disassemble=make_calls", "--no-show-raw-insn", program).stdout
    addresses = [int(address, 16) for address in re.findall(r"(?m)^ +(\w+):\t", listing)]
    call = int(re.search(r"(?m)^ +(\w+):\tcall", listing)[1], 16) - addresses[0]
    target = ready(spawn(program))
    refusal = daemon.request("Start", name="inner", pid=[target.pid],
                             event=[f"uprobe:{program}:make_calls+{call + 1}"])["parameters"]
    daemon.start("inner", pid=[target.pid], event=[f"uprobe:{program}:make_calls+{call}"])
    ask(target, 7)

    assert refusal["hint"] == f"That one starts at +{call}."
    assert daemon.stop("inner")["samples"] == 7


def test_modifiers_that_leave_an_event_nothing_are_pointed_out(daemon, spawn):
    session = daemon.start("mute", pid=[ready(spawn(workload("caller.c"))).pid],
                           event=["sched:sched_switch:u", f"{GETPPID}:u", "page-faults:u"])

    assert session["warnings"] == [
        "'sched:sched_switch:u' occurs only in the kernel, which its modifiers leave out."]


def test_a_period_takes_every_nth_occurrence(daemon, spawn):
    target = ready(spawn(workload("caller.c")))
    daemon.start("nth", pid=[target.pid], event=[GETPPID], period=10, per_thread=True)
    ask(target, 1000)

    assert daemon.stop("nth")["samples"] == 100


def test_switch_events_show_a_thread_leaving_and_returning(daemon, spawn):
    target = ready(spawn(workload("caller.c"), 2))
    daemon.start("switch", pid=[target.pid], switch_events=True, event=[GETPPID])
    ask(target, 1, 1)
    daemon.stop("switch")
    text = "\n".join(daemon.perf_script(daemon.files("switch")[0], "--show-switch-events"))

    assert "PERF_RECORD_SWITCH IN" in text and "PERF_RECORD_SWITCH OUT" in text


def held(daemon):
    """Its perf events and their buffers."""
    now = holdings(daemon)
    return now["events"], now["rings"]


@pytest.mark.parametrize("options, words", [
    ({"event": ["cpu-clok"]}, ["cpu-clok", "cpu-clock"]),
    ({"pid": [2 ** 22 + 5]}, ["No process has the id 4194309"]),
    ({"frequency": 10 ** 6}, ["1000000 Hz", "perf_event_max_sample_rate"]),
    ({"cpu": "4000"}, ["no CPU 4000"]),
    ({"buffer_size": 8192}, ["can't hold one sample", "--buffer-size"]),
    ({"event": ["cpu-clock", f"{GETPPID} if colour == 1"]}, ["filter 'colour == 1'"]),
    ({"event": ["uprobe:/bin/nothing:main"]}, ["/bin/nothing", "No such file"]),
    ({"event": ["uprobe:/dev/null:main"]}, ["/dev/null"]),
])
def test_a_refused_start_names_the_cause_and_leaves_nothing(daemon, spawn, options, words):
    target = ready(spawn(workload("caller.c")))
    daemon.start("other", pid=[target.pid], event=[GETPPID])
    before = held(daemon)
    reply = daemon.request("Start", name="bad", **{"pid": [target.pid], **options})

    assert reply["error"] == "io.tracerd.InvalidOption"
    assert [word for word in words if word not in str(reply["parameters"].values())
            and word not in reply["parameters"]["message"]] == []
    assert held(daemon) == before
    ask(target, 5)
    assert daemon.stop("other")["samples"] == 5


def test_too_few_descriptors_are_refused_before_any_is_taken(make_daemon, spawn):
    daemon = make_daemon(prefix=("prlimit", "--nofile=200:200"))
    target = ready(spawn(workload("caller.c"), 100))
    result = daemon.ctl("start", "wide", "--pid", target.pid, status=1)

    assert "file descriptors" in result.stderr and "ulimit -n" in result.stderr
    assert held(daemon) == (0, 0)


@pytest.fixture
def unprivileged(make_daemon, folder, spawn):
    """A daemon and a target of a user who may lock 64K beyond the kernel's allowance."""
    place = folder / "nobody"
    place.mkdir()
    os.chown(place, 65534, 65534)
    program = place / "caller"
    program.write_bytes(workload("caller.c").read_bytes())
    program.chmod(0o755)
    # The build may lie in a folder that this user can't enter.
    launch = ("sh", "-c", f'cp "$1" {place}/tracerd; shift; exec prlimit --memlock=65536 '
              f'{" ".join(NOBODY)} {place}/tracerd "$@"', "-")
    return make_daemon(place, prefix=launch), ready(spawn(*NOBODY, program))


def test_without_privileges_it_traces_what_is_allowed_and_explains_the_rest(unprivileged, spawn):
    daemon, target = unprivileged
    stranger = ready(spawn(workload("caller.c")))

    result = daemon.ctl("start", "big", "--pid", target.pid, "--buffer-size", "64M", status=1)
    assert "Can't lock 64M" in result.stderr and "ulimit -l" in result.stderr
    reply = daemon.request("Start", name="theirs", pid=[stranger.pid])
    assert reply["error"] == "io.tracerd.PermissionDenied"
    result = daemon.ctl("start", "silent", "--pid", target.pid, "-e", "context-switches", status=1)
    assert "forbids tracing the kernel" in result.stderr
    assert held(daemon) == (0, 0)

    session = daemon.start("own", pid=[target.pid], frequency=999)
    assert "leaves out the kernel" in " ".join(session["warnings"])
    assert descriptors(daemon, "own")
    tell(target, 10 ** 12)
    daemon.wait_for("own", lambda status: status["samples"] >= 20)
    daemon.stop("own")
    rows = daemon.ctl_json("report", "own")["rows"]
    assert "make_calls" in {row["name"] for row in rows}
