"""Go and Python have their frames on arm64, and the other runtimes say that they have not."""

import pytest

from harness import go_checks, python_checks
from harness.arm64 import AN_HOUR, POLL_PAUSE, record, session
from harness.languages import PYTHON, is_whole, read_samples, share
from harness.programs import wait_until
from harness.stacks import our_stacks
from harness.targets import ready, tell

GO_SETTINGS = {"GOARCH": "arm64", "CC": "aarch64-linux-gnu-gcc"}
JAVA = "/usr/lib/jvm/java-17-openjdk-arm64/bin/java"


@pytest.fixture(scope="module")
def go_program(module_machine):
    return go_checks.build("go", module_machine.folder, "-ldflags=-w", cgo=True,
                           settings=GO_SETTINGS)


def test_a_go_program_that_splits_its_time_3_to_1_reads_so(sampler, go_program):
    words = sampler.sample(go_program, "shares", AN_HOUR, count=1200, frequency=499)
    # Under emulation the runtime's own threads and its signals take a large share.
    go_checks.assert_shares([stack for stack in go_checks.full_stacks(*words)
                             if not {"runtime.mstart", "__kernel_rt_sigreturn"} & set(dict(stack))])


def test_go_stacks_lead_from_the_system_stack_to_the_goroutine(sampler, go_program):
    def later_stacks(kind):
        """At this rate, the stack reader's first ring is large enough."""
        stacks = our_stacks(*sampler.sample(go_program, kind, AN_HOUR, count=450, frequency=37))
        return stacks[len(stacks) // 3:]

    go_checks.assert_system_stacks(later_stacks)


def test_python_stacks_are_those_that_the_program_tells(machine):
    words, output = record(machine, "python3", python_checks.SCENES, "threads=2", "callback=1",
                           "generators=1", "fork=1", options=("-e", "cycles:u", "-F", 199))
    samples = [sample for sample in read_samples(*words, "--no-inline")
               if python_checks.leaf_of(sample) in python_checks.LEAVES]

    assert share(samples, lambda sample: is_whole(sample, PYTHON)) >= 0.99
    assert set(map(python_checks.stack_of, samples)) == python_checks.told_stacks(output)


def test_a_python_thread_that_was_blocked_from_the_start_has_its_frames(machine):
    daemon = machine.daemon()
    target = ready(machine.spawn("python3", python_checks.WORKLOADS / "locked_out.py"))
    daemon.start("s", pid=[target.pid], waits=True)
    tell(target)
    target.stdout.readline()
    daemon.stop("s")

    assert {"starve", "queue"} <= set(map(python_checks.leaf_of, read_samples(*session(daemon))))


@pytest.mark.parametrize("runtime, command", [
    ("V8", ("node", "-e", "for (;;);")),
    ("HotSpot", (JAVA, "-Xshare:off", "-XX:+UnlockDiagnosticVMOptions", "-XX:+PauseAtStartup"))])
def test_status_names_a_runtime_whose_frames_are_not_known(machine, runtime, command):
    daemon, target = machine.daemon(), machine.spawn(*command)
    daemon.start("s", pid=[target.pid], event=["cpu-clock:u"])
    (warning,) = wait_until(lambda: daemon.status("s")["warnings"], "a warning", pause=POLL_PAUSE)

    assert runtime in warning and "only on x86-64" in warning
    assert warning in daemon.ctl("status", "s").stdout.replace("\n  ", " ")
    daemon.kill()  # It would first store the runtime's large files.
