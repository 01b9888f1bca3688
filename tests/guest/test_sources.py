"""Targets and events that need the whole machine, a trace PMU, or CPUs that come and go."""

import json
import signal

import pytest

from harness.programs import tracectl_json, wait_until, workload
from harness.targets import (GETPPID, ask, buffers, descriptors, probe_hits_in_pairs, ready, tally,
                             tell)

PT = "intel_pt//u"
CPU1 = "/sys/devices/system/cpu/cpu1/online"


def caller(machine, threads=1, name=None):
    return ready(machine.spawn(workload("caller.c", name=name), threads))


def pin(machine, process, cpu):
    machine.run("busybox", "taskset", "-p", 1 << cpu, process.pid)


def branch_sources(daemon, name):
    """The symbols that stock perf's decoded branches lie in, and its errors."""
    lines = [line for file in daemon.files(name)
             for line in daemon.perf_script(file, "--itrace=be", "-F", "ip,sym")]
    errors = [line for line in lines if "trace error" in line]
    return {line.split()[-1] for line in lines if line not in errors}, errors


def calls_made(daemon, file):
    """By the workload's make_calls, as stock perf decodes them."""
    lines = [line.split() for line in daemon.perf_script(file, "--itrace=b", "-F", "flags,ip,sym")]
    return sum(words[0] == "call" and words[-1] == "make_calls" for words in lines)


@pytest.mark.parametrize("event", [PT, "intel_pt//"])
def test_each_thread_has_one_trace_buffer_and_each_cpu_at_most_one(machine, event):
    daemon = machine.daemon()
    targets = [caller(machine, 2), caller(machine, 2)]
    daemon.start("pt", pid=[target.pid for target in targets], per_thread=True, event=[event])
    mapped = buffers(descriptors(daemon, "pt"))
    tids = machine.shell(f"ls /proc/{targets[0].pid}/task; ls /proc/{targets[1].pid}/task").stdout

    assert sorted(str(entry["tid"]) for entry in mapped if entry["cpu"] < 0) == sorted(tids.split())
    cpus = [entry["cpu"] for entry in mapped if entry["cpu"] >= 0]
    assert len(cpus) == len(set(cpus))
    assert bool(cpus) == (event != PT)


def test_tracing_cpu_0_sees_a_mapping_made_on_cpu_1(machine):
    daemon = machine.daemon()
    target = ready(machine.spawn(workload("migrant.c")))
    daemon.start("pt", pid=[target.pid], cpu="0", event=[PT])
    tell(target)
    assert target.wait() == 0
    daemon.wait_ended("pt")
    symbols, errors = branch_sources(daemon, "pt")

    assert errors == []
    assert any("ilogb" in symbol for symbol in symbols)
    assert not any("dlopen" in symbol for symbol in symbols)


def test_an_address_filter_keeps_one_function(machine):
    daemon = machine.daemon()
    target = caller(machine)
    daemon.start("pt", pid=[target.pid],
                 event=[f"{PT} if filter make_calls @ {workload('caller.c')}"])
    ask(target, 3)
    daemon.stop("pt")
    symbols, errors = branch_sources(daemon, "pt")

    assert errors == []
    assert symbols - {"[unknown]"} == {"make_calls"}


def test_spaces_separate_address_filters_as_commas_do(machine):
    program = workload("caller.c")
    daemon = machine.daemon()
    target = caller(machine)
    daemon.start("pt", pid=[target.pid],
                 event=[f"{PT} if filter make_calls @ {program} filter main @ {program}"])
    ask(target, 3)
    daemon.stop("pt")

    assert branch_sources(daemon, "pt")[0] - {"[unknown]"} == {"make_calls", "main"}


@pytest.mark.guest
def test_record_keeps_changes_to_the_kernels_code(machine):
    setting = "/proc/sys/kernel/sched_schedstats"
    machine.set(setting, 0)
    machine.tracectl("record", "-e", "intel_pt//k", "--", "sh", "-c", f"echo 1 >{setting}")
    records = json.loads(machine.tracectl("--json", "dump", "--stats", "perf.data").stdout)

    assert records["records"]["TEXT_POKE"] > 0


def test_a_full_trace_buffer_is_counted_marked_and_recovered_from(machine):
    daemon = machine.daemon()
    target = caller(machine)
    daemon.start("pt", pid=[target.pid], per_thread=True, event=["intel_pt/psb_period=0/u"],
                 aux_size=16 << 10)
    daemon.process.send_signal(signal.SIGSTOP)
    ask(target, 3000)
    daemon.process.send_signal(signal.SIGCONT)
    before = daemon.wait_for("pt", lambda status: status["aux_lost"])
    ask(target, 0)
    daemon.call("Rotate", name="pt")
    ask(target, 250)
    session = daemon.stop("pt")
    files = daemon.files("pt")

    assert session["aux_lost"] == before["aux_lost"] == 1
    assert any("PERF_RECORD_AUX " in line and "[T" in line
               for file in files for line in daemon.perf_script(file, "-D", "--no-itrace"))
    # Those before the first PSB can't be decoded.
    assert 0 < calls_made(daemon, files[-1]) <= 250


def test_a_busy_trace_pmu_names_the_session_that_holds_it(machine):
    daemon = machine.daemon()
    target = caller(machine)
    daemon.start("holder", pid=[target.pid], event=[PT])
    for options in ({"pid": [target.pid]}, {"all": True}):
        reply = daemon.request("Start", name="second", event=[PT], **options)
        assert reply["error"] == "io.tracerd.Busy"
        assert "holder" in str(reply["parameters"])
    daemon.stop("holder")

    assert daemon.start("second", pid=[target.pid], event=[PT])["state"] == "running"


@pytest.mark.guest("unstable_tsc")
def test_an_unstable_tsc_is_explained_and_its_cure_works(machine):
    daemon = machine.daemon()
    target = caller(machine)
    reply = daemon.request("Start", name="pt", pid=[target.pid], event=[PT])
    assert reply["error"] == "io.tracerd.Unsupported"
    assert "TSC" in reply["parameters"]["message"]
    assert "TSC" in daemon.ctl("doctor", status=None).stdout

    daemon.start("pt", pid=[target.pid], event=["intel_pt/tsc=0/u"], per_thread=True)
    ask(target, 3)
    daemon.stop("pt")
    assert "make_calls" in branch_sources(daemon, "pt")[0]


@pytest.mark.guest
def test_the_whole_machine_is_sampled_with_names_old_and_new(machine):
    daemon = machine.daemon()
    old = caller(machine, name="old")
    daemon.start("all", all=True, event=[GETPPID])
    daemon.start("clock", all=True, frequency=199)
    ask(old, 30)
    ask(caller(machine, name="new"), 20)
    daemon.stop("all")
    tell(old, 10 ** 12)
    start = daemon.status("clock")["samples"]
    daemon.wait_for("clock", lambda status: status["samples"] > start + 100)
    daemon.stop("clock")

    counts = tally(daemon, "all", "comm")
    assert (counts["old"], counts["new"]) == (30, 20)
    stacks = "\n".join(daemon.perf_script(daemon.files("clock")[0], "-c", "old", "-F", "ip,sym"))
    assert "make_calls" in stacks and "do_syscall_64" in stacks

    # The daemon's totals tell the idle loop from interrupts as tracectl does by its stacks.
    words = ["history", daemon.files("clock")[0]["path"], "--step", "1m"]
    by_totals, by_samples = tracectl_json(*words), tracectl_json(*words, "--no-cache")
    measures = {measure["name"]: measure["value"] for measure in by_totals["measures"]}
    assert by_totals == by_samples and measures["cpu"] < measures["cpu-clock"]


@pytest.mark.guest
def test_where_cpus_are_the_target_a_trigger_fires_on_those_alone(machine):
    daemon = machine.daemon()
    target = caller(machine)
    daemon.start("one", cpu="1", event=["dummy"], trigger=[f'event:{GETPPID} if comm == "caller"'])
    for cpu, calls in ((0, 7), (1, 3)):
        pin(machine, target, cpu)
        ask(target, calls)
    session = daemon.stop("one")

    assert (session["triggers"], session["triggers_suppressed"]) == (1, 2)


@pytest.mark.guest
@pytest.mark.parametrize("event", [GETPPID, PT])
def test_a_cgroup_is_recorded_with_its_descendants_and_newcomers(machine, event):
    daemon = machine.daemon()
    group = f"/sys/fs/cgroup/{machine.scratch.name}"
    inside, outside = caller(machine, name="step-in"), caller(machine, name="step-out")
    machine.shell(f"echo +pids >/sys/fs/cgroup/cgroup.subtree_control; mkdir -p {group}/below")
    daemon.start("group", cgroup=machine.scratch.name, event=[event], trigger=["exit"])
    machine.write(f"{group}/below/cgroup.procs", inside.pid)
    ask(inside, 12)
    ask(outside, 7)
    daemon.wait_for("group", lambda status: status["samples"] or status["aux_bytes"])
    inside.communicate()
    daemon.wait_for("group", lambda status: status["triggers"])
    machine.shell(f"rmdir {group}/below {group}")

    assert daemon.wait_ended("group")["reason"] == "target-exited"
    if event == PT:
        symbols, errors = branch_sources(daemon, "group")
        assert "make_calls" in symbols and errors == []
    else:
        assert tally(daemon, "group", "comm") == {"step-in": 12}


@pytest.mark.guest
def test_a_kprobe_counts_in_a_forking_threaded_target(machine):
    daemon = machine.daemon()
    target = machine.spawn(workload("family.c"))
    target.stdout.readline()
    reply = daemon.request("Start", name="k", pid=[target.pid], event=["kprobe:no_such_function"])
    assert "no_such_function" in reply["parameters"]["message"]
    daemon.start("k", pid=[target.pid], event=["kprobe:__do_sys_getppid"])

    assert target.communicate("\n")[0] == "unharmed\n"
    assert daemon.wait_ended("k")["samples"] == 150


@pytest.mark.guest
def test_a_uprobe_outlasts_the_end_of_a_sibling_process_on_debians_kernel(machine):
    assert probe_hits_in_pairs(machine.daemon(), machine.spawn) == [20, 20]


@pytest.mark.guest
def test_every_kind_of_session_follows_a_cpu_that_comes_and_goes(machine):
    daemon = machine.daemon()
    target = caller(machine)
    sessions = {
        "all": {"all": True, "event": [f'{GETPPID} if comm == "caller"']},
        "pid": {"pid": [target.pid], "event": [GETPPID], "trigger": [f"event:{GETPPID}"]},
        "thread": {"pid": [target.pid], "event": [GETPPID], "per_thread": True},
        "pt": {"pid": [target.pid], "event": [PT]},
    }
    machine.set(CPU1, 0)
    for name, options in sessions.items():
        daemon.start(name, **options)
    assert {entry["cpu"] for entry in descriptors(daemon, "all")} == {0}

    # The second time, it is back before the daemon can have seen it go.
    for returns, script in enumerate((f"echo 1 >{CPU1}", f"echo 0 >{CPU1}; echo 1 >{CPU1}"), 1):
        machine.shell(script)
        wait_until(lambda: all(daemon.status(name)["gaps"] >= returns
                               for name in ("all", "pid", "pt")), "the CPU to be traced")
        pin(machine, target, 1)
        ask(target, 10)
    daemon.start("away", pid=[target.pid], cpu="1")
    machine.write(CPU1, 0)
    for name in ("all", "away"):
        wait_until(lambda: {entry["cpu"] for entry in descriptors(daemon, name)} == {0})
    ask(target, 5)
    assert daemon.stop("away")["reason"] == "request"
    ended = {name: daemon.stop(name) for name in sessions}

    for name in ("all", "pid", "thread"):
        assert tally(daemon, name, "cpu") == {"[001]": 20, "[000]": 5}
    assert ended["pid"]["triggers"] + ended["pid"]["triggers_suppressed"] == 25
    assert sum(calls_made(daemon, file) for file in daemon.files("pt")) == 25
