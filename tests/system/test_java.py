"""Java frames, judged by the stacks that the JVM prints itself, by jstack and by stock perf."""

import re
from pathlib import Path

import pytest

from harness import java_checks as checks
from harness.java_checks import DEBIAN_JDK, Stage, in_leaves, stack_of
from harness.languages import JAVA, frames_in, names_in, read_samples, share
from harness.programs import run


@pytest.mark.races
def test_a_running_program_splits_its_time_three_to_one(daemon, spawn):
    samples = checks.check_split_of_a_running_program(DEBIAN_JDK, daemon, spawn, "-Xbatch")
    assert any(frames_in(sample, JAVA)[0]["inlined"] for sample in samples)


@pytest.mark.parametrize("flags", [
    ["-Xint"],
    ["-XX:-UseG1GC", "-XX:+UseSerialGC", "-XX:+UnlockDiagnosticVMOptions",
     "-XX:+DebugNonSafepoints", "-XX:-UsePerfData", "-Xbatch"],
], ids=["interpreted", "without-safepoints"])
def test_the_split_is_the_same_however_the_code_runs(daemon, spawn, flags):
    checks.check_split_of_a_running_program(DEBIAN_JDK, daemon, spawn, *flags)


def test_every_kind_of_stack_is_the_one_that_java_sees(daemon, spawn):
    checks.check_every_kind_of_stack(DEBIAN_JDK, daemon, spawn)


def test_no_caller_is_skipped_in_a_prologue_or_an_adapter(daemon, spawn):
    checks.check_prologues_and_adapters(DEBIAN_JDK, daemon, spawn)


def test_no_caller_is_skipped_while_registers_are_pushed_for_a_stub(daemon, spawn):
    checks.check_barriers(DEBIAN_JDK, daemon, spawn, "-XX:TieredStopAtLevel=1")


def test_an_intrinsic_has_its_callers(daemon, spawn):
    checks.check_intrinsics(DEBIAN_JDK, daemon, spawn)


def test_a_deoptimised_caller_keeps_its_methods_and_lines(daemon, spawn):
    checks.check_deoptimised_callers(DEBIAN_JDK, daemon, spawn)


def test_a_class_in_an_unloaded_ones_place_never_lends_its_name(daemon, spawn):
    checks.check_unloaded_classes(DEBIAN_JDK, daemon, spawn)


def test_unloading_a_class_leaves_older_code_its_names(daemon, spawn):
    checks.check_bystanders_of_unloading(DEBIAN_JDK, daemon, spawn)


def test_garbage_in_a_frame_costs_that_stack_alone(daemon, spawn):
    stage = Stage(DEBIAN_JDK, daemon, spawn, "-Xint")
    told = stage.told_stacks("tangled")
    stage.attach()
    stage.play("tangled 600")
    samples = stage.samples()
    tangled = [sample for sample in samples if sample["stack"][0]["symbol"] == "native_work"]
    assert tangled and all(sample["truncated"] for sample in tangled)
    assert {name for sample in tangled for name in names_in(sample, JAVA)} == {
        "shop.Scenes.tangle", "[unknown]"}
    assert {stack_of(sample) for sample in in_leaves(samples)} == told


def test_jstack_sees_the_same_stack(daemon, spawn):
    checks.check_beside_jstack(DEBIAN_JDK, daemon, spawn)


def test_a_thread_that_waits_shows_its_java_stack(daemon, spawn):
    stage = Stage(DEBIAN_JDK, daemon, spawn)
    stage.attach(waits=True)
    stage.play("split 0", "split 0")
    waits = [names_in(sample, JAVA) for sample in checks.whole(stage.samples())
             if sample["event"] == "offcpu-time"]
    assert any(names[0] == "java.io.FileInputStream.readBytes"
               and names[-2:] == ["java.io.BufferedReader.readLine", "shop.Scenes.main"]
               for names in waits)


def test_the_stacks_of_javac_are_whole_and_named(daemon, spawn, folder):
    checks.check_javac(DEBIAN_JDK, daemon, spawn, folder)


def test_stock_perf_names_the_frames_of_a_container_that_has_ended(daemon, spawn):
    stage = Stage(DEBIAN_JDK, daemon, spawn,
                  launcher=("unshare", "--pid", "--fork", "--mount-proc"))
    stage.pid = int(Path(f"/proc/{stage.pid}/task/{stage.pid}/children").read_text())
    told = stage.told_stacks("split")
    stage.attach()
    for _ in range(2):
        stage.play("split 150")
        daemon.call("Rotate", name="shop")
    stage.jvm.stdin.close()
    daemon.wait_ended("shop")
    seen = set()
    for file in (file for file in daemon.files("shop") if file["samples"]):
        text = "\n".join(daemon.perf_script(file, "-F", "tid,ip,sym,dso", "--max-stack", "1000"))
        theirs = [re.findall(r"[0-9a-f] (.*) \(\[java\]\)", sample)
                  for sample in text.strip("\n").split("\n\n")]
        ours = read_samples(file["path"])
        assert theirs == [names_in(sample, JAVA) for sample in ours]
        seen |= {stack_of(sample) for sample in in_leaves(ours)}
    assert seen == told


def test_no_frame_appears_twice_beside_a_perf_map(daemon, spawn):
    stage = Stage(DEBIAN_JDK, daemon, spawn, "-Xbatch", *checks.WITHOUT_INLINING)
    stage.play("split 300")
    stage.attach()
    stage.play("split 200")
    perf_map = Path(f"/tmp/perf-{stage.pid}.map")
    try:
        run(DEBIAN_JDK / "bin" / "jcmd", stage.pid, "Compiler.perfmap")
        stacks = [[frame["symbol"] or "" for frame in sample["stack"]]
                  for sample in stage.samples()]
    finally:
        perf_map.unlink(missing_ok=True)
    stacks = [names for names in stacks if "Cart.total" in names[0]]
    assert share(stacks, lambda names: names[0] == "long shop.Scenes$Cart.total(int, long)") > 0.9
    for names in stacks:
        assert re.findall(r"\.(total|order|repeat|main)\b", " ".join(names)) == [
            "total", "order", "repeat", "main"]
