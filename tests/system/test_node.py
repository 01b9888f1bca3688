"""JavaScript frames, judged by the stacks that V8 itself gives and by workloads' known answers."""

import re
import shutil

import pytest

from harness import node_checks as checks
from harness.languages import JS, frames_in, is_whole, names_in, read_samples, share
from harness.node_checks import SCENES
from harness.programs import workload
from harness.targets import ready, tell

NODE = shutil.which("node") or "nodejs"


@pytest.mark.parametrize("tier", checks.TIERS)
def test_a_running_program_splits_its_time_three_to_one(tier, daemon, spawn):
    checks.check_split_of_a_running_program(NODE, checks.TIERS[tier], daemon, spawn)


@pytest.mark.no_thread_sanitizer
def test_every_kind_of_stack_is_the_one_that_v8_sees(daemon, spawn):
    checks.check_every_kind_of_stack(NODE, daemon, spawn)


def test_a_function_in_a_freed_ones_place_has_its_own_name(folder):
    checks.check_names_of_functions_that_are_soon_freed(NODE, folder)


def test_v8s_own_profiler_sees_the_same_calls(folder):
    checks.check_beside_v8s_profiler(NODE, folder)


def test_an_http_servers_stacks_are_whole_and_named(daemon, spawn):
    checks.check_http_server(NODE, daemon, spawn)


@pytest.mark.parametrize("kind", checks.PERF_FLAGS)
def test_a_call_that_node_describes_for_perf_appears_once(kind, folder):
    checks.check_beside_a_perf_map(NODE, checks.PERF_FLAGS[kind], folder)


def test_stock_perf_names_the_frames(daemon, spawn):
    samples, _ = checks.record_running(daemon, spawn, NODE, SCENES, "wait", "split=0.2")
    text = "\n".join(line for file in daemon.files("shop") if file["samples"]
                     for line in daemon.perf_script(file, "-F", "tid,ip,sym,dso"))
    theirs = re.findall(r"[0-9a-f] (.*) \(\[js\]\)", text)
    assert theirs == [name for sample in samples for name in names_in(sample, JS)]
    assert {"total", "checkout", "audit", "review"} <= set(theirs)


def test_without_bpf_a_closure_that_has_moved_gets_no_other_name(make_daemon, spawn):
    daemon = make_daemon(prefix=("setpriv", "--bounding-set=-bpf,-sys_admin"))
    samples, told = checks.record_running(daemon, spawn, NODE, SCENES, "wait", "split=0.3",
                                          "closures=0.3")
    whole = [sample for sample in samples
             if checks.leaf_of(sample) in checks.LEAVES and is_whole(sample, JS)]
    assert len(whole) > 100 and {checks.stack_of(sample) for sample in whole} <= told


def test_a_wait_has_its_javascript_frames(daemon, spawn):
    target = ready(spawn(NODE, SCENES, "wait", "sleep=0.3", "wait"))
    daemon.start("shop", pid=[target.pid], waits=True)
    daemon.call("Rotate", name="shop")
    tell(target)
    ready(target)
    daemon.stop("shop")
    assert ["sleep", "main"] in [names_in(sample, JS)[:2] for sample in
                                 read_samples("--socket", daemon.socket, "shop")]


def record_imitation(daemon, spawn, major):
    program = workload("imitation_v8.c", "-rdynamic", f"-DMAJOR={major}", name=f"node{major}")
    target = ready(spawn(program))
    daemon.start("shop", pid=[target.pid], frequency=999)
    daemon.call("Rotate", name="shop")
    tell(target)
    ready(target)
    warnings = daemon.stop("shop")["warnings"]
    return program, warnings, read_samples("--socket", daemon.socket, "shop", "--no-inline")


def test_loops_and_garbage_in_the_heap_cost_only_those_frames(daemon, spawn):
    _, warnings, samples = record_imitation(daemon, spawn, 11)
    assert warnings == []
    seen = {(frame["symbol"], *names_in(sample, JS)) for sample in samples
            for frame in sample["stack"] if (frame["symbol"] or "").startswith("with_")
            if frames_in(sample, JS)}
    assert seen == {("with_sound_function", "sound"), ("with_looping_name", "[unknown]"),
                    ("with_garbage", "[unknown]")}
    assert share(samples, lambda sample: not sample["truncated"]) > 0.95


def test_an_unknown_version_keeps_its_native_stack_and_is_named_in_status(daemon, spawn):
    program, (warning,), samples = record_imitation(daemon, spawn, 99)
    assert f"V8 99.3 in {program}: Its version is not that of Node 18" in warning
    assert not any(frames_in(sample, JS) for sample in samples)
    assert share(samples, lambda sample: not sample["truncated"]) > 0.95
