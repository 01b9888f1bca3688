"""Intel PT in files: rotation and snapshots, judged by stock perf and a ptrace log."""

import re
import struct
from pathlib import Path

import pytest

from guest.rig.steps import branches_program, perf_instructions, single_step_log
from harness.programs import perf, workload
from harness.pt_packets import psb

EVENT = "intel_pt/psb_period=0/u"
MARKER_CALLS = 200
BUFFERS = pytest.mark.parametrize("per_thread", [False, True], ids=["per-cpu", "per-thread"])


def start_at_exec(machine, daemon, name, program, **options):
    """Attaches to a shell that is about to become the program, which stays in one buffer."""
    process = machine.spawn("taskset", "1", "sh", "-c", f"echo ready; read go; exec {program}")
    assert process.stdout.readline() == "ready\n"
    daemon.start(name, pid=[process.pid], event=[EVENT], on_exec=True, **options)
    process.stdin.write("\n")
    return process


def instructions(daemon, files):
    return [address for file in files
            for address in perf_instructions(file["path"], daemon.binaries)]


@BUFFERS
def test_rotation_loses_no_call_and_repeats_none(machine, per_thread):
    rounds = 7
    daemon = machine.daemon()
    process = machine.spawn(workload("markers.c", "-pie", "-fPIE", name="step-markers"))
    marker = int(process.stdout.readline(), 16)
    daemon.start("calls", pid=[process.pid], event=[EVENT], per_thread=per_thread)
    for _ in range(rounds):
        process.stdin.write("\n")
        daemon.call("Rotate", name="calls")
        assert process.stdout.readline() == "done\n"
        daemon.call("Rotate", name="calls")
    process.stdin.close()
    assert daemon.wait_ended("calls")["aux_lost"] == 0

    counts = [instructions(daemon, [file]).count(marker) for file in daemon.files("calls")]
    assert sum(counts) == (3 * rounds + 2) * MARKER_CALLS
    assert sum(count > 0 for count in counts) > 5


@pytest.mark.guest
def test_a_fast_trace_reaches_the_file_unchanged(machine):
    """Enough to be written straight from the kernel's buffer, and to wrap it."""
    periods = [psb() + bytes([4 + 2 * (number % 125)]) * 5000 for number in range(40)]
    (machine.folder / "trace").write_bytes(b"".join(periods))
    daemon = machine.daemon()
    daemon.start("s", cpu="1", event=["intel_pt//u"], aux_size=512 << 10)
    for _ in range(3):
        machine.shell(f"taskset 2 cat {machine.folder}/trace >/dev/stand-in-pt")
        daemon.call("Pause", name="s")
        daemon.call("Resume", name="s")
    assert daemon.stop("s")["aux_lost"] == 0

    [file] = daemon.files("s")
    data, written = Path(file["path"]).read_bytes(), b""
    for found in re.finditer(rb"(?s)G\0\0\0\0\0000\0(.{40})", data):
        size, padding = struct.unpack("Q28xI", found[1])
        written += data[found.end():found.end() + size - padding]
    assert written == b"".join(periods) * 3


@pytest.mark.guest
def test_a_cpu_wide_trace_is_exact_across_rotations(machine):
    program = branches_program()
    daemon = machine.daemon()
    daemon.start("wide", all=True, event=[EVENT])
    for _ in range(2):
        process = machine.spawn(program)
        process.stdin.close()
        daemon.call("Rotate", name="wide")
        process.wait()
        daemon.call("Rotate", name="wide")
    daemon.stop("wide")
    found = instructions(daemon, daemon.files("wide"))
    assert sorted(found) == sorted(single_step_log(program) * 2)


@BUFFERS
@pytest.mark.parametrize("aux_size", [8 << 10, 1 << 20], ids=["wrapped", "not-wrapped"])
def test_a_snapshot_starts_at_a_psb_and_holds_no_stale_bytes(machine, per_thread, aux_size):
    program = branches_program()
    log = single_step_log(program)
    daemon = machine.daemon()
    process = start_at_exec(machine, daemon, "ring", program, mode="ring", aux_size=aux_size,
                            per_thread=per_thread)
    process.stdin.close()
    daemon.wait_ended("ring")

    [file] = daemon.files("ring")
    found = instructions(daemon, [file])
    assert found == log[-len(found):]
    assert (len(found) < len(log)) == (aux_size < 1 << 20)
    firsts = re.findall(r"(?m)^\.  00000000:  (?:[0-9a-f]{2} )+ *(\w+)",
                        perf("script", "-D", "-i", file["path"]).stdout)
    assert set(firsts) == {"PSB"}


def test_every_file_that_traces_the_kernel_lists_one_copy_of_its_text(machine):
    daemon = machine.daemon()
    process = machine.spawn(branches_program())
    daemon.start("kernel", pid=[process.pid], event=["intel_pt//"])
    daemon.call("Rotate", name="kernel")
    daemon.stop("kernel")

    files = daemon.files("kernel")
    [key] = {f"{path.parts[-3]}{path.parts[-2]}"
             for path in daemon.binaries.glob(".build-id/*/*/kcore")} & set(files[0]["binaries"])
    assert [file["binaries"].count(key) for file in files] == [1, 1]


def test_perf_takes_the_fields_of_a_trace_from_a_file_that_happens_to_hold_none(machine):
    daemon, sleeper = machine.daemon(), machine.spawn("sh", "-c", "echo ready; read never")
    sleeper.stdout.readline()
    daemon.start("idle", pid=[sleeper.pid], event=[EVENT])
    daemon.call("Rotate", name="idle")
    daemon.stop("idle")
    last = daemon.files("idle")[-1]

    assert "AUXTRACE size" not in perf("report", "-D", "-i", last["path"]).stdout
    assert daemon.perf_script(last, "--itrace=b", "-F", "+addr") == []
