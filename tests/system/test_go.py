"""Debian's Go. tests/runtimes has the same checks for other versions."""

import pytest

from harness import go_checks
from harness.stacks import TRUNCATED, UNKNOWN, our_stacks

GO = "go"


@pytest.mark.parametrize("kind", go_checks.BUILDS)
def test_a_program_that_splits_its_time_3_to_1_reads_so(folder, kind):
    go_checks.check_shares(GO, folder, kind)


def test_stacks_go_through_the_system_stack_to_the_goroutines_start(folder):
    go_checks.check_system_stack(GO, folder)


def test_frame_pointers_alone_lead_back_to_the_goroutine(folder):
    """A small stack-size turns the stack reader off. Before Go 1.21, one caller is unknown."""
    app = go_checks.build(GO, folder)
    stacks = our_stacks(go_checks.record(folder, app, "system", 200,
                                         options=["--stack-size", "16K"]))
    chains = [stack[stack.index("runtime.callers.func1") + 1:] for stack in stacks
              if "runtime.callers.func1" in stack and TRUNCATED not in stack]
    assert len(chains) > 0.8 * len(stacks) > 100
    for chain in chains:
        assert chain[0] == "runtime.systemstack" and chain[1] in (UNKNOWN, "runtime.callers")
        assert chain[2:] == ["main.system", *go_checks.ROOT]


def test_names_lines_and_inlined_calls_are_those_of_gos_own_profiler(folder):
    go_checks.check_beside_gos_profiler(GO, folder)


def test_perfs_recordings_of_a_stripped_program_have_names(folder):
    go_checks.check_perfs_recording(GO, folder)


@pytest.mark.no_sanitizer
def test_the_compilers_stacks_are_whole_and_named(folder):
    go_checks.check_the_compiler(GO, folder)
