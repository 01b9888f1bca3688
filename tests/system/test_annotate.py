"""annotate, and the code bytes behind it."""

import collections
import re
import shutil

import pytest

from harness.binutils import code_reader, instructions, source_frames
from harness.composed import BASE, Composed, named_stacks
from harness.programs import WORKLOADS, json_lines, perf, tracectl, tracectl_json, workload


@pytest.fixture
def program():
    return workload("inlined.c", "-rdynamic")


@pytest.fixture
def counts(program):
    """A different count for each instruction of hidden_work."""
    listed = instructions(program, "--disassemble=hidden_work")
    return {address: index for index, address in enumerate(listed)}


@pytest.fixture
def recording(folder, program, counts):
    recording = Composed(folder / "perf.data")
    recording.load(program)
    for address, count in counts.items():
        recording.sample(BASE + address, count=count)
    return recording.write()


def line_counts(function):
    return {line["line"]: line["count"] for line in function["lines"] if line["count"]}


def test_instructions_are_objdumps_with_their_counts(program, counts, recording):
    reply = tracectl_json("annotate", recording, "--symbol", "hidden_work")
    [function] = reply["functions"]
    expected = instructions(program, "--disassemble=hidden_work")
    assert [(int(row["address"], 16), row["bytes"], row["count"])
            for row in function["instructions"]] == \
        [(address, expected[address][1], count) for address, count in counts.items()]
    assert function["count"] == reply["total"] == sum(counts.values())


@pytest.mark.parametrize("name", ["hidden_work", "middle", "innermost"])
def test_lines_add_up_as_addr2line_has_them_also_for_an_inlined_function(program, counts, recording,
                                                                         name):
    expected = collections.Counter()
    for count, frames in zip(counts.values(), source_frames(program, counts)):
        lines = {function: line for function, _, line in frames}
        expected[lines.get(name, lines["hidden_work"])] += count
    [function] = tracectl_json("annotate", recording, "--symbol", name)["functions"]
    source = (WORKLOADS / "inlined.c").read_text().split("\n")
    assert line_counts(function) == +expected
    assert all(line["text"] == source[line["line"] - 1] for line in function["lines"])


def test_the_text_has_source_and_disassembly(counts, recording):
    text = tracectl("annotate", recording, "--symbol", "hidden_work").stdout
    assert f": {sum(counts.values())} samples, 100.00% of all" in text
    assert re.search(r"% +\d+ +middle\(count\);", text)
    assert re.search(rf"{max(counts.values())} +[\d.]+% +{max(counts):x} +ret", text)
    assert re.search(r"inlined.c:\d+ in innermost", text)


def test_a_wrong_name_gets_a_suggestion(recording):
    assert "Did you mean 'hidden_work'" in \
        tracectl("annotate", recording, "--symbol", "hiden_work", status=1).stderr
    assert "--symbol" in tracectl("annotate", recording, status=2).stderr


def test_escape_codes_in_a_name_stay_text(folder):
    recording = named_stacks(folder / "perf.data", {("a\x1b[2J\nb",): 1})
    text = tracectl("annotate", recording.path, "-s", "a\x1b[2J\nb").stdout
    assert text.startswith(r"a\x1b[2J\x0ab")


def own_vdso():
    found = re.search(r"(\w+)-(\w+) .*\[vdso\]", open("/proc/self/maps").read())
    with open("/proc/self/mem", "rb") as memory:
        memory.seek(int(found[1], 16))
        return memory.read(int(found[2], 16) - int(found[1], 16))


def test_every_sampled_user_address_reads_as_objdump_does_after_deletion(folder):
    """A program linked by lld, the shell, their libraries and the vDSO."""
    original, data = workload("inlined.c", "-fuse-ld=lld"), folder / "perf.data"
    shutil.copy(original, folder / "app")
    (folder / "vdso").write_bytes(own_vdso())
    tracectl("record", "-e", "cpu-clock:u", "-F", 4000, "--stacks", "none", "-o", data, "--",
             "sh", "-c", f"{folder}/app 150; i=0; while [ $i -lt 20000 ]; do i=$((i+1)); done")
    (folder / "app").unlink()
    samples = len(json_lines(tracectl("--json", "script", data).stdout))
    names = {row["name"] for row in tracectl_json("report", data, "--no-inline")["rows"]}
    reply = tracectl_json("annotate", data, *(f"--symbol={name}" for name in names))

    read = collections.defaultdict(list)
    for function in reply["functions"]:
        path = {f"{folder}/app": original, "[vdso]": folder / "vdso"}.get(function["path"],
                                                                          function["path"])
        read[path] += [row for row in function["instructions"] if row["count"]]
    assert {original, folder / "vdso"} < set(read) and len(read) >= 4
    assert sum(row["count"] for rows in read.values() for row in rows) == samples
    for path, rows in read.items():
        objdump = code_reader(path, "-j.text", "-j.plt", "-j.plt.got", "-j.plt.sec", "-j.init",
                              "-j.fini", "-j__libc_freeres_fn")
        for row in rows:
            assert row["bytes"], (path, row)
            assert row["bytes"] == objdump(int(row["address"], 16), len(row["bytes"]) // 2), path


def test_counts_equal_perfs_for_each_address(folder):
    program, data = workload("inlined.c", "-no-pie"), folder / "perf.data"
    perf("record", "-B", "-N", "--no-bpf-event", "-e", "cpu-clock:u", "-o", data, program, 100)
    lines = perf("script", "-i", data, "-F", "ip,sym").stdout
    expected = collections.Counter(re.findall(r"(\w+) hidden_work", lines))
    [function] = tracectl_json("annotate", data, "--symbol", "hidden_work")["functions"]
    assert expected and {row["address"][2:]: row["count"] for row in function["instructions"]
                         if row["count"]} == expected
