"""Each file stands alone, as stock perf sees it."""

import re
import shutil
import socket
import subprocess
import time
from collections import Counter
from datetime import datetime
from pathlib import Path

import pytest

from harness.programs import perf, run, tracectl_json, wait_until, workload


def step(process, answer):
    process.stdin.write("\n")
    assert process.stdout.readline() == f"{answer}\n"


def launch(spawn, program):
    process = spawn(program)
    assert process.stdout.readline() == "ready\n"
    return process


def leaves(daemon, file):
    """(name of the thread, symbol, binary) for each sample, from stock perf."""
    lines = daemon.perf_script(file, "-G", "-F", "comm,ip,sym,dso")
    found = [re.fullmatch(r" *(.*?) +[0-9a-f]+ (\S+) \((.*)\)", line) for line in lines]
    assert all(found), lines
    return [match.groups() for match in found]


def seconds(text):
    return datetime.fromisoformat(text).timestamp()


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def test_perf_reads_each_file_of_a_busy_redis_alone(daemon, spawn, folder):
    port = free_port()
    server = spawn("redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "",
                   "--dir", folder)
    while "Ready to accept" not in (line := server.stdout.readline()):
        assert line
    spawn("redis-benchmark", "-h", "127.0.0.1", "-p", port, "-l", "-q", "-t", "set,get", "-P", "16",
          stdout=subprocess.DEVNULL)
    # In the kernel it also runs other tests' BPF programs, which perf can't place.
    daemon.ctl("start", "redis", "--pid", server.pid, "--rotate-every", "1s", "-F", "499",
               "-e", "cpu-clock:u")
    wait_until(lambda: sum(file["samples"] >= 20 for file in daemon.files("redis")) >= 2)
    status = daemon.stop("redis")

    files = daemon.files("redis")
    assert {file["reason"] for file in files[:-1]} == {"time"}
    for file in files:
        found = leaves(daemon, file)
        assert len(found) == file["samples"] == tracectl_json("report", file["path"])["samples"]
        assert all(re.fullmatch("redis-server|bio_.*|jemalloc.*", name) for name, _, _ in found)
        assert "[unknown]" not in {binary for _, _, binary in found}
        if len(found) >= 20:
            frames = {line.split()[-1] for line in daemon.perf_script(file, "-F", "ip,sym") if line}
            assert {"main", "aeMain"} <= frames
    assert sum(file["samples"] for file in files) == status["samples"]
    assert daemon.ctl_json("report", "redis")["samples"] == status["samples"]


@pytest.mark.parametrize("options", [{}, {"compress": 0, "stacks": "none"}, {"stacks": "raw"}],
                         ids=["dwarf", "plain", "raw"])
def test_a_child_forked_three_files_ago_keeps_its_names_after_its_exit(daemon, spawn, folder,
                                                                       options):
    program = shutil.copy(workload("generations.c"), folder)
    process = launch(spawn, program)
    daemon.start("family", pid=[process.pid], event=["cpu-clock:u"], frequency=999, **options)
    step(process, "forked")
    for _ in range(3):
        daemon.call("Rotate", name="family")
    step(process, "reaped")
    Path(program).unlink()
    fourth = daemon.call("Rotate", name="family")["file"]
    step(process, "worked")
    daemon.stop("family")

    assert Counter(leaves(daemon, fourth)).most_common(1)[0][0] == \
        ("late thread", "late_work", program)
    last = daemon.files("family")[-1]
    assert Counter(leaves(daemon, last)).most_common(1)[0][0] == \
        ("generations", "parent_work", program)
    assert not any("early-child" in line for line in daemon.perf_script(last, "--show-task-events"))


def test_perf_finds_the_machine_the_events_and_the_time_of_day(daemon, spawn):
    program = workload("generations.c")
    process = launch(spawn, program)
    began = time.time()
    daemon.start("header", pid=[process.pid], frequency=999,
                 event=["{cpu-clock,page-faults}", "syscalls:sys_exit_write"])
    step(process, "forked")
    step(process, "reaped")
    daemon.stop("header")
    ended = time.time()
    [file] = daemon.files("header")

    header = perf("report", "--header-only", "-i", file["path"]).stdout
    for expected in (f"hostname : {socket.gethostname()}\n", "group: {cpu-clock,page-faults}",
                     "software = 1", "compressed : Zstd, level = 1", "time of first sample",
                     "clockid: monotonic", "nrcpus online", "cpuid : "):
        assert expected in header
    written = [line.split()[-1] for line in daemon.perf_script(file) if "sys_exit_write" in line]
    assert sorted(written) == ["0x1", "0x7", "0x7"]
    build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", program).stdout)[1]
    assert build_id in file["binaries"]
    assert f"{build_id} {program}" in perf("buildid-list", "-i", file["path"]).stdout
    times = [seconds(line.strip()) for line in daemon.perf_script(file, "-G", "-F", "tod")]
    assert began <= seconds(file["start"]) <= min(times) + 1e-6
    assert max(times) <= seconds(file["end"]) <= ended


def test_a_file_is_closed_by_size_with_no_sample_lost_or_repeated(daemon, spawn):
    process = spawn("sh", "-c", "read go; exec dd if=/dev/zero of=/dev/null bs=1 count=20000 "
                    "status=none")
    daemon.start("size", pid=[process.pid], event=["syscalls:sys_enter_write"], compress=0,
                 rotate_size=256 * 1024, buffer_size=4 << 20)
    process.stdin.write("\n")
    daemon.wait_ended("size")

    files = daemon.files("size")
    assert len(files) > 5
    for file in files[:-1]:
        assert file["reason"] == "size"
        assert 256 * 1024 <= Path(file["path"]).stat().st_size == file["bytes"] < 260 * 1024
    lines = [line for file in files for line in daemon.perf_script(file, "--ns", "-F", "comm,time")]
    assert len(set(lines)) == len(lines) == 20000
    assert {line.split()[0] for line in lines} == {"dd"}


def test_after_a_kill_perf_reads_what_had_reached_the_open_file(daemon, spawn):
    process = spawn("sh", "-c", "read go; echo a; echo bb; echo ccc; read end")
    daemon.start("crash", pid=[process.pid], event=["syscalls:sys_exit_write"])
    process.stdin.write("\n")
    wait_until(lambda: daemon.call("Files", name="crash")["open"]["samples"] == 3)
    assert daemon.ctl_json("report", "crash")["samples"] == 3
    daemon.kill()
    daemon.launch()

    file = wait_until(lambda: daemon.files("crash"))[0]
    assert (file["reason"], file["samples"]) == ("recovered", 3)
    assert [line.split() for line in daemon.perf_script(file, "-F", "trace:comm,trace")] == \
        [["sh", "0x2"], ["sh", "0x3"], ["sh", "0x4"]]


def test_a_ring_that_has_wrapped_many_times_keeps_the_newest_samples_and_their_names(
        daemon, spawn, folder):
    ring_size = 64 * 1024
    program = shutil.copy(workload("eras.c"), folder)
    process = launch(spawn, program)
    daemon.start("ring", pid=[process.pid], event=["cpu-clock:u"], frequency=10000, mode="ring",
                 ring_size=ring_size, compress=0)
    step(process, "old")
    Path(program).unlink()
    step(process, "new")
    assert list(daemon.data.rglob("*.perf.data*")) == []
    assert daemon.call("Files", name="ring").get("open") is None
    file = daemon.call("Snapshot", name="ring")["file"]

    assert Path(file["path"]).stat().st_size <= ring_size
    assert daemon.status("ring")["samples"] > 4 * file["samples"] > 400
    found = leaves(daemon, file)
    assert len(found) == file["samples"]
    assert {name for name, _, _ in found} == {"renamed"}
    assert Counter(Path(binary).name for _, _, binary in found).most_common(1)[0][0] == "libm.so.6"
    frames = Counter(line.split()[-1] for line in daemon.perf_script(file, "-F", "ip,sym") if line)
    assert frames["new_era"] > 0.9 * len(found) and frames["old_era"] == 0

    daemon.stop("ring")
    assert [file["reason"] for file in daemon.files("ring")] == ["request", "stop"]
