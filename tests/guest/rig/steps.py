"""Two independent accounts of the instructions that a program ran."""

import functools
import subprocess

from harness.programs import perf, run, workload


def branches_program():
    """Takes the same path on any CPU, once it has read a byte or the end of its input."""
    return workload("branches.c", "-static", "-nostdlib", "-fno-pie", "-fno-stack-protector",
                    "-mno-red-zone", name="step-branches")


@functools.cache
def single_step_log(*command):
    """Every instruction's address, from ptrace on the host."""
    log = run(workload("single_step.c"), *command, stdin=subprocess.DEVNULL).stdout
    return [int(line, 16) for line in log.split()]


def perf_instructions(path, binaries=None):
    """Every instruction's address, as stock perf decodes the file. It must meet no error."""
    result = perf("script", "-i", path, "--itrace=i1ie", "-F", "ip", binaries=binaries)
    lines = result.stdout.splitlines()
    assert [line for line in lines if "error" in line] == []
    return [int(line, 16) for line in lines]
