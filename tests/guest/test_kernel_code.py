"""The kernel's names and code, with page-table isolation on."""

import json
import re

import pytest

from harness.binutils import code_reader
from harness.programs import WORKLOADS, json_lines, tracectl, tracectl_json

pytestmark = [pytest.mark.guest("pti"), pytest.mark.no_sanitizer]


def sampled_rows(reply):
    return {int(row["address"], 16): row for function in reply["functions"]
            for row in function["instructions"] if row["count"]}


def test_sampled_kernel_addresses_have_perfs_names_and_the_bytes_of_kcore(machine):
    """The shell reads the checkout, which takes it through the 9p modules."""
    daemon = machine.daemon()
    shell = machine.spawn("sh")
    daemon.start("kernel", pid=[shell.pid], event=["intel_pt//k", "cpu-clock:k"], frequency=999,
                 stacks="none")
    shell.communicate(f"for i in $(seq 150); do read line <{WORKLOADS}/workload.h; done\n")
    daemon.stop("kernel")
    [file] = daemon.files("kernel")
    source = [file["path"], "--event", "cpu-clock"]

    samples = json_lines(tracectl("--json", "script", *source).stdout)
    leaves = [sample["stack"][0] for sample in samples]
    lines = daemon.perf_script(file, "--no-itrace", "-F", "ip,sym")
    assert [leaf["ip"][2:] for leaf in leaves] == [line.split()[0] for line in lines]
    # perf loses a function that shares its address with a label, as the retpoline thunks do.
    pairs = [(leaf["symbol"], line.split()[1]) for leaf, line in zip(leaves, lines)
             if "[unknown]" not in line]
    assert len(pairs) > 0.9 * len(leaves) and [pair for pair in pairs if pair[0] != pair[1]] == []
    assert len({leaf["module"] for leaf in leaves}) > 1

    names = {f"--symbol={leaf['symbol']}" for leaf in leaves}
    stored = sampled_rows(tracectl_json("annotate", *source, *names))
    assert set(stored) == {int(leaf["ip"], 16) for leaf in leaves}
    [kcore] = {path.resolve() for path in daemon.binaries.glob(".build-id/*/*/kcore")}
    objdump = code_reader(kcore)
    for address, row in stored.items():
        assert row["bytes"] == objdump(address, len(row["bytes"]) // 2)

    # Away from its store, the file leads to /proc/kcore. Jump labels may have flipped since.
    machine.run("cp", file["path"], "alone.data")
    live = sampled_rows(json.loads(machine.tracectl(
        "--json", "annotate", "alone.data", *source[1:], *names).stdout))
    for address, row in stored.items():
        assert live[address]["bytes"] == row["bytes"] or re.match("nop|jmp|call", row["text"])
