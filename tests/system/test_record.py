"""tracectl record, judged by stock perf."""

import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from harness.chores import do_chore, start_chores
from harness.processes import children, is_gone
from harness.programs import TRACECTL, perf, run, tracectl, tracectl_json, wait_until, workload


@pytest.fixture(autouse=True)
def work(folder, monkeypatch):
    (folder / "work").mkdir()
    monkeypatch.chdir(folder / "work")
    return folder / "work"


def samples(fields="comm"):
    return perf("script", "-G", "-F", fields).stdout.splitlines()


def test_a_command_is_recorded_from_its_exec_and_its_binary_is_kept(folder):
    program = shutil.copy(workload("chores.c"), folder)
    result = tracectl("record", program, input="\n\n")
    os.unlink(program)
    assert result.stdout == "ready\ndone\ndone\n"
    assert os.listdir() == ["perf.data"]
    assert os.stat("perf.data").st_mode & 0o777 == 0o600
    assert {line.strip() for line in samples()} == {"chores"}
    assert f": {len(samples())} samples." in result.stderr
    assert "do_chore" in perf("script").stdout


def test_clocks_get_999_hz_while_tracepoints_count_every_call():
    tracectl("record", "-e", "cpu-clock,syscalls:sys_enter_write if fd == 1", "--",
             "dd", "if=/dev/zero", "of=/dev/null", "bs=1", "count=777")
    assert sum("sys_enter_write" in line for line in samples("event")) == 777
    assert re.search(r"cpu-clock.*sample_freq }: 999,", perf("evlist", "-v").stdout)


@pytest.mark.parametrize("words, status, saved", [
    (["sh", "-c", "exit 7"], 7, True),
    (["sh", "-c", "kill -TERM $$"], 128 + signal.SIGTERM, True),
    (["no-such-command"], 127, False),
    (["./bad-interpreter"], 127, False),
    (["./perf.data"], 126, False),
    (["-e", "no-such-event", "--", "touch", "ran"], 125, False),
    (["--frequency", "fast", "--", "touch", "ran"], 125, False),
    (["--rotate-every", "1s", "touch", "ran"], 125, False),
    (["-o", "absent/perf.data", "touch", "ran"], 125, False),
])
def test_the_status_is_the_commands_and_a_failure_leaves_the_old_file(work, words, status, saved):
    (work / "perf.data").write_text("older")
    (work / "bad-interpreter").write_text("#!/no/such/program\n")
    (work / "bad-interpreter").chmod(0o755)
    tracectl("record", *words, status=status)
    assert (work / ("perf.data.old" if saved else "perf.data")).read_text() == "older"
    assert set(os.listdir()) - {"perf.data.old"} == {"perf.data", "bad-interpreter"}


def test_the_command_inherits_nothing_from_record():
    script = "ls /proc/$$/fd; grep -E 'Sig(Blk|Ign)' /proc/self/status; env; umask"
    assert tracectl("record", "sh", "-c", script).stdout == run("sh", "-c", script).stdout


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_an_interrupt_ends_the_command_and_saves_the_file(spawn, send):
    record = spawn(TRACECTL, "record", workload("chores.c"))
    assert record.stdout.readline() == "ready\n"
    do_chore(record)
    send(record.pid, signal.SIGINT)
    assert record.wait() == 128 + signal.SIGINT
    assert "do_chore" in perf("script").stdout


def test_a_running_target_is_recorded_until_an_interrupt(spawn, work):
    chores = start_chores(spawn)
    (work / "perf.data").write_text("older")
    record = spawn(TRACECTL, "record", "-p", chores.pid)
    wait_until((work / "perf.data.old").exists)
    do_chore(chores)
    record.send_signal(signal.SIGINT)
    assert record.wait() == 0
    assert "do_chore" in perf("script").stdout
    do_chore(chores)


def test_a_limit_saves_the_file_and_lets_the_command_go_on(spawn, work):
    record = spawn(TRACECTL, "record", "--max-samples", 10, workload("chores.c"))
    assert record.stdout.readline() == "ready\n"
    wait_until(lambda: do_chore(record) or (work / "perf.data").exists())
    do_chore(record)
    record.stdin.close()
    assert record.wait() == 0
    assert len(samples()) == 10


def test_the_private_daemon_dies_with_record(spawn):
    record = spawn(TRACECTL, "record", workload("chores.c"))
    assert record.stdout.readline() == "ready\n"
    daemon, = (pid for pid in children(record.pid)
               if Path(f"/proc/{pid}/comm").read_text() == "tracerd\n")
    record.kill()
    wait_until(lambda: is_gone(daemon), "the daemon's end")


@pytest.mark.parametrize("chores, trigger", [(3, "slow:"), (0, "exit")])
def test_a_ring_is_saved_at_the_first_trigger_or_else_at_the_end(chores, trigger):
    result = tracectl("record", "--mode", "ring", "--trigger", "slow:do_chore>20ms",
                      workload("chores.c"), input="\n" * chores)
    assert f"at the trigger '{trigger}" in result.stderr
    assert result.stdout.count("done") == chores
    assert os.listdir() == ["perf.data"]
    assert ("do_chore" in perf("script").stdout) == bool(chores)


def test_a_device_is_written_to_and_not_replaced(work, spawn):
    os.mkfifo("pipe")
    with open("copy", "wb") as copy:
        reader = spawn("cat", "pipe", stdout=copy)
    tracectl("record", "-o", "pipe", "true")
    assert reader.wait() == 0
    assert (work / "pipe").is_fifo()
    assert (work / "copy").read_bytes().startswith(b"PERFILE2")


def test_a_descriptor_that_leads_to_a_file_is_written_through(work):
    run("sh", "-c", '"$0" record -o /proc/self/fd/3 true 3>copy', TRACECTL)
    assert os.listdir() == ["copy"]
    assert (work / "copy").read_bytes().startswith(b"PERFILE2")


def test_it_needs_no_environment_and_takes_any_directory_name(folder):
    place = folder / os.fsdecode(b"\xff" + b"long " * 40)
    place.mkdir()
    tracectl("record", "/bin/true", cwd=place,
             env={name: value for name, value in os.environ.items()
                  if name == "HOME" or name.endswith("SAN_OPTIONS")})
    assert os.listdir(place) == ["perf.data"]


def test_a_full_disk_fails_the_run_and_keeps_the_beginning(work):
    run("mount", "-t", "tmpfs", "-o", "size=128k", "tmpfs", work)
    try:
        result = tracectl("record", "-o", work / "cut", "--stacks", "raw", "--compress", 0,
                          workload("chores.c"), input="\n" * 4, status=125)
        assert "cut short" in result.stderr
        assert result.stdout.count("done") == 4
        assert "chores" in perf("script", "-i", work / "cut", "-F", "comm").stdout
    finally:
        run("umount", work)


def test_closed_standard_descriptors_do_no_harm():
    run("sh", "-c", 'HOME=/dev/null "$0" record true <&- >&- 2>&-', TRACECTL)
    assert Path("perf.data").read_bytes().startswith(b"PERFILE2")


def test_a_missing_daemon_program_is_named(folder):
    alone = shutil.copy(TRACECTL, folder)
    result = run(alone, "record", "/bin/true", env={**os.environ, "PATH": str(folder)}, status=125)
    assert "Can't run tracerd" in result.stderr
    assert os.listdir() == []


def test_system_records_through_the_service_and_leaves_nothing_there(daemon, folder, monkeypatch):
    monkeypatch.setenv("TRACERD_SOCKET", str(daemon.socket))
    program = shutil.copy(workload("chores.c"), folder)
    tracectl("record", "--system", program, input="\n")
    os.unlink(program)
    assert daemon.call("List") == {"sessions": []}
    assert "do_chore" in perf("script").stdout
    reply = tracectl_json("record", "--system", "true", stdin=subprocess.DEVNULL)
    assert (reply["file"]["path"], reply["session"]["state"]) == ("perf.data", "stopped")


def test_events_open_with_the_attributes_that_perf_gives_them():
    events = ("{cpu-clock,faults:k}:u,cs:I,major-faults/period=7/,software/config=0x4/u,"
              "sched:sched_process_e[x]*,mem:0x1000/8:w:u,mem:4096:x")

    def attributes(path):
        lines = perf("evlist", "-v", "-i", path).stdout.splitlines()
        wanted = r"\b(?:type|config|bp_type|exclude_(?:user|kernel|hv|idle)): \w+|\{ bp_.*?}: \w+"
        return sorted(re.findall(wanted, line) for line in lines
                      if not line.startswith(("#", "dummy")))

    tracectl("record", "-e", events, "-o", "ours", "true")
    perf("record", "-B", "-N", "--no-bpf-event", "-e", events, "-o", "theirs", "true")
    assert len(attributes("theirs")) == 9
    assert attributes("ours") == attributes("theirs")
