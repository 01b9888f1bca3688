"""Stacks that are recorded on arm64, and read on this machine."""

from harness.known_chain import CHAIN
from harness.programs import arm64_workload
from harness.stacks import assert_chain, our_stacks


def test_a_chain_without_frame_pointers_is_whole(machine):
    program = arm64_workload("known_chain.c", "-fomit-frame-pointer")
    machine.tracectl("record", "-e", "cycles", "-F", 200, "--", program, 300)
    machine.fetch()
    assert_chain(our_stacks(machine.scratch / "perf.data",
                            "--binaries", machine.scratch / ".debug"), *CHAIN)
