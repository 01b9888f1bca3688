"""Stacks that are recorded on arm64, and read on this machine."""

import re
import struct

import pytest

from guest.rig.arm64 import SYSROOT
from harness.arm64 import AN_HOUR, NO_FRAME_POINTERS, SIGNED, musl_workload
from harness.known_chain import CHAIN
from harness.programs import arm64_workload
from harness.stacks import TRUNCATED, UNKNOWN, assert_chain, callers, our_stacks
from harness.stepped import check_steps, mapping_records

ENDLESS = f"-DMILLISECONDS={AN_HOUR}"
LAZY = "-Wl,-z,lazy"


def read_steps(data):
    at = 0
    while at < len(data):
        *registers, depth, size = struct.unpack_from("<35Q", data, at)
        chain = struct.unpack_from(f"<{depth}Q", data, at + 35 * 8)
        at += (35 + depth) * 8 + size
        yield registers, data[at - size:at], [registers[32], *reversed(chain)]


STEPPED = {
    "no frame pointers": lambda: arm64_workload("every_frame.c", *NO_FRAME_POINTERS, LAZY),
    "signed": lambda: arm64_workload("every_frame.c", *SIGNED, "-Wl,-z,now"),
    "musl": lambda: musl_workload("every_frame.c"),
}


@pytest.mark.parametrize("kind", STEPPED)
def test_every_instruction_unwinds_to_its_true_callers(machine, folder, kind):
    machine.run(arm64_workload("arm64_stepper.c"), STEPPED[kind](), cwd=machine.folder)
    mappings = mapping_records((machine.folder / "maps").read_text(),
                               (machine.folder / "vdso").read_bytes(), folder / "store", SYSROOT)
    steps = list(read_steps((machine.folder / "steps").read_bytes()))
    found = check_steps(folder, "aarch64", mappings, steps, 1 if kind == "musl" else 3)

    leaves = {sample["stack"][0]["symbol"] for sample in found}
    assert {"no_frame", "handler", "__kernel_clock_gettime"} <= leaves
    assert leaves & {"__kernel_rt_sigreturn", "__restore"}
    assert ("qsort@plt" in leaves) == (kind != "musl")
    assert kind != "signed" or any(registers[30] >> 48 for registers, _, _ in steps)


@pytest.mark.parametrize("flags", [NO_FRAME_POINTERS, SIGNED], ids=str)
def test_a_known_chain_is_whole(sampler, flags):
    words = sampler.sample(arm64_workload("known_chain.c", *flags), AN_HOUR)
    assert_chain(our_stacks(*words), *CHAIN)


@pytest.mark.parametrize("library, kind, root", [
    ("glibc", "signal", "_start"), ("glibc", "thread", UNKNOWN),
    ("musl", "signal", "libc_start_main_stage2"), ("musl", "thread", "__clone")])
def test_work_in_the_c_library_is_whole(sampler, library, kind, root):
    build = musl_workload if library == "musl" else arm64_workload
    stacks = our_stacks(*sampler.sample(build("library_work.c", ENDLESS), kind, count=200))
    chain = r" handler \w+ .*raise main" if kind == "signal" else ""

    assert len(stacks) >= 200
    assert [stack for stack in stacks
            if stack[-1] != root or not re.search(f"work{chain} ", " ".join(stack))] == []


@pytest.mark.parametrize("kind, root", [
    ("planted", ("finish",)), ("described", ("finish_described",)), ("zeroed", ()),
    ("called", ("start_called",)), ("makecontext", ("__startcontext",))])
def test_a_coroutines_stack_is_whole_at_its_own_root(sampler, kind, root):
    words = sampler.sample(arm64_workload("stack_roots.c", "-static", ENDLESS), kind, count=20)
    assert callers(our_stacks(*words), "spin") == {("coroutine", *root)}


@pytest.mark.parametrize("kind, chains", [
    ("deep-thread", {("descend",) * 51 + ("first", "take_turns", UNKNOWN, UNKNOWN),
                     ("descend",) * 52 + ("second", "take_turns", UNKNOWN, UNKNOWN)}),
    ("below", {("below", "main", UNKNOWN, "__libc_start_main", "_start")}),
    ("trampoline", {(UNKNOWN, "through_trampoline", "main", UNKNOWN, "__libc_start_main",
                     "_start")})], ids=["deep", "large", "generated"])
def test_a_caller_that_the_kernels_copy_does_not_give_is_found(sampler, kind, chains):
    words = sampler.sample(arm64_workload("far_frames.c"), kind, waits_for_line=True, frequency=49)
    assert {chain for chain in callers(our_stacks(*words), "spin")
            if TRUNCATED not in chain} == chains
