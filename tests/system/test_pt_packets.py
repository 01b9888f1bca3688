"""Small traces from libipt's encoder, for all that the guest's stand-in PMU can't write."""

import re

import pytest

from harness.programs import perf, tracectl, tracectl_json
from harness.pt_files import (CYC, MTC, NO_BRANCHES, NORETCOMP, PID, POWER_EVENTS, TSC, Code, Trace,
                              addresses, call_paths, flow, instructions, only, report_rows)
from harness.pt_packets import (cbr, cyc, disable, enable, fup, mode, mtc, overflow, pip, psb,
                                ptwrite, sleep, tip, tma, tnt, transaction, tsc)
from harness.recordings import RECORDINGS, needs_recordings


@pytest.fixture
def code(folder):
    return Code(folder / "program", main="1: nop; call leaf; dec %ecx; jnz 1b; syscall; hlt",
                leaf="nop; nop; ret")


def turn(code):
    """Once round main's loop."""
    return code.main[:2] + code.leaf + code.main[2:4]


def write(folder, code, *packets, **options):
    trace = Trace(code, **options)
    trace.aux(*packets)
    return trace.write(folder / "perf.data")


def causes(entries):
    return [entry["message"].split(":")[0] for entry in only("error", entries)]


def test_a_small_trace_gives_the_instructions_that_perf_finds(folder, code):
    path = write(folder, code, psb(1000), enable(code.main[0]), tnt("TTTN"), disable())
    expected = turn(code) * 2 + [code.main[4]]
    assert instructions(path) == expected
    judged = perf("script", "-i", path, "--itrace=i1ie", "-F", "ip").stdout
    assert [int(word, 16) for word in judged.split()] == expected


def test_each_flow_as_text(folder, code):
    path = write(folder, code, psb(1000), enable(code.main[0]), tsc(3500), tnt("TN"), disable())

    def lines(kind):
        return [" ".join(line.split())
                for line in tracectl("script", path, "--flow", kind).stdout.splitlines()]

    early, late = "program 100 0.000001000:", "program 100 0.000003500:"
    assert lines("instructions")[1] == f"{early} 401001 main+0x1 (program) call 0x40100d"
    assert lines("branches") == [
        f"{early} begin - [untraced] => 401000 main+0x0 (program)",
        f"{early} call 401001 main+0x1 (program) => 40100d leaf+0x0 (program)",
        f"{late} return 40100f leaf+0x2 (program) => 401006 main+0x6 (program)",
        f"{late} syscall 40100a main+0xa (program) => - [untraced]"]
    assert lines("calls") == [f"{early} main() {{ /* call not seen */",
                              f"{early} 2.500 us leaf();"]


def test_a_deferred_tip_of_an_uncompressed_return_is_not_taken_for_a_tnt_bit(folder, code):
    back = code.main[2]
    path = write(folder, code, psb(1000), enable(code.main[0]), tip(back), tnt("TN"), tip(back),
                 disable(), config=TSC | NORETCOMP)
    assert instructions(path) == turn(code) * 2 + [code.main[4]]


def test_the_fup_of_a_psb_before_tracing_starts_runs_nothing(folder, code):
    """Erratum BDM70, as in the first bytes of recordings from Skylake."""
    path = write(folder, code, psb(1000, code.leaf[0]), enable(code.main[4]), disable())
    assert [entry["to_symbol"] for entry in flow("branches", path)] == ["main", None]
    assert call_paths(path) == {"main": 0}


def test_mtc_packets_give_the_time_between_tscs(folder, code):
    # With mtc_period 3, an MTC is 8 ticks of the crystal, of 100 ns each.
    path = write(folder, code, psb(1_000_000, timing=tma(0)), enable(code.main[0]), mtc(1), mtc(2),
                 tnt("TT"), mtc(3), mtc(4), mtc(5), tnt("TN"), disable(),
                 config=TSC | MTC | 3 << 14)
    assert [entry["duration_ns"] for entry in only("return", flow("calls", path))] == [1600, 2400]
    rows = report_rows(path)
    assert (rows["leaf"]["self_ns"], rows["main"]["self_ns"], rows["main"]["total_ns"]) == (
        4000, 0, 4000)


def test_cyc_packets_count_cycles_at_the_cores_own_frequency(folder, code):
    # At twice the nominal ratio, a cycle is half a tick of the TSC.
    path = write(folder, code, psb(1_000_000, ratio=20), enable(code.main[0]), cyc(100),
                 tnt("T"), cyc(20), tnt("T"), cyc(600), tnt("T"), cyc(8), tnt("N"), disable(),
                 config=TSC | CYC)
    assert [(entry["time_ns"], entry["duration_ns"])
            for entry in only("return", flow("calls", path))] == [(1_000_050, 50), (1_000_360, 300)]


def test_the_tsc_gets_its_top_byte_from_the_chunk(folder, code):
    trace = Trace(code)
    trace.aux(psb((1 << 56) - 5), enable(code.main[4]), disable(), reference=(3 << 56) + 7)
    assert flow("instructions", trace.write(folder / "perf.data"))[0]["time_ns"] == (3 << 56) - 5


@pytest.mark.parametrize("kind", ["instructions", "branches", "calls"])
def test_ptwrite_values_appear_in_every_flow(folder, kind):
    code = Code(folder / "program", main="ptwrite %rax; nop; ptwrite %ebx; syscall")
    path = write(folder, code, psb(1000), enable(code.main[0]), ptwrite(0xfedcba9876543210),
                 ptwrite(7, size=4, address=code.main[2]), disable())
    assert [(int(entry["ip"], 16), entry["value"]) for entry in only("ptwrite", flow(kind, path))
            ] == [(code.main[0], "0xfedcba9876543210"), (code.main[2], "0x7")]
    assert "0xfedcba9876543210" in tracectl("script", path, "--flow", kind).stdout
    assert instructions(path) == code.main


def test_an_aborted_transaction_leaves_the_calls_that_it_made(folder):
    code = Code(folder / "program", main="xbegin 1f; call work; xend; 1: call other; syscall",
                work="nop; nop; ret", other="ret")
    path = write(folder, code, psb(1000), enable(code.main[0]), transaction(inside=True),
                 fup(code.main[1]), transaction(aborted=True), fup(code.work[1]),
                 tip(code.main[3]), tnt("T"), disable())
    assert instructions(path) == [*code.main[:2], code.work[0], code.main[3], *code.other,
                                  code.main[4]]
    assert call_paths(path) == {"main": 0, "main;work": 1, "main;other": 1}


@pytest.mark.parametrize("model, errors", [(61, []), (85, ["mismatch"])])
def test_errata_follow_the_recordings_cpu(folder, code, model, errors):
    """BDM64: Broadwell may give a wrong target to the branch before an abort."""
    path = write(folder, code, psb(1000), enable(code.leaf[0]), tip(code.main[4]),
                 transaction(aborted=True), fup(code.main[2]), tip(code.main[4]), disable(),
                 cpuid=f"GenuineIntel,6,{model},4")
    assert causes(flow("branches", path)) == errors


def test_32_bit_code_is_decoded_in_its_own_mode(folder):
    code = Code(folder / "program", bits=32, main="inc %eax; dec %eax; call leaf; int $0x80",
                leaf="ret")
    path = write(folder, code, psb(1000), mode(32), enable(code.main[0]),
                 psb(2000, code.main[1], bits=32), tnt("T"), disable())
    assert instructions(path) == code.main[:3] + code.leaf + code.main[3:]


def test_an_overflow_is_an_error_and_decoding_goes_on_where_the_cpu_does(folder, code):
    path = write(folder, code, psb(1000), enable(code.main[0]), tnt("T"), overflow(), tsc(5000),
                 fup(code.main[3]), tnt("N"), disable())
    entries = flow("instructions", path)
    assert addresses(entries) == code.main[:2] + code.leaf + code.main[3:5]
    [error] = only("error", entries)
    assert (error["time_ns"], error["tid"], int(error["ip"], 16), causes(entries)) == (
        1000, PID, code.main[2], ["overflow"])


@pytest.mark.parametrize("cause, damage", [
    ("corrupt packet", lambda code: b"\x02\xff\x13\x37"),
    ("mismatch", lambda code: tip(code.main[2]) * 3),
    ("missing code", lambda code: tip(0x7000_0000) + tnt("TTT")),
    ("overflow", lambda code: overflow()),
])
def test_damage_is_one_error_and_decoding_resumes_at_the_next_psb(folder, code, cause, damage):
    trace = Trace(code, per_cpu=True)
    trace.switch(500, 2, (0, 0), (PID, PID))
    trace.aux(psb(1000), enable(code.main[0]), tnt("TT"), tnt("TT"), damage(code),
              psb(9000, code.main[3]), tnt("TTN"), disable(), cpu=2)
    path = trace.write(folder / "perf.data")
    entries = flow("instructions", path)
    [error] = only("error", entries)
    assert causes(entries) == [cause]
    assert (error["time_ns"], error["cpu"], error["pid"], error["tid"]) == (1000, 2, PID, PID)
    assert int(error["ip"], 16) in (*code.main, *code.leaf, 0x7000_0000)
    assert addresses(entries[:entries.index(error)])[:7] == turn(code)
    assert addresses(entries[entries.index(error):]) == [code.main[3], *turn(code), code.main[4]]

    for hiding in (["--pid", 1], ["--comm", "other"], ["--cpu", 0]):
        report = tracectl_json("report", path, *hiding)
        assert (report["errors"], report["instructions"], report["rows"]) == (1, 0, [])
    result = tracectl("script", path, "--flow", "calls", "--tid", 1)
    assert cause in result.stdout and f"1 decode error ({cause}: 1)" in result.stderr


def test_code_that_loops_without_a_packet_is_an_error(folder):
    code = Code(folder / "program", main="1: jmp 1b")
    path = write(folder, code, psb(1000), enable(code.main[0]), tnt("T"))
    assert causes(flow("calls", path)) == ["endless loop"]


@pytest.mark.parametrize("loss", [{"full_at": 4000}, {}])
def test_lost_data_is_one_error(folder, code, loss):
    """The kernel may flag it, or the offsets may jump."""
    trace = Trace(code)
    trace.aux(psb(1000), enable(code.main[0]), tnt("TT"), **loss)
    trace.aux(tnt("NNN"), psb(9000, code.main[3]), tnt("N"), disable(), skip=0 if loss else 4096)
    entries = flow("instructions", trace.write(folder / "perf.data"))
    assert causes(entries) == ["lost data"]
    assert addresses(entries) == turn(code) + code.main[3:5]


def test_a_packet_may_straddle_two_padded_chunks(folder, code):
    whole = psb(1000) + enable(code.main[0]) + tip(code.main[2]) + tnt("N") + disable()
    trace = Trace(code)
    for start in range(0, len(whole), 5):
        trace.aux(whole[start:start + 5])
    path = trace.write(folder / "perf.data")
    assert instructions(path) == turn(code) + [code.main[4]]
    counts = tracectl_json("dump", "--stats", path)["packets"]
    counts.pop("PAD", None)
    assert counts == {"PSB": 1, "TSC": 1, "PSBEND": 1, "TIP.PGE": 1, "TIP": 1, "TNT": 1,
                      "TIP.PGD": 1, "CBR": 1}


def test_dump_lists_each_packet(folder, code):
    path = write(folder, code, psb(1000), enable(code.main[0]), tip(code.main[2], code.main[0]),
                 tnt("TTN"), b"\x02\xff", psb(0x7d0))
    lines = [line.split()[1:] for line in tracectl("dump", path).stdout.splitlines()]
    start = lines.index(["PSB"])
    assert lines[start:start + 10] == [
        ["PSB"], ["TSC", "0x3e8"], ["CBR", "10"], ["PSBEND"], ["TIP.PGE", "0x401000"],
        ["TIP", "0x401006"], ["TNT", "TTN"], ["BAD"], ["PSB"], ["TSC", "0x7d0"]]


def test_a_recording_without_pt_says_so(folder, code):
    trace = Trace(code, aux_type=2)  # Intel BTS
    trace.sample(1000, code.leaf[0])
    trace.aux(b"\x01" * 64)
    path = trace.write(folder / "perf.data")
    assert "no Intel PT" in tracectl("script", path, "--flow", "calls", status=1).stderr
    assert "not decoded" in tracectl("report", path).stderr
    assert report_rows(path)["leaf"]["self"] == 1
    assert "calls, branches or instructions" in tracectl(
        "script", path, "--flow", "cals", status=2).stderr


@pytest.mark.parametrize("bit, term", [(55, "notnt"), (31, "event")])
def test_a_term_that_prevents_decoding_is_named(folder, code, bit, term):
    path = write(folder, code, psb(1000), config=TSC | 1 << bit)
    assert f"recorded with {term}" in tracectl("report", path, status=1).stderr


def outline(path):
    """Each instruction's address, and the cause of each error."""
    return [entry["message"].split(":")[0] if entry["type"] == "error" else int(entry["ip"], 16)
            for entry in flow("instructions", path) if entry["type"] != "power"]


# Raptor Lake, Meteor Lake, Lunar Lake, and a family that is newer than any list of errata.
@pytest.mark.parametrize("cpu", ["6,183", "6,170", "6,189", "19,1"])
def test_an_overflow_that_turns_tracing_off_is_no_corruption(folder, code, cpu):
    """Erratum APL11."""
    path = write(folder, code, psb(1000), enable(code.leaf[0]), tip(code.main[2]), overflow(),
                 disable(), enable(code.main[4]), disable(), cpuid=f"GenuineIntel,{cpu},1")
    assert outline(path) == [*code.leaf, "overflow", code.main[4]]


@pytest.mark.parametrize("after", [
    lambda code: overflow() + tnt("TNT") + tip(code.main[4]),
    lambda code: overflow() + fup(code.leaf[0]) + enable(code.main[4]),
    lambda code: overflow() + transaction(inside=True) + fup(code.main[4]),
    lambda code: cyc(1000)[:1] + overflow() + fup(code.main[4]),
], ids=["SKD010", "APL12", "transaction", "SKD007"])
def test_decoding_goes_on_after_each_kind_of_overflow(folder, code, after):
    path = write(folder, code, psb(1000), enable(code.leaf[0]), tip(code.main[2]), after(code),
                 disable(), cpuid="GenuineIntel,6,94,3")
    assert outline(path) == [*code.leaf, "overflow", code.main[4]]


def test_a_guests_corrupt_tma_is_passed_over(folder, code):
    """Erratum SKZ84, here on Granite Rapids."""
    path = write(folder, code, psb(1000, code.main[4], timing=b"\2\x73\1\2\3\4\xf0\x6d"),
                 disable(), cpuid="GenuineIntel,6,173,1")
    assert outline(path) == [code.main[4]]


def test_a_vm_entry_that_turns_tracing_off_has_run(folder):
    """Erratum SKD022."""
    code = Code(folder / "program", main="nop; vmlaunch; hlt")
    path = write(folder, code, psb(1000, code.main[0]), fup(code.main[1]), disable())
    assert outline(path) == code.main[:2]


@pytest.mark.parametrize("packets, count", [(b"", 2), (pip(0x1000), 4)])
def test_a_write_to_cr3_turns_tracing_off_unless_it_has_a_pip(folder, packets, count):
    code = Code(folder / "program", main="nop; mov %rax, %cr3; nop; sysretq; hlt")
    path = write(folder, code, psb(1000, code.main[0]), packets, disable())
    assert outline(path) == code.main[:count]


def test_a_sleep_while_tracing_is_off_leaves_the_next_fup_alone(folder):
    code = Code(folder / "program", main="syscall; nop; cld; hlt")
    path = write(folder, code, psb(1000, code.main[0]), disable(), sleep(), enable(code.main[1]),
                 fup(code.main[2]), disable())
    assert outline(path) == code.main[:2]


def test_power_events_stand_at_their_instruction(folder):
    code = Code(folder / "program", main="nop; mwait; nop; syscall")
    path = write(folder, code, psb(1000, code.main[0]), sleep(code.main[1]), disable(),
                 config=TSC | POWER_EVENTS)
    assert [(entry.get("kind"), int(entry["ip"], 16)) for entry in flow("instructions", path)] == [
        (None, code.main[0]), *((kind, code.main[1]) for kind in "mwait pwre exstop pwrx".split()),
        *((None, address) for address in code.main[1:])]
    judged = " ".join(perf("script", "-i", path, "--itrace=p", "-F", "synth").stdout.split())
    for text in ("hints: 0x21 extensions: 0x1", "hw: 0 cstate: 2 sub-cstate: 1",
                 "deepest cstate: 5 last cstate: 2 wake reason: 0x1"):
        assert text in judged


def test_a_trace_without_branches_gives_a_line_for_each_value_and_power_event(folder):
    code = Code(folder / "program", main="nop; ptwrite %rax; syscall")
    trace = Trace(code, config=TSC | NO_BRANCHES | POWER_EVENTS, per_cpu=True)
    trace.comm("other", 200)
    trace.switch(500, 0, (0, 0), (PID, PID))
    trace.switch(2500, 0, (PID, PID), (200, 200))
    trace.aux(psb(1000), ptwrite(7, address=code.main[1]), tsc(2000), sleep() * 20, cbr(31),
              overflow(), tsc(3000), ptwrite(8, size=4), cpu=0)
    path = trace.write(folder / "perf.data")

    entries = flow("calls", path)
    assert [(entry["time_ns"], entry["tid"], entry["symbol"], entry["value"])
            for entry in only("ptwrite", entries)] == [(1000, PID, "main", "0x7"),
                                                       (3000, 200, None, "0x8")]
    assert causes(entries) == ["overflow"]
    assert [entry["message"] for entry in only("power", entries)] == [
        "mwait hints=33 extensions=1", "pwre cstate=2 sub_cstate=1 hardware=0", "exstop",
        "pwrx last_cstate=2 deepest_cstate=5 wake_reason=1"] * 20 + ["cbr ratio=31"]
    assert only("power", entries)[3]["deepest_cstate"] == 5

    lines = tracectl("script", path, "--event", "intel_pt//u").stdout.splitlines()
    assert len(lines) == len(entries) and lines[-1].endswith("0.000003000: ptwrite: 0x8")
    assert "branch=0" in tracectl("report", path).stderr


def test_a_cyc_after_an_mtc_does_not_count_its_cycles_twice(folder):
    """With a threshold, the MTC has no CYC of its own. It is at 800 ns, of the CYC's 1000."""
    code = Code(folder / "program", main="1: jz 1b; syscall")
    path = write(folder, code, psb(1_000_000, code.main[0], timing=tma(0)), mtc(1), tnt("T"),
                 cyc(1000), tnt("T"), config=TSC | MTC | CYC | 3 << 14)
    assert [entry["time_ns"] for entry in flow("branches", path)] == [1_000_800, 1_001_000]


def test_a_clock_that_goes_back_is_an_error_and_time_then_runs_again(folder, code):
    path = write(folder, code, psb(90 * 10**9), enable(code.main[4]), disable(), psb(1000),
                 enable(code.main[0]), tsc(3500), tnt("TN"), disable())
    entries = flow("instructions", path)
    assert causes(entries) == ["clock reset"]
    assert [entries[0]["time_ns"], entries[-1]["time_ns"]] == [90 * 10**9, 3500]


REAL = RECORDINGS and RECORDINGS / "perf_data_converter" / "perf.data.intel_pt-4.14"


@needs_recordings
def test_the_packets_of_a_recording_from_real_hardware_are_counted_as_perf_does():
    counts = tracectl_json("dump", "--stats", REAL)["packets"]
    del counts["PAD"]
    assert counts == {"TNT": 69516, "TIP": 12039, "TIP.PGE": 10, "TIP.PGD": 10, "FUP": 149,
                      "MTC": 2802, "TSC": 24, "TMA": 24, "CBR": 24, "PIP": 441,
                      "MODE.Exec": 18, "MODE.TSX": 16, "PSB": 10, "PSBEND": 10}


@needs_recordings
@pytest.mark.parametrize("kind", ["instructions", "branches", "calls"])
def test_a_recording_from_real_hardware_survives_its_missing_code(kind):
    entries = flow(kind, REAL)
    assert causes(entries) == ["missing code"] * 10  # one for each PSB
    errors = only("error", entries)
    assert {(entry["tid"], entry["cpu"]) for entry in errors} == {(3174, 0), (3174, 3)}
    assert all(641_256_800_000 < entry["time_ns"] < 641_258_100_000 for entry in entries)


@needs_recordings
@pytest.mark.no_sanitizer
def test_the_timing_packets_of_real_hardware_give_perfs_times(folder):
    """Its binaries are not available, so its branches become those of a one-line program."""
    code = Code(folder / "program", main="jmp *%rax")
    jump = tip(code.base)
    stand_ins = {"TNT": jump, "TIP": jump, "FUP": fup(code.base), "TIP.PGE": enable(code.base)}
    listing = perf("script", "-D", "-i", REAL).stdout.split("Intel Processor Trace data")[-1]
    trace = Trace(code, config=TSC | MTC | 3 << 14, tsc_per_crystal_tick=50)
    trace.aux(*(stand_ins.get(name) or bytes.fromhex(raw) for raw, name in re.findall(
        r"(?m)^\.  [0-9a-f]{8}:  ((?:[0-9a-f]{2} )+) *([A-Z][\w.]+)", listing)))
    path = trace.write(folder / "perf.data")

    def times(text):
        return re.findall(r"(\d+\.\d{9}):", text)

    ours = times(tracectl("script", path, "--flow", "branches").stdout)
    assert len(set(ours)) > 1000
    assert ours == times(perf("script", "-i", path, "--itrace=be", "--ns", "-F", "time").stdout)
