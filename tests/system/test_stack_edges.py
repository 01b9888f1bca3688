"""Stacks through code that has no frame information, and stacks with roots of their own."""

import pytest

from harness.programs import WORKLOADS, run, tracectl, workload
from harness.stacks import TRUNCATED, UNKNOWN, assert_chain, callers, our_stacks


def record(folder, *command, options=()):
    path = folder / "perf.data"
    tracectl("record", "-o", path, *options, "--", *command, cwd=folder)
    return path


@pytest.mark.parametrize("kind, root", [("planted", ("finish",)), ("zeroed", ()),
                                        ("described", ("finish_described",)),
                                        ("called", ("start_called",)),
                                        ("makecontext", ("__start_context",))])
def test_a_coroutines_stack_is_whole_at_its_own_root(folder, kind, root):
    stacks = our_stacks(record(folder, workload("stack_roots.c", "-static"), kind))
    assert callers(stacks, "spin") == {("coroutine", *root)}


def test_a_new_thread_has_no_caller(folder):
    stacks = our_stacks(record(folder, workload("stack_roots.c", "-static"), "clone",
                               options=["-F", 10000]))
    above = {tuple(stack[1:]) for stack in stacks if stack[:1] in (["clone"], ["__clone"])}
    assert () in above
    assert {chain[0] for chain in above - {()}} <= {"main", "make_children"}
    assert not any(TRUNCATED in chain for chain in above)


@pytest.mark.parametrize("flags", [(), ("-fno-omit-frame-pointer",), ("-O0",), ("-Os",)], ids=str)
def test_a_program_with_no_frame_information_has_its_chain(folder, flags):
    program = workload("known_chain.c", "-g0", "-fno-asynchronous-unwind-tables", *flags)
    assert_chain(our_stacks(record(folder, program, 40)), "inner", "middle", "outer", "main")


@pytest.mark.parametrize("link", ["-static", "-pie"])
@pytest.mark.parametrize("kind", ["main", "thread", "signal"])
def test_musl_has_whole_stacks(folder, link, kind):
    run("musl-gcc", "-O2", "-D_GNU_SOURCE", link, WORKLOADS / "library_work.c", "-o",
        folder / "work")
    stacks = our_stacks(record(folder, folder / "work", kind, options=["-F", 4000]))
    working = [stack for stack in stacks if "work" in stack]
    assert len(working) > 0.95 * len(stacks) > 400
    (above,) = {tuple(stack[stack.index("work") + 1:]) for stack in working}
    if link == "-pie":
        assert TRUNCATED not in above and ("main" in above) == (kind != "thread")
    elif kind == "thread":
        assert above == ("start", "__clone")
    else:
        assert above[-3:] == ("main", "libc_start_main_stage2", "_start")
        assert above[:-3] == (() if kind == "main" else
                              ("handler", "__restore_rt", "__restore_sigs", "raise"))
    assert {stack[stack.index("work") - 1] for stack in working if stack[0] != "work"} <= {
        "qsort", "qsort_r", "__qsort_r", "snprintf", "strtod", "clock_gettime", "__clock_gettime",
        "touch_stack", "snprintf@plt", "strtod@plt", "qsort@plt", "clock_gettime@plt",
        *([UNKNOWN] if link == "-pie" else [])}
