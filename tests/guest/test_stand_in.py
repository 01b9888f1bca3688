"""The stand-in PMU is judged by stock perf and ptrace before it is trusted to judge tracerd."""

import re
from collections import Counter

import pytest

from guest.rig.steps import branches_program, perf_instructions, single_step_log
from harness.programs import perf, run, workload

pytestmark = pytest.mark.guest


def packets(path):
    """(name, rest of the line) for each packet, from perf's dump."""
    return re.findall(r"(?m)^\.  [0-9a-f]{8}:  (?:[0-9a-f]{2} )+ *([A-Z][\w.]+) ?(.*)$",
                      perf("script", "-D", "-i", path).stdout)


def disassembly(program):
    """The mnemonic at each address, in order."""
    listing = run("objdump", "-d", "--no-show-raw-insn", program).stdout
    return {int(address, 16): mnemonic
            for address, mnemonic in re.findall(r"(?m)^ +([0-9a-f]+):\t(\w+)", listing)}


def test_compressed_returns_and_psbs_in_mid_block_decode_to_the_single_step_log(machine):
    program = branches_program()
    log = single_step_log(program)
    mnemonics = disassembly(program)
    recording = machine.perf_record("-e", "intel_pt/psb_period=0/u", program)
    assert perf_instructions(recording) == log

    found = packets(recording)
    returns = sum(mnemonics[address] == "ret" for address in log)
    assert Counter(name for name, _ in found)["TIP"] < returns / 2
    after_branches = {after for before, after in zip(log, log[1:])
                      if re.match("j|call|ret", mnemonics[before])}
    psb_addresses = {int(rest, 16) for (name, rest), (following, _) in zip(found, found[1:])
                     if (name, following) == ("FUP", "PSBEND")}
    assert psb_addresses - after_branches


def test_noretcomp_gives_each_return_its_target(machine):
    program = branches_program()
    log = single_step_log(program)
    mnemonics = disassembly(program)
    recording = machine.perf_record("--per-thread", "-e", "intel_pt/noretcomp/u", program)
    assert perf_instructions(recording) == log
    returns = sum(mnemonics[address] == "ret" for address in log)
    assert Counter(name for name, _ in packets(recording))["TIP"] >= returns


def test_an_address_filter_keeps_one_function(machine):
    program = branches_program()
    start, size = (int(word, 16) for word in re.search(
        r"(?m)^(\w+) (\w+) . collatz_length$", run("nm", "-S", program).stdout).groups())
    recording = machine.perf_record("--per-thread", "-e", "intel_pt//u", "--filter",
                                    f"filter collatz_length @ {program}", program)
    inside = [address for address in single_step_log(program) if start <= address < start + size]
    assert inside and perf_instructions(recording) == inside


def test_a_cpu_wide_event_steps_only_the_programs_named_for_it(machine):
    program = branches_program()
    recording = machine.perf_record("-a", "-e", "intel_pt//u", "--", "sh", "-c",
                                    f"{program} & {program}; wait")
    assert Counter(perf_instructions(recording)) == Counter(single_step_log(program) * 2)


def test_a_stepped_program_lives_through_a_uprobe(machine):
    program = branches_program()
    address = re.search(r"(?m)^(\w+) . marker$", run("nm", program).stdout)[1]
    probes = "/sys/kernel/tracing/uprobe_events"
    machine.cleanups.callback(machine.write, probes, "")
    machine.write(probes, f"p:stand_in/marker {program}:{int(address, 16) - 0x400000:#x}")
    recording = machine.perf_record("-e", "intel_pt//u,stand_in:marker", program)
    events = perf("script", "-i", recording, "--no-itrace", "-F", "event").stdout
    assert events.count("stand_in:marker") == 200


def test_a_config_that_the_driver_refuses_is_refused(machine):
    """A reserved bit, branch without pt, fup_on_ptw without ptw, and periods that it lacks."""
    wrong = [1 << 2, 1 << 13, 1 << 5, 1 << 9 | 1 << 14, 6 << 24]
    kind = int(machine.read("/sys/bus/event_source/devices/intel_pt/type"))
    answers = machine.run(workload("open_events.c"), kind, 1 | 1 << 13, *wrong).stdout
    assert answers.splitlines() == ["Success"] + ["Invalid argument"] * len(wrong)
