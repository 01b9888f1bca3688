"""The versions of HotSpot that the system tests leave out."""

import pytest

from harness import java_checks as checks
from harness.java_checks import conda_jdk
from harness.languages import JAVA, is_whole, names_in, read_samples, share
from harness.programs import WORKLOADS, run, tracectl
from harness.targets import ready


@pytest.fixture(params=[21, 25])
def jdk(request):
    return conda_jdk(request.param)


@pytest.mark.parametrize("flag", ["-Xmixed", "-XX:TieredStopAtLevel=1"])
def test_a_running_program_splits_its_time_three_to_one(jdk, daemon, spawn, flag):
    checks.check_split_of_a_running_program(jdk, daemon, spawn, flag)


def test_every_kind_of_stack_is_the_one_that_java_sees(jdk, daemon, spawn):
    checks.check_every_kind_of_stack(jdk, daemon, spawn, "virtual")


def test_no_caller_is_skipped_in_a_prologue_or_an_adapter(jdk, daemon, spawn):
    checks.check_prologues_and_adapters(jdk, daemon, spawn)


@pytest.mark.parametrize("flag", ["-Xint", "-XX:TieredStopAtLevel=3"])
def test_no_caller_is_skipped_before_the_code_is_optimised(jdk, daemon, spawn, flag):
    checks.check_short_calls(jdk, daemon, spawn, flag, *checks.WITHOUT_INLINING)


@pytest.mark.parametrize("flags",
                         [["-XX:TieredStopAtLevel=1"], [], ["-XX:-UseG1GC", "-XX:+UseZGC"]],
                         ids=["C1", "G1", "ZGC"])
def test_no_caller_is_skipped_while_registers_are_pushed_for_a_stub(jdk, daemon, spawn, flags):
    checks.check_barriers(jdk, daemon, spawn, *flags)


def test_a_stack_passes_through_foreign_calls_in_both_directions(jdk, daemon, spawn, folder):
    preview = ("--enable-preview", "--source", "21") if "=21" in str(jdk) else ()
    run(jdk / "bin" / "javac", *preview, "-d", folder, WORKLOADS / "Foreign.java")
    jvm = ready(spawn(jdk / "bin" / "java", *preview[:1], "--enable-native-access=ALL-UNNAMED",
                      "-cp", folder, "Foreign"))
    daemon.start("sort", pid=[jvm.pid], frequency=999, max_samples=500)
    daemon.wait_ended("sort")
    samples = [sample for sample in read_samples("--socket", daemon.socket, "sort")
               if names_in(sample, JAVA)[:1] == ["Foreign.compare"]]
    assert share(samples, lambda sample: is_whole(sample, JAVA)) >= 0.95
    for sample in checks.whole(samples):
        symbols = [str(frame["symbol"]) for frame in sample["stack"]]
        assert any("qsort" in name for name in symbols[:symbols.index("Foreign.main")])


def test_an_intrinsic_has_its_callers(jdk, daemon, spawn):
    checks.check_intrinsics(jdk, daemon, spawn)


def test_a_deoptimised_caller_keeps_its_methods_and_lines(jdk, daemon, spawn):
    checks.check_deoptimised_callers(jdk, daemon, spawn)


@pytest.mark.parametrize("flag", ["-XX:+UsePerfData", "-XX:-UsePerfData"])
def test_a_class_in_an_unloaded_ones_place_never_lends_its_name(jdk, daemon, spawn, flag):
    checks.check_unloaded_classes(jdk, daemon, spawn, flag)


def test_unloading_a_class_leaves_older_code_its_names(jdk, daemon, spawn):
    checks.check_bystanders_of_unloading(jdk, daemon, spawn)


def test_jstack_sees_the_same_stack(jdk, daemon, spawn):
    checks.check_beside_jstack(jdk, daemon, spawn)


def test_the_stacks_of_javac_are_whole_and_named(jdk, daemon, spawn, folder):
    checks.check_javac(jdk, daemon, spawn, folder)


def test_an_unknown_version_keeps_its_native_stacks_and_is_named_in_a_warning(folder):
    jdk = conda_jdk(11)
    (folder / "Empty.java").write_text("class Empty {}")
    result = tracectl("record", "-F", 499, "-o", folder / "perf.data", "--", jdk / "bin" / "java",
                      "-m", "jdk.compiler/com.sun.tools.javac.Main", folder / "Empty.java")
    assert "HotSpot 11" in result.stderr
    assert "Its version is not one of 17, 21 and 25" in result.stderr
    samples = read_samples(folder / "perf.data")
    assert any(frame["module"] == "libjvm.so" for sample in samples for frame in sample["stack"])
    assert not any(names_in(sample, JAVA) for sample in samples)
