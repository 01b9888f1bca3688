"""Driving tests/workloads/chores.c."""

from .programs import workload


def start_chores(spawn, program=None):
    process = spawn(program or workload("chores.c"))
    assert process.stdout.readline() == "ready\n"
    return process


def do_chore(process):
    process.stdin.write("\n")
    assert process.stdout.readline() == "done\n"


def record_files(daemon, process, name, count):
    """Starts a session, and closes that many files with a chore in each."""
    daemon.start(name, pid=[process.pid], frequency=999)
    for _ in range(count):
        do_chore(process)
        daemon.call("Rotate", name=name)
    return daemon.files(name)
