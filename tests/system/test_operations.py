"""Branch stacks, and data addresses with their latency and source, as perf has them."""

import re
from collections import Counter

import pytest

from harness import perfdata as p
from harness.branches import assert_branches_are_perfs
from harness.composed import BASE, Jitdump
from harness.programs import perf, run, tracectl, tracectl_json, workload
from harness.targets import ask, ready

LOADS = p.Event("mem-loads", pmu=4, fields=p.USUAL | p.ADDR | p.WEIGHT | p.DATA_SRC)
CYCLES = p.Event("cycles", id=2, pmu=0, fields=p.USUAL | p.BRANCH_STACK, branches=8)
HIT, MISS, L1, L2, L3, LOCAL_RAM, REMOTE_RAM = 2, 4, 8, 0x20, 0x40, 0x80, 0x100
CONDITIONAL, CALL, RETURN = 1, 4, 6


def source(level=0, number=0, remote=0, operation=2, snoop=0, tlb=0):
    """union perf_mem_data_src"""
    return operation | level << 5 | snoop << 19 | tlb << 26 | number << 33 | remote << 37


def access(address, latency, data_source, period=1000, ip=0x1000):
    return LOADS.sample(p.SECOND, (ip,), period=period, parts={
        p.ADDR: p.words(address), p.WEIGHT: p.words(latency), p.DATA_SRC: p.words(data_source)})


def values(path, key, *words):
    return {row["name"]: row["self_value"]
            for row in tracectl_json("report", path, "--by", key, *words)["rows"]}


@pytest.fixture
def loads(folder):
    return p.write(folder / "a.data", [LOADS], [
        LOADS.comm("app"), access(0x5008, 4, source(L1 | HIT, tlb=2)) * 5,
        access(0x5030, 70, source(L3 | HIT, snoop=0x10)), access(0x5040, 14, source(L2 | HIT)),
        access(0xffff888000001010, 300, source(LOCAL_RAM | HIT, tlb=4), period=3000),
        access(0, 0, source(1, operation=1))])


def test_addresses_and_latencies_are_those_that_perf_prints(loads):
    printed = [line.split() for line in
               perf("script", "-i", loads, "-F", "period,addr,weight", "-G").stdout.splitlines()]
    assert len(printed) == 9
    assert [(int(each.get("data-address", "0"), 16), each.get("cycles", 0))
            for each in (sample.get("operation", {}) for sample in p.samples(loads))] == \
        [(int(address, 16), int(weight)) for _, address, weight in printed]
    report = tracectl_json("report", loads, "--measure", "latency")
    assert report["value"] == sum(int(period) * int(weight) for period, _, weight in printed)
    assert report["samples"] == sum(row["self"] for row in report["rows"]) == 9


def test_accesses_are_grouped_and_filtered_by_what_they_tell(loads):
    assert values(loads, "data-source", "--measure", "latency") == {
        "ram": 900000, "l3": 70000, "l1": 20000, "l2": 14000, None: 0}
    assert values(loads, "cache-line") == {
        "0x5000": 6000, "0x5040": 1000, "0xffff888000001000": 3000, None: 1000}
    assert values(loads, "latency", "--where", "data-page=0x5000") == {
        "4-7": 5000, "8-15": 1000, "64-127": 1000}
    assert values(loads, "data-address", "--where", "snoop=hitm") == {"0x5030": 1000}
    assert values(loads, "tlb") == {"hit": 5000, "miss": 3000, None: 3000}
    assert values(loads, "l1d") == {"hit": 5000, "miss": 5000, None: 1000}
    assert tracectl_json("report", loads)["measure"] == "mem-loads"


@pytest.mark.parametrize("word, perfs, ours", [
    (source(REMOTE_RAM | HIT), "Remote RAM (1 hop) hit", "remote-ram"),
    (source(HIT, number=0xd, remote=1), "Remote RAM hit", "remote-ram"),
    (source(HIT, number=0xb, remote=1), "Remote Any cache hit", "remote-cache"),
    (source(HIT, number=0xe), "PMEM hit", "pmem"),
    (source(0x10 | HIT), "LFB hit", "fill-buffer"),
    (source(L2 | L3 | HIT), "L2 or L3 hit", "cache"),
    (source(L3 | MISS), "L3 miss", None)])
def test_each_way_to_name_a_source(folder, word, perfs, ours):
    path = p.write(folder / "a.data", [LOADS], [access(8, 1, word)])
    assert perfs in perf("script", "-i", path, "-F", "data_src", "-G").stdout.replace("/MAB", "")
    assert p.samples(path)[0]["operation"].get("data-source") == ours


def test_a_recording_without_them_has_no_such_label_or_measure(folder):
    path = p.write(folder / "a.data", [p.Event()], [p.Event().sample(p.SECOND)])
    assert "'data-source' is not one of" in \
        tracectl("report", path, "--by", "data-source", status=2).stderr
    assert "no measure 'latency'" in \
        tracectl("report", path, "--measure", "latency", status=2).stderr
    assert "has no branch stacks. They are recorded with -b" in \
        re.sub(r"\s+", " ", tracectl("report", path, "--branches", status=1).stderr)


def branches(*entries):
    """Each is (from, to, mispredicted, cycles, type)."""
    return {p.BRANCH_STACK: p.words(len(entries)) + b"".join(
        p.words(start, end, (1 if missed else 2) | cycles << 4 | kind << 20)
        for start, end, missed, cycles, kind in entries)}


@pytest.fixture
def stacks(folder):
    main, parse, dump = BASE, BASE + 0x100, Jitdump()
    dump.load(0, main, "main", b"\x90" * 0x100)
    dump.load(0, parse, "parse", b"\x90" * 0x100)
    (folder / "jit-1.dump").write_bytes(dump.data)
    stack = branches((parse + 9, main + 7, False, 3, RETURN),
                     (parse + 4, parse + 8, True, 20, CONDITIONAL),
                     (main + 2, parse, False, 1, CALL), (0, 0, False, 0, 0))
    return p.write(folder / "a.data", [CYCLES, LOADS], [
        CYCLES.comm("app"), CYCLES.map(folder / "jit-1.dump", 0x1000, 0x1000),
        CYCLES.map("//anon", BASE, 0x1000), access(8, 1, 0),
        CYCLES.sample(p.SECOND, (main + 7,), period=5000, parts=stack) * 2])


def test_each_recorded_branch_is_a_sample_where_it_was_taken(stacks):
    assert assert_branches_are_perfs(stacks) == 6
    assert values(stacks, "symbol", "--branches") == {"parse": 4, "main": 2}
    assert values(stacks, "branch-target", "-b", "--where", "symbol=parse") == {
        "main": 2, "parse": 2}
    assert values(stacks, "operation", "-b", "--measure", "latency") == {
        "conditional": 40, "return": 6, "call": 2}
    assert values(stacks, "symbol", "-b", "--measure", "branch-miss") == {"parse": 2, "main": 0}
    assert re.search(r"parse\+0x4 .* => 7f0000000108 parse\+0x8 .* conditional, mispredicted, "
                     r"20 cycles\n", tracectl("script", stacks, "-b").stdout)


def test_without_the_option_the_samples_are_read(stacks):
    assert Counter(sample["event"] for sample in p.samples(stacks)) == {"cycles": 2, "mem-loads": 1}
    assert "no branch stacks in those events" in \
        tracectl("report", stacks, "-b", "-e", "mem-loads", status=1).stderr


def test_page_faults_are_recorded_with_their_addresses(daemon, spawn):
    program = workload("page_toucher.c", "-nostdlib", "-static", "-no-pie")
    page = int(re.search(r"(\w+) b page", run("nm", program).stdout)[1], 16)
    target = ready(spawn(program))
    ask(target, "")
    daemon.start("s", pid=[target.pid], event=["page-faults"], period=1, data=True)
    ask(target, "")
    daemon.stop("s")
    [file] = daemon.files("s")
    assert values(file["path"], "data-address") == {hex(page): 50}
    assert values(file["path"], "data-mapping") == {"//anon": 50}
    assert Counter(map(str.strip, daemon.perf_script(file, "-G", "-F", "addr"))) == \
        {f"{page:x}": 50}


@pytest.mark.parametrize("words, message", [
    (["-b", "-e", "cpu-clock"], "Only a hardware event has branch stacks"),
    (["-j", "any,calls"], "'calls' is no kind of branch.* takes any, any_call"),
    (["-d"], "None of these events has data addresses"),
    (["-W", "-e", "page-faults"], "None of these events has latencies"),
    (["-e", "no_such_pmu/event=1/"], "The machine's PMUs: .*software")])
def test_what_no_event_can_give_is_refused(folder, words, message):
    result = tracectl("record", *words, "true", cwd=folder, status=None)
    assert result.returncode and re.search(message, " ".join(result.stderr.split()))
    assert not (folder / "perf.data").exists()
