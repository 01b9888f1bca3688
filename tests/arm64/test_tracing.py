"""Probes, triggers, waits and `trace` on arm64."""

import pytest

from guest.rig.arm64 import SYSROOT
from harness import strace
from harness.arm64 import SIGNED, session
from harness.programs import arm64_workload, json_lines, tracectl_json
from harness.stacks import name_of, samples, user_frames
from harness.targets import ready, tell
from harness.waits import timed


def shop_program(*flags):
    return arm64_workload("shop.c", "-idirafter", SYSROOT / "usr/include/aarch64-linux-gnu", *flags)


def serve(sampler, program, requests, **options):
    """Gives the status of the session, which has stopped."""
    name, target = next(sampler.names), ready(sampler.machine.spawn(program))
    sampler.daemon.start(name, pid=[target.pid], **options)
    for request in requests:
        tell(target, request)
        target.stdout.readline()
    return sampler.daemon.stop(name)


@pytest.mark.parametrize("flags", [SIGNED, ("-O0",)], ids=str)
def test_probes_give_the_values_and_the_callers_that_the_target_had(sampler, flags):
    program = shop_program(*flags)
    status = serve(sampler, program, ["order café 70000 0"], stacks="dwarf", event=[
        f"usdt:{program}:shop:order__start item=arg1:string",
        f"uprobe:{program}:pack name=+0(+0(%x0)):string label=arg2:string n=arg3:s32",
        f"uretprobe:{program}:pack $retval:s32"])
    start, entry, result = samples(*session(sampler.daemon, status["name"]))

    assert [start["fields"][name] for name in ("item", "arg2", "arg3", "arg4")] == \
        ["café", -70000, 1, 42]
    assert entry["fields"] == {"name": "café", "label": "box", "n": 70000}
    assert result["fields"] == {"retval": -70000}
    assert [name_of(frame) for frame in user_frames(start)][:2] == ["order", "main"]
    assert not start["truncated"]


def test_a_kprobe_gives_its_values(machine):
    machine.tracectl("record", "-e", "kprobe:getname_flags path=arg1:ustring", "--",
                     arm64_workload("syscall_tour.c"), "odd")
    machine.fetch()

    assert [sample["fields"]["path"] for sample in samples(machine.scratch / "perf.data")][-2:] == \
        ["first name", "other name"]


@pytest.mark.parametrize("trigger, flags", [
    ("slow:order>2s", SIGNED), ("slow:order>2s", ("-O0",)),
    ("slow:usdt:{}:shop:order__start..order__done>2s", SIGNED)], ids=str)
def test_only_the_slow_call_gives_a_snapshot(sampler, trigger, flags):
    program = shop_program(*flags)
    status = serve(sampler, program, ["many 30", "order tea 1 2100", "many 30"], mode="ring",
                   event=["cpu-clock:u"], trigger=[trigger.format(program)], trigger_gap=0)

    assert (status["triggers"], status["triggers_suppressed"]) == (1, 0)
    assert [file["trigger"]["covers_call"] for file in sampler.daemon.files(status["name"])
            if file["reason"] == "trigger"] == [True]


@pytest.mark.parametrize("prefix", [(), ("setpriv", "--bounding-set=-sys_admin,-bpf")],
                         ids=["bpf", "no-bpf"])
def test_known_waits_match_their_own_clocks(machine, prefix):
    machine.set("/proc/sys/kernel/perf_event_paranoid", 2)  # Debian's 3 asks for CAP_SYS_ADMIN.
    daemon = machine.daemon(prefix=prefix)
    target = ready(machine.spawn(arm64_workload("known_waits.c", "-fomit-frame-pointer")))
    started = daemon.start("s", pid=[target.pid], waits=True)
    own = timed(target, "lock 2000") | timed(target, "hang 1000")
    daemon.stop("s")
    report = tracectl_json("report", *session(daemon), "--measure", "wall")
    found = {row["name"]: row["total_value"] for row in report["rows"]}

    assert any("without BPF" in text for text in started["warnings"]) == bool(prefix)
    assert {name: found[name] for name in own} == pytest.approx(own, rel=0.05)
    assert found["sleep_for_ever"] >= sum(own.values())
    assert "[truncated]" not in found


def test_trace_agrees_with_strace(machine):
    result = machine.tracectl("trace", "--json", "--", *strace.STRACE, machine.scratch / "log",
                              arm64_workload("syscall_tour.c"))
    machine.fetch()

    assert strace.compare(machine.scratch / "log", json_lines(result.stdout))[0] > 60
