"""Call stacks, and the kernel's code, in traces from libipt's encoder."""

import pytest

from guest.rig.steps import perf_instructions
from harness.pt_files import (KERNEL_BASE, PID, Code, Trace, call_paths, flow, instructions, only,
                              report_rows)
from harness.pt_packets import disable, enable, fup, pip, psb, tip, tnt, tsc

NOP5 = bytes.fromhex("0f1f440000")


def user_trace(folder, code, *packets, **options):
    trace = Trace(code, **options)
    trace.aux(psb(1000), *packets)
    return trace.write(folder / "perf.data")


def test_a_trace_that_begins_deep_finds_its_callers_as_they_return(folder):
    code = Code(folder / "program", main="call outer; call leaf; syscall", outer="call inner; ret",
                inner="call leaf; ret", leaf="ret")
    path = user_trace(folder, code, enable(code.inner[0]), tsc(1100), tnt("T"), tsc(1300),
                      tip(code.outer[1]), tsc(1700), tip(code.main[1]), tnt("T"), disable())
    assert call_paths(path) == {"main": 0, "main;outer": 0, "main;outer;inner": 0,
                                "main;outer;inner;leaf": 1, "main;leaf": 1}
    assert {name: (row["self_ns"], row["total_ns"]) for name, row in report_rows(path).items()} == {
        "main": (0, 700), "outer": (400, 700), "inner": (200, 300), "leaf": (100, 100)}


def test_recursion_counts_its_time_once(folder):
    code = Code(folder / "program", main="call again; syscall", again="jz 1f; call again; 1: ret")
    path = user_trace(folder, code, enable(code.main[0]), tnt("NNT"), tsc(1900), tnt("TTT"),
                      disable())
    row = report_rows(path)["again"]
    assert (row["calls"], row["self_ns"], row["total_ns"], row["total"]) == (3, 900, 900, 8)


def test_tail_calls_replace_their_caller_and_cold_parts_do_not(folder):
    code = Code(folder / "program", **{
        "main": "call first; call last; syscall", "first": "jmp second",
        "second": 'jmp "second.cold"; 1: jmp last', "second.cold": "call last; jmp 1b",
        "last": "ret"})
    path = user_trace(folder, code, enable(code.main[0]), tnt("TTT"), disable())
    assert call_paths(path) == {"main": 0, "main;first": 1, "main;second": 1, "main;last": 2,
                                "main;second;second.cold": 0, "main;second;second.cold;last": 1}


def test_a_retpoline_is_a_jump(folder):
    code = Code(folder / "program", main="call thunk; call leaf; syscall",
                thunk="call 1f; int3; 1: mov %rax, (%rsp); ret", target="call leaf; ret",
                leaf="ret")
    path = user_trace(folder, code, enable(code.main[0]), tip(code.target[0]), tnt("TTT"),
                      disable())
    assert call_paths(path) == {"main": 0, "main;thunk": 1, "main;target": 1,
                                "main;target;leaf": 1, "main;leaf": 1}


def test_an_address_filter_shows_each_call_into_its_range(folder):
    code = Code(folder / "program", main="1: call kept; jmp 1b", kept="call helper; ret",
                helper="call outside; ret", outside="ret")
    visit = [enable(code.kept[0]), disable(code.outside[0]), enable(code.helper[1]), tnt("T"),
             disable(code.main[1])]
    path = user_trace(folder, code, *visit * 3, address_filter="filter 0x1007/0xc@program")
    assert instructions(path) == [code.kept[0], *code.helper, code.kept[1]] * 3
    assert call_paths(path) == {"main": 0, "main;kept": 3, "main;kept;helper": 3,
                                "main;kept;helper;outside": 3}


@pytest.mark.parametrize("branch", ["call", "jmp"])
def test_a_direct_branch_may_leave_a_filter_without_its_address(folder, branch):
    """Erratum SKL014, which every large core has had since Skylake."""
    code = Code(folder / "program", kept=f"call helper; {branch} outside; syscall",
                helper="nop; ret", outside="nop; ret")
    ranges = f"filter 0x2000/0x100@/other,filter 0x1000/{code.outside[0] - code.base}@{code.path}"
    path = user_trace(folder, code, enable(code.kept[0]), tnt("T"), disable(),
                      address_filter=ranges)
    assert instructions(path) == perf_instructions(path) == [
        code.kept[0], *code.helper, code.kept[1]]
    assert flow("branches", path)[-1]["to_symbol"] == "outside"


def test_a_filtered_function_has_its_true_caller_and_only_its_own_time(folder):
    code = Code(folder / "program", kept="jz outside; ret", outside="ret", first="call kept; hlt",
                second="call kept; hlt")
    ways_out = [disable(code.outside[0]), tnt("N") + disable(code.first[1]),
                tnt("N") + disable(code.second[1])] * 3
    path = user_trace(folder, code, *(
        tsc(1000 * i) + enable(code.kept[0]) + tsc(1000 * i + 10) + way
        for i, way in enumerate(ways_out, 1)), address_filter=f"filter 0x1000/0x3@{code.path}")
    assert call_paths(path) == {"kept": 3, "outside": 3, "first": 0, "first;kept": 3, "second": 0,
                                "second;kept": 3}
    assert sum(row["self_ns"] for row in report_rows(path).values()) == 90


def test_a_callback_into_a_filter_nests_in_the_call_that_left_it(folder):
    code = Code(folder / "program", kept="call sort; syscall", callback="jmp tail", tail="ret",
                sort="1: call *%rax; jz 1b; ret")
    path = user_trace(folder, code, enable(code.kept[0]), disable(code.sort[0]),
                      *[enable(code.callback[0]), disable(code.tail[0])] * 3, enable(code.kept[1]),
                      disable(), address_filter=f"filter 0x1000/0x9@{code.path}")
    assert call_paths(path) == {"kept": 1, "kept;sort": 1, "kept;sort;callback": 3,
                                "kept;sort;tail": 3}


def test_time_in_which_a_thread_ran_unseen_goes_to_no_function(folder):
    """As on a CPU that is not traced. A software interrupt is a FUP, and goes on after itself."""
    code = Code(folder / "program", main="call work; syscall",
                work="int $0x80; nop; .fill 32, 1, 0x90; ret")
    path = user_trace(folder, code, enable(code.main[0]), fup(code.work[0]), disable(), tsc(1500),
                      enable(code.work[1]), fup(code.work[2]), disable(), tsc(9_000_000),
                      enable(code.work[-1]), tip(code.main[1]), disable())
    assert call_paths(path) == {"main": 0, "main;work": 1}
    assert report_rows(path)["work"]["self_ns"] == 500


def test_a_call_of_address_zero_is_the_last_call_and_no_error(folder):
    code = Code(folder / "program", main="call *%rax")
    entries = flow("calls", user_trace(folder, code, enable(code.main[0]), tip(0), fup(0),
                                       disable()))
    assert [(entry["type"], entry["symbol"], entry["to"]) for entry in entries] == [
        ("call", "main", "0x0")]


@pytest.mark.parametrize("leaving", ["step", "return", "system call"])
def test_unknown_code_in_the_page_of_uprobes_costs_no_more_than_itself(folder, leaving):
    """The trace begins after the probe was hit, or the code is the kernel's own trampoline."""
    code = Code(folder / "program", main="nop; call leaf; syscall", leaf="ret")
    slot = 0x7fffffffe080
    trace = Trace(code)
    trace.map(None, start=slot & ~0xfff, path="[uprobes]")
    way_out = {"step": fup(slot + 1) + disable() + enable(code.main[1]),
               "return": tip(code.main[1]), "system call": disable() + enable(code.main[1])}
    trace.aux(psb(1000), enable(slot), way_out[leaving], tnt("T"), disable())
    assert instructions(trace.write(folder / "perf.data")) == [
        code.main[1], *code.leaf, code.main[2]]


def test_the_instruction_under_a_uprobe_is_decoded_where_it_belongs(folder):
    code = Code(folder / "program", main="call probed; syscall", probed="add $1, %rax; ret")
    slot = 0x7fffffffe080
    trace = Trace(code)
    trace.map(None, start=slot & ~0xfff, path="[uprobes]")
    trace.aux(psb(1000), enable(code.main[0]), fup(code.probed[0]), disable(), enable(slot),
              fup(slot + 4), disable(), enable(code.probed[1]), tnt("T"), disable())
    path = trace.write(folder / "perf.data")
    assert instructions(path) == [code.main[0], *code.probed, code.main[1]]
    assert call_paths(path) == {"main": 0, "main;probed": 1}


@pytest.fixture
def user(folder):
    return Code(folder / "program", main="call write; call leaf; hlt", write="syscall; ret",
                leaf="nop; ret", handler="call leaf; ret", restorer="syscall")


@pytest.fixture
def kernel(folder):
    return Code(folder / "vmlinux", KERNEL_BASE, start="hlt", entry="call sys_write; sysretq",
                sys_write=".byte 0x0f, 0x1f, 0x44, 0, 0; ret", probe="nop; ret", timer="nop; iretq",
                schedule="call __switch_to; sysretq", __switch_to="nop; ret",
                _entry_trampoline="swapgs; jmp *%rdi")


@pytest.fixture
def trace(user, kernel):
    trace = Trace(user)
    trace.map_kernel(kernel)
    return trace


def test_system_calls_and_interrupts_nest_in_their_caller(folder, user, kernel, trace):
    trace.aux(psb(1000), enable(user.main[0]), tip(kernel.entry[0]), pip(0x5000),
              fup(kernel.sys_write[1]), tip(kernel.timer[0]), tip(kernel.sys_write[1]), tnt("T"),
              tip(user.write[1]), tnt("T"), fup(user.leaf[1]), tip(kernel.timer[0]),
              tip(user.leaf[1]), tnt("T"), fup(user.main[2]), disable())
    path = trace.write(folder / "perf.data")
    assert instructions(path) == [
        user.main[0], user.write[0], kernel.entry[0], kernel.sys_write[0], *kernel.timer,
        kernel.sys_write[1], kernel.entry[1], user.write[1], user.main[1], user.leaf[0],
        *kernel.timer, user.leaf[1]]
    assert call_paths(path) == {
        "main": 0, "main;write": 1, "main;write;entry": 1, "main;write;entry;sys_write": 1,
        "main;write;entry;sys_write;timer": 1, "main;leaf": 1, "main;leaf;timer": 1}


def test_instructions_of_recent_cpus_are_passed(folder, user):
    """wrmsrns, lkgs, cmpoxadd with a displacement, and FRED's return to user mode."""
    codes = [bytes.fromhex(code) for code in
             ["0f01c6", "f20f00f7", "c4e279e08c2478563412", "f30f01ca"]]
    kernel = Code(folder / "vmlinux", KERNEL_BASE, start="hlt",
                  entry=f".byte {','.join(map(str, b''.join(codes)))}")
    trace = Trace(user)
    trace.map_kernel(kernel)
    trace.aux(psb(1000), enable(user.main[0]), tip(kernel.entry[0]), tip(user.write[1]), tnt("T"),
              fup(user.main[1]), disable())
    path = trace.write(folder / "perf.data")
    assert instructions(path)[2:] == [
        *(kernel.entry[0] + len(b"".join(codes[:i])) for i in range(4)), user.write[1]]
    assert flow("branches", path)[3]["kind"] == "sysret"


def test_a_signal_handler_is_entered_from_the_kernel_and_left_through_it(
        folder, user, kernel, trace):
    def system_call(back_to):
        return tip(kernel.entry[0]) + tnt("T") + tip(back_to)

    trace.aux(psb(1000), enable(user.main[0]), system_call(user.handler[0]), tnt("T"),
              tip(user.restorer[0]), system_call(user.write[1]), tip(user.main[1]), tnt("T"),
              fup(user.main[2]), disable())
    paths = call_paths(trace.write(folder / "perf.data"))
    assert {path for path in paths if "entry" not in path} == {
        "main", "main;write", "main;write;handler", "main;write;handler;leaf",
        "main;write;restorer", "main;leaf"}


def test_kernel_code_belongs_to_the_next_thread_from_the_switch_on(folder, user, kernel):
    trace = Trace(user, per_cpu=True)
    trace.map_kernel(kernel)
    trace.comm("second", PID, PID + 1)
    trace.switch(500, 0, (0, 0), (PID, PID))
    trace.switch(2000, 0, (PID, PID), (PID, PID + 1))
    trace.switch(3000, 0, (PID, PID + 1), (PID, PID))
    # The first switch comes after a PSB that follows its record; the second before the clock knows.
    trace.aux(psb(1000), enable(user.main[0]), tip(kernel.schedule[0]),
              psb(2010, kernel.schedule[0]), tip(kernel.schedule[1]), tip(user.write[0]), tsc(2990),
              tip(kernel.schedule[0]), tnt("T"), tsc(3050), tip(user.write[1]), tip(user.main[1]),
              fup(user.main[1]), disable(), cpu=0)
    path = trace.write(folder / "perf.data")
    assert [(entry["tid"] - PID, entry["symbol"]) for entry in flow("instructions", path)] == [
        (0, "main"), (0, "write"), (0, "schedule"), (1, "__switch_to"), (1, "__switch_to"),
        (1, "schedule"), (1, "write"), (1, "schedule"), (0, "__switch_to"), (0, "__switch_to"),
        (0, "schedule"), (0, "write")]
    assert call_paths(path, "--tid", PID) == {"main": 0, "main;write": 1, "main;write;schedule": 1,
                                              "main;write;schedule;__switch_to": 1}


def test_a_tasks_stack_outlasts_being_switched_out_in_the_kernel(folder, user, kernel, trace):
    """Its trace stops in sys_write, and starts again in probe, which returns elsewhere."""
    trace.aux(psb(1000), enable(user.main[0]), tip(kernel.entry[0]), fup(kernel.sys_write[1]),
              disable(), tsc(5000), enable(kernel.probe[1]), tip(kernel.schedule[1]),
              tip(user.write[1]), tip(user.main[1]), tnt("T"), fup(user.main[2]), disable())
    path = trace.write(folder / "perf.data")
    assert call_paths(path)["main;leaf"] == 1
    assert report_rows(path)["write"]["total_ns"] == 4000


def test_an_alias_of_the_entry_trampoline_runs_the_originals_bytes(folder, user, kernel):
    alias = 0xfffffe0000006000
    trace = Trace(user)
    trace.map_kernel(kernel, aliases=[alias])
    trace.aux(psb(1000), enable(user.write[0]), tip(alias), tip(kernel.entry[1]),
              tip(user.write[1]), fup(user.write[1]), disable())
    path = trace.write(folder / "perf.data")
    assert instructions(path) == [user.write[0], alias, alias + 3, kernel.entry[1]]
    assert report_rows(path)["_entry_trampoline"]["instructions"] == 2


def call_to(target, at):
    return b"\xe8" + (target - at - 5).to_bytes(4, "little", signed=True)


def test_a_text_poke_changes_the_code_from_its_time_on(folder, kernel, trace):
    at = kernel.sys_write[0]
    trace.poke(1500, at, NOP5, call_to(kernel.probe[0], at))
    trace.poke(2500, at, call_to(kernel.probe[0], at), NOP5)
    trace.aux(psb(900), *(tsc(time) + enable(kernel.entry[0]) + tnt(returns) + disable()
                          for time, returns in [(1000, "T"), (2000, "TT"), (3000, "T")]))
    plain = [kernel.entry[0], *kernel.sys_write, kernel.entry[1]]
    assert instructions(trace.write(folder / "perf.data")) == (
        plain + plain[:2] + kernel.probe + plain[2:] + plain)


def test_a_poke_is_undone_for_the_time_before_it_in_code_that_was_saved_later(
        folder, kernel, trace):
    at = kernel.sys_write[0]
    trace.poke(1500, at, call_to(kernel.probe[0], at), NOP5)
    trace.aux(psb(1000), enable(kernel.entry[0]), tnt("TT"), disable())
    assert call_paths(trace.write(folder / "perf.data"))["entry;sys_write;probe"] == 1


def test_a_trampoline_made_while_tracing_has_its_ksymbols_name(folder, kernel, trace):
    at, page = kernel.sys_write[0], 0xffffffffc0000000
    trace.ksymbol(1400, page, 16, "ftrace_trampoline")
    trace.poke(1410, page, b"", b"\x90\x90\xc3")
    trace.poke(1420, at, NOP5, call_to(page, at))
    trace.aux(psb(2000), enable(kernel.entry[0]), tnt("TT"), disable())
    path = trace.write(folder / "perf.data")
    assert only("error", flow("calls", path)) == []
    assert report_rows(path)["ftrace_trampoline"]["instructions"] == 3


def test_a_modules_code_serves_for_the_moments_before_it_was_copied(folder, kernel, trace):
    page = 0xffffffffc0000000
    trace.poke(5000, page, b"", b"\x90\x90\xc3")
    trace.aux(psb(2000), enable(page), disable())
    assert instructions(trace.write(folder / "perf.data")) == [page, page + 1, page + 2]
