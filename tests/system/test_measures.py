"""Every view weighs a sample by its period, and says so in real units."""

import random
import re
import struct

import pytest

from harness import perfdata as p
from harness.composed import CONTEXT_KERNEL, KERNEL, read_folded, store_item
from harness.perfdata import SECOND, Event, write
from harness.periods import assert_weighed_as_by_perf, perf_periods
from harness.programs import perf, run, tracectl, tracectl_json, workload

CLOCK = Event()
CYCLES = Event("cycles", id=2, pmu=0, frequency=True)
FAULTS = Event("page-faults", id=3, config=2)


def values(path, *words):
    return {row["name"]: row["self_value"]
            for row in tracectl_json("report", path, "--by", "comm", *words)["rows"]}


def measures(report):
    return {each["name"]: (each["unit"], each["value"]) for each in report["measures"]}


@pytest.fixture
def mixed(folder):
    """`light` has most of the samples, and `heavy` most of the cycles."""
    return write(folder / "a.data", [CYCLES, FAULTS], [
        CYCLES.comm("light"), CYCLES.comm("heavy", pid=2), CYCLES.comm("faulty", pid=3),
        CYCLES.sample(SECOND, period=1) * 9, CYCLES.sample(2 * SECOND, (0x2000,), 2, period=991),
        FAULTS.sample(3 * SECOND, (0x3000,), pid=3, period=7)])


def test_rows_follow_the_first_events_periods_and_still_count_samples(mixed):
    report = tracectl_json("report", mixed, "--by", "comm")
    assert (report["measure"], report["unit"], report["value"], report["samples"],
            report["recorded_ns"]) == ("cycles", "count", 1000, 11, 2 * SECOND)
    assert measures(report) == {"cycles": ("count", 1000), "page-faults": ("count", 7),
                                "samples": ("count", 11)}
    assert [(row["name"], row["self"], row["self_value"], row["total_value"])
            for row in report["rows"]] == [("heavy", 1, 991, 991), ("light", 9, 9, 9),
                                           ("faulty", 1, 0, 0)]
    text = tracectl("report", mixed, "--by", "comm").stdout
    assert "1000 cycles in 2.00s recorded (500/s)" in text and "page-faults (7)" in text
    assert re.search(r"(?m)^99\.10% +1 +991 +heavy$", text)


def test_another_measure_can_be_chosen(mixed):
    assert values(mixed, "--measure", "page-faults") == {"faulty": 7, "light": 0, "heavy": 0}
    assert values(mixed, "--measure", "samples") == {"light": 9, "heavy": 1, "faulty": 1}
    assert tracectl_json("report", mixed, "-e", "page-faults")["measure"] == "page-faults"
    assert "no measure 'cpu'. Its measures: cycles, page-faults, samples." in \
        tracectl("report", mixed, "--measure", "cpu", status=2).stderr


def test_every_view_carries_the_same_values(mixed, folder):
    result = tracectl("export", mixed)
    assert read_folded(result.stdout) == {"heavy;[unknown]": 991, "light;[unknown]": 9}
    assert "page-faults (7)" in result.stderr
    tracectl("export", mixed, "-o", folder / "a.pb.gz")
    tags = run("go", "tool", "pprof", "-symbolize=none", "-tags", folder / "a.pb.gz").stdout
    assert re.search(r"991\.0 \(99\.10%\): heavy", tags)
    raw = run("go", "tool", "pprof", "-symbolize=none", "-raw", folder / "a.pb.gz").stdout
    assert "samples/count cycles/count[dflt] page-faults/count" in raw
    svg = tracectl("export", mixed, "--format", "svg").stdout
    widths = {name: float(width) + 1 for width, name in re.findall(
        r'<rect [^>]*width="([\d.]+)"[^>]*/><text[^>]*>(\w+)<', svg)}
    assert widths["heavy"] / widths["all"] == pytest.approx(0.991, abs=0.001)
    tree = tracectl_json("report", mixed, "--tree", "--by", "comm")["rows"]
    assert (tree[0]["name"], tree[0]["total"], tree[0]["total_value"]) == ("heavy", 1, 991)
    annotation = tracectl_json("annotate", mixed, "-s", "[unknown]")
    assert (annotation["total"], annotation["value"]) == (11, 1000)
    assert [(each["count"], each["value"]) for each in annotation["functions"]] == [
        (1, 991), (9, 9), (1, 0)]


def test_folded_lines_count_samples_only_where_all_have_one_period(folder):
    path = write(folder / "a.data", [CLOCK], [CLOCK.comm("app"), CLOCK.sample(1, period=5) * 3])
    assert tracectl("export", path).stdout == "app;[unknown] 3\n"
    assert tracectl("export", path, "--measure", "cpu").stdout == "app;[unknown] 15\n"
    write(path, [CLOCK, CYCLES], [CLOCK.comm("app"), CLOCK.sample(1), CYCLES.sample(2) * 2])
    assert tracectl("export", path).stdout == "app;[unknown] 1000\n"


def test_changing_periods_add_up_as_perf_prints_them(folder):
    chance = random.Random(1)
    path = write(folder / "a.data", [CYCLES, FAULTS], [
        chance.choice((CYCLES, FAULTS)).sample(time, tid=chance.randint(1, 9),
                                               period=10 ** chance.randint(0, 7) + time)
        for time in range(1, 500)])
    sums = perf_periods(path)
    assert set(sums) == {"cycles", "page-faults"}
    assert_weighed_as_by_perf(path, sums)


def test_periods_that_the_kernel_steers_add_up_as_perf_prints_them(folder):
    path = folder / "perf.data"
    tracectl("record", "-e", "page-faults", "-F", 500, "-o", path, "--", "/usr/bin/python3", "-c",
             "import os; os.fork(); [bytearray(4 << 20) + b'x' for _ in range(20)]")
    assert len({sample["period"] for sample in p.samples(path)}) > 1
    assert_weighed_as_by_perf(path, perf_periods(path))


def test_equal_loads_at_different_rates_read_as_equal(daemon, spawn):
    shell = spawn("sh")
    for name, frequency in (("slow", 99), ("fast", 999)):
        daemon.ctl("start", "web", "--pid", shell.pid, "-F", frequency, "--ensure")
        print(workload("steady_service.c", name=name), "0.01 800000 0; echo", file=shell.stdin)
        shell.stdout.readline()
    daemon.stop("web")
    report = daemon.ctl_json("report", "web", "--by", "comm")
    rows = {row["name"]: row for row in report["rows"]}
    assert (report["measure"], report["unit"]) == ("cpu", "nanoseconds")
    assert rows["fast"]["self"] > 8 * rows["slow"]["self"]
    assert [rows[name]["self_value"] for name in ("slow", "fast")] == \
        pytest.approx([0.8 * SECOND] * 2, rel=0.1)


def test_a_report_says_how_many_cores(folder):
    path = write(folder / "a.data", [CLOCK], [
        CLOCK.sample(second * SECOND, tid=tid, period=SECOND)
        for second in (1, 50, 101) for tid in range(1, 51)])
    assert "150.00s of CPU in 100.00s recorded (1.500 cores)" in tracectl("report", path).stdout


def test_two_clocks_over_the_same_time_are_not_added(folder):
    task = Event("task-clock", id=2, config=1)
    both = write(folder / "a.data", [CLOCK, task], [CLOCK.sample(1), task.sample(2, period=900)])
    later = write(folder / "b.data", [task], [task.sample(3, period=50)])
    assert measures(tracectl_json("report", both, later)) == {
        "cpu": ("nanoseconds", 1050), "cpu-clock": ("nanoseconds", 1000),
        "task-clock": ("nanoseconds", 950), "samples": ("count", 3)}


def test_the_idle_loop_uses_no_cpu_but_its_interrupts_do(folder):
    names = ["_text", "pv_native_safe_halt", "do_idle", "net_rx_action", "handle_softirqs",
             "_etext"]
    address = {name: 0xFFFFFFFF81000000 + 0x100 * index for index, name in enumerate(names)}
    store_item(folder / "binaries", "ab" * 20, "kallsyms",
               "".join(f"{address[name]:x} T {name}\n" for name in names))

    def in_kernel(pid, period, *stack):
        frames = [address[name] + 8 for name in stack]
        sample = CLOCK.sample(1, frames, period=period, parts={
            p.TID: struct.pack("<ii", pid, pid),
            p.CALLCHAIN: p.words(len(frames) + 1, CONTEXT_KERNEL, *frames)})
        return p.record(9, sample[8:], KERNEL)

    kernel = CLOCK.sideband(10, struct.pack(
        "<iiQQQI20sII", -1, 0, address["_text"], 0x1000, address["_text"], 20, b"\xab" * 20, 5, 2)
        + p.padded("[kernel.kallsyms]_text"), misc=KERNEL | 1 << 14)
    path = write(folder / "a.data", [CLOCK], [
        kernel, in_kernel(0, 1, "pv_native_safe_halt", "do_idle"),
        in_kernel(0, 2, "pv_native_safe_halt"), in_kernel(0, 4, "net_rx_action", "do_idle"),
        in_kernel(0, 8, "net_rx_action", "handle_softirqs", "do_idle"),
        in_kernel(0, 16, "net_rx_action"), in_kernel(7, 32, "pv_native_safe_halt", "do_idle"),
        CLOCK.sample(1, period=64, parts={p.TID: bytes(8)})])
    for key in ("symbol", "comm"):
        report = tracectl_json("report", path, "--by", key)
        assert (report["value"], measures(report)["cpu-clock"][1]) == (8 + 16 + 32 + 64, 127)


def test_a_hybrid_cpus_kinds_of_core_are_one_event(folder):
    big, small = (Event(f"cpu_{kind}/cycles/u", number, pmu=0, config=number << 32)
                  for number, kind in ((4, "core"), (8, "atom")))
    path = write(folder / "a.data", [big, small], [big.sample(1, period=30), small.sample(2)])
    assert measures(tracectl_json("report", path)) == {"cycles:u": ("count", 1030),
                                                       "samples": ("count", 2)}
    for name, value in (("cycles", 1030), ("cpu_core/cycles/u", 30)):
        assert tracectl_json("report", path, "--measure", name)["value"] == value


def test_sums_go_beyond_64_bits(folder):
    path = write(folder / "a.data", [CYCLES], [
        CYCLES.comm("app"), CYCLES.sample(1, period=2**63 + 1) * 5, CYCLES.sample(2, period=3)])
    whole = 5 * (2**63 + 1) + 3
    report = tracectl_json("report", path)
    assert report["value"] == report["rows"][0]["total_value"] == whole
    assert report["events"][0]["period"] == whole
    assert tracectl("export", path).stdout == f"app;[unknown] {whole}\n"
    assert "too large for pprof" in tracectl("export", path, "-o", folder / "a.pb.gz").stderr


@pytest.mark.parametrize("event, period, value, note", [
    (CYCLES, 0, 0, "2 of the samples of cycles have a period of 0, and weigh nothing."),
    (Event("cycles", pmu=0, fields=p.USUAL & ~p.PERIOD, frequency=True), 0, 2, "each weighs 1."),
    (Event(fields=p.USUAL & ~p.PERIOD, frequency=True), 0, 2 * SECOND // 1000, "one tick"),
    (Event("cycles", pmu=0, fields=p.USUAL & ~p.PERIOD), 0, 2000, None)])
def test_a_sample_without_a_period_has_a_stated_weight(folder, event, period, value, note):
    path = write(folder / "a.data", [event], [event.sample(1, period=period) * 2])
    report = tracectl_json("report", path)
    assert (report["value"], report["rows"][0]["self"]) == (value, 2)
    assert [note in warning for warning in report["warnings"]] == ([True] if note else [])
    assert "nan" not in tracectl("report", path).stdout + tracectl("diff", path, path).stdout


def test_perf_and_we_rank_a_real_recording_alike(folder):
    path = folder / "perf.data"
    perf("record", "-B", "-N", "--no-bpf-event", "-e", "page-faults", "-F", 1000, "-o", path, "sh",
         "-c", "ls -R /usr/include >/dev/null; /usr/bin/python3 -c 'bytearray(1 << 25) + b\"x\"'")
    theirs = re.findall(r"(?m)^ +([\d.]+)% +(\S+)",
                        perf("report", "-i", path, "--stdio", "--sort", "comm").stdout)
    ours = re.findall(r"(?m)^ *([\d.]+)% .* (\S+)$",
                      tracectl("report", path, "--by", "comm").stdout)
    assert sorted(ours) == sorted(theirs) and len(ours) > 1
