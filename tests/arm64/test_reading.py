"""Each architecture reads the other's recordings as that one does itself."""

import pytest

from harness.arm64 import AN_HOUR, hidden_kernel_symbols, record
from harness.known_chain import CHAIN
from harness.programs import arm64_workload, json_lines, tracectl, workload
from harness.stacks import assert_chain, our_stacks, perf_stacks


def read_on_both(machine, *words):
    """Only this machine may have debug files for its C library, so those names are left out."""
    def read(result):
        found = json_lines(result.stdout)
        for sample in found:
            sample["stack"] = [frame["ip"] if "lib" in (frame["module"] or "")
                               or "ld-" in (frame["module"] or "") else frame
                               for frame in sample["stack"]]
        return found

    words = ("script", "--json", "--no-inline", *words)
    here = read(tracectl(*words))
    assert here and here == read(machine.tracectl(*words))


@pytest.mark.parametrize("stacks", ["dwarf", "raw"])
def test_x86_reads_arm64(sampler, stacks):
    words = sampler.sample(arm64_workload("known_chain.c", "-fomit-frame-pointer"), AN_HOUR,
                           count=20, stacks=stacks)

    read_on_both(sampler.machine, *words)
    assert_chain(our_stacks(*words), *CHAIN)
    if stacks == "dwarf":
        assert_chain(perf_stacks(words[0], words[-1]), *CHAIN)


@pytest.mark.parametrize("stacks", ["dwarf", "raw"])
def test_arm64_reads_x86(machine, monkeypatch, stacks):
    monkeypatch.setenv("HOME", str(machine.folder))
    tracectl("record", "-o", machine.folder / "perf.data", "-e", "cpu-clock:u", "-F", 499,
             "--stacks", stacks, "--", workload("known_chain.c"), 200)
    words = (machine.folder / "perf.data", "--binaries", machine.folder / ".debug")

    read_on_both(machine, *words)
    assert_chain(our_stacks(*words), *CHAIN)


def test_x86_unwinds_what_perf_has_recorded_on_arm64(machine):
    program = arm64_workload("known_chain.c", "-static", "-fomit-frame-pointer")
    with hidden_kernel_symbols(machine):
        path = machine.perf_record("-e", "cycles:u", "-F", 199, "--call-graph", "dwarf", "--",
                                   program, 1000)
    assert_chain(our_stacks(path), *CHAIN)


def test_x86_names_the_system_calls_of_arm64(machine):
    words, _ = record(machine, arm64_workload("syscall_tour.c"), options=("-e", "syscalls"))

    here = tracectl("script", "--syscalls", "--json", *words).stdout
    assert here == machine.tracectl("script", "--syscalls", "--json", *words).stdout
    assert ["AT_FDCWD", "tour directory"] in [
        call["arguments"][:2] for call in json_lines(here) if call["name"] == "mkdirat"]
