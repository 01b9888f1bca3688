"""Probes carry the values that the target had, or say that they could not read them."""

import os
import re
import shutil
from pathlib import Path

import pytest

from harness.postgres import Postgres
from harness.programs import (WORKLOADS, json_lines, perf, run, tracectl, tracectl_json,
                              workload)
from harness.targets import ready, tell

SOURCE = (WORKLOADS / "shop.c").read_text().splitlines()
WEIGHING_LINE = 1 + next(i for i, line in enumerate(SOURCE) if "the weighing line" in line)


def send(target, *requests):
    """Gives the semaphore's value after the last request."""
    for request in requests:
        tell(target, request)
        reply = target.stdout.readline()
    return int(reply)


def recorded(daemon, spawn, event, *requests, flags=()):
    program = workload("shop.c", *flags)
    target = ready(spawn(program))
    daemon.start("s", pid=[target.pid], event=[event.format(program=program)])
    send(target, *requests)
    daemon.stop("s")
    return [sample["fields"] for sample in json_lines(daemon.ctl("script", "s", "--json").stdout)]


def values(samples, *names):
    return [tuple(fields[name] for name in names) for fields in samples]


@pytest.mark.parametrize("flags", [(), ("-O0",), ("-no-pie",), ("-fuse-ld=gold",)])
def test_a_usdt_probe_gives_its_arguments_at_each_of_its_places(daemon, spawn, flags):
    samples = recorded(daemon, spawn, "usdt:{program}:shop:order__start item=arg1:string",
                       "order tea 3 0", "abandon", "order café 70000 0", flags=flags)

    assert values(samples, "item", "arg2", "arg3", "arg4") == [
        ("tea", -3, 1, 42), ("", 7, 1, 43), ("café", -70000, 2, 42)]


def test_stock_perf_reads_the_values(daemon, spawn):
    recorded(daemon, spawn, "usdt:{program}:order-start item=arg1:string", "order tea 3 0")

    (line,) = daemon.perf_script(daemon.files("s")[0])
    assert ' arg2=-3 arg3=1 arg4=42 item="tea"' in line


@pytest.mark.parametrize("options", [
    {"event": ["usdt:{}:shop:order__start"]},
    {"trigger": ["slow:usdt:{}:shop:order__start..order__done>1s"]},
])
def test_the_semaphore_is_raised_for_as_long_as_the_session_runs(daemon, spawn, options):
    program = workload("shop.c")
    target = ready(spawn(program))
    before = send(target, "enabled")
    daemon.start("s", pid=[target.pid],
                 **{key: [texts[0].format(program)] for key, texts in options.items()})
    during = send(target, "enabled")
    daemon.stop("s")

    assert (before, during > 0, send(target, "enabled")) == (0, True, 0)
    assert f"tracerd_{daemon.process.pid}/" not in \
        Path("/sys/kernel/tracing/uprobe_events").read_text()


def test_an_argument_that_no_probe_can_fetch_is_left_out_with_a_warning(daemon, spawn):
    samples = recorded(daemon, spawn, "usdt:{program}:shop:price", "order tea 3 0")

    assert samples == [{"arg2": 3}]
    assert "arg1 is where a probe can't fetch it" in daemon.status("s")["warnings"][0]


PACK = ("uprobe:{program}:pack name=+0(+0(%rdi)):string count=+8($arg1):s32 label=arg2:string "
        "n=%dx:s32")


def test_a_value_that_cannot_be_read_is_marked(daemon, spawn):
    samples = recorded(daemon, spawn, PACK, "order tea 3 0", "bad", "order tea 0 0")
    lines = daemon.ctl("script", "s").stdout.splitlines()

    assert samples == [{"name": "tea", "count": 3, "label": "box", "n": 3},
                       {"name": None, "count": None, "label": None, "n": 0},
                       {"name": "tea", "count": 0, "label": "box", "n": 0}]
    assert lines[0].endswith(': name="tea" count=3 label="box" n=3')
    assert lines[1].endswith(": name=[unreadable] count=[unreadable] label=[unreadable] n=0")


def test_a_string_beyond_the_kernels_limit_is_marked_and_never_cut(daemon, spawn):
    samples = recorded(daemon, spawn, PACK, "long 3000", "long 9000")

    assert values(samples, "name", "count") == [("x" * 3000, 1), (None, 1)]


def test_a_return_probe_gives_the_result_and_a_filter_sees_the_values(daemon, spawn):
    samples = recorded(daemon, spawn, "uretprobe:{program}:pack $retval:s32 if retval < -2",
                       "order tea 3 0", "order tea 1 0", "order tea 9 0")

    assert samples == [{"retval": -3}, {"retval": -9}]


@pytest.mark.parametrize("flags", [(), ("-O0",), ("-gdwarf-4",)])
def test_a_line_is_probed_in_every_inlined_copy(daemon, spawn, flags):
    samples = recorded(daemon, spawn, f"uprobe:{{program}}:workloads/shop.c:{WEIGHING_LINE}",
                       "order tea 3 0", "many 5", "bad", flags=flags)

    assert len(samples) == 6


def test_a_line_is_found_in_a_separate_debug_file(daemon, spawn, folder):
    program = shutil.copy(workload("shop.c"), folder)
    run("objcopy", "--only-keep-debug", "--compress-debug-sections", program, f"{program}.debug")
    run("objcopy", "--strip-debug", f"--add-gnu-debuglink={program}.debug", program)
    target = ready(spawn(program))
    daemon.start("s", pid=[target.pid], event=[f"uprobe:{program}:shop.c:{WEIGHING_LINE}"])
    send(target, "many 4")

    assert daemon.stop("s")["samples"] == 4


@pytest.mark.parametrize("event, words", [
    ("usdt:{}:shop:order__strat", "The nearest: shop:order__start, "),
    ("usdt:/bin/true:shop:order__start", "The file has none"),
    ("usdt:{}:shop:order__start x=arg5", "There is no arg5"),
    ("usdt:{}:shop:order__start x=arg2:s64", "arg2 has only 32 bits"),
    ("usdt:{}:shop:price x=arg1", "floating-point"),
    ("uprobe:{}:shoq.c:10", "Did you mean 'shop.c'?"),
    (f"uprobe:{{}}:shop.c:{WEIGHING_LINE + 2}", "The nearest lines that do are"),
    ("uprobe:/bin/true:true.c:10", "no line table"),
    (f"uretprobe:{{}}:shop.c:{WEIGHING_LINE}", "needs a function, not a line"),
    ("uprobe:{}:pack x=%zz", "refuses the values 'x=%zz'"),
    ("uprobe:{}:pack x=+0(%di:string", "closing ')'"),
    ("uprobe:{}:pack x=%di:text", "'text' is no type"),
    ("uprobe:{}:pack x=%di x=%si", "Another value has that name"),
    ("uprobe:{}:pack x=%di;-:other", "is no type"),
    ("uprobe:{}:pack x=$retval", "Use a uretprobe"),
])
def test_a_wrong_probe_is_refused_with_its_cause(daemon, spawn, event, words):
    program = workload("shop.c")
    result = daemon.ctl("start", "s", "--pid", ready(spawn(program)).pid,
                        "-e", event.format(program), status=None)

    assert result.returncode != 0
    assert words in result.stderr
    assert f"tracerd_{daemon.process.pid}/" not in \
        Path("/sys/kernel/tracing/uprobe_events").read_text()


def test_events_lists_the_probes_that_readelf_finds():
    program = sorted(Path("/usr/lib/postgresql").glob("*/bin/postgres"))[-1]
    notes = re.findall(r"Provider: (\S+)\s+Name: (\S+)", run("readelf", "-n", program).stdout)
    listed = tracectl_json("events", program)["events"]

    assert len(listed) > 20
    assert [event["name"] for event in listed] == \
        sorted({f"usdt:{program}:{provider}:{name}" for provider, name in notes})
    assert "arg1:u64 arg2:s32 arg3:s64 arg4:s32, at 2 places" in \
        tracectl("events", workload("shop.c"), "start").stdout


def test_only_a_slow_pair_of_usdt_probes_fires(daemon, spawn):
    program = workload("shop.c")
    target = ready(spawn(program))
    daemon.start("s", pid=[target.pid], mode="ring", trigger_gap=0,
                 trigger=[f"slow:usdt:{program}:shop:order__start..order__done>600ms"])
    send(target, "abandon", "order tea 1 0", "order tea 1 650", "order tea 1 0")
    session = daemon.stop("s")

    (file,) = [file for file in daemon.files("s") if file["reason"] == "trigger"]
    assert (session["triggers"], session["triggers_suppressed"]) == (1, 0)
    assert (file["trigger"]["tid"], file["trigger"]["covers_call"]) == (target.pid, True)


def test_record_takes_a_pair_of_usdt_probes_and_values(folder):
    program = workload("shop.c")
    saved = tracectl_json(
        "record", "-o", folder / "out", "-e", f"uprobe:{program}:pack label=arg2:string",
        "--trigger", f"slow:usdt:{program}:order__start..order__done>50ms", "--",
        "sh", "-c", f"echo order tea 1 60 | {program} >{os.devnull}")

    assert saved["file"]["reason"] == "trigger"
    assert 'label="box"' in perf("script", "-i", folder / "out").stdout


def by_label(daemon, key, *words):
    report = daemon.ctl_json("report", "s", "--by", key, *words)
    return {row["name"]: row["self"] for row in report["rows"]}


def test_a_field_is_a_label_unless_a_built_in_key_has_its_name(daemon, spawn):
    recorded(daemon, spawn, "uprobe:{program}:pack text=+0(+0(%di)):string comm=%dx:s32",
             "order tea 3 0", "order tea 3 0", "order \x1b[31m<b> 4 0", "bad")

    assert by_label(daemon, "text") == {"tea": 2, "\x1b[31m<b>": 1, "[unreadable]": 1}
    assert by_label(daemon, "comm") == {"shop": 4}
    assert by_label(daemon, "field.comm") == {"3": 2, "4": 1, "0": 1}
    assert by_label(daemon, "field.comm", "--where", "text=t*") == {"3": 2}
    assert "\x1b" not in daemon.ctl("report", "s", "--by", "text").stdout
    assert "\x1b" not in daemon.ctl("script", "s").stdout
    assert "text" in daemon.ctl("report", "s", "--by", "txet", status=None).stderr


def test_a_field_with_very_many_values_keeps_its_total_in_bounded_rows(daemon, spawn):
    program = workload("shop.c")
    target = ready(spawn(program))
    daemon.start("s", pid=[target.pid], event=[f"usdt:{program}:order__start item=arg1:string"])
    send(target, "many 30000", "order late 1 0", "order late 1 0")
    session = daemon.stop("s")
    rows = by_label(daemon, "item")

    assert (session["samples"], sum(rows.values())) == (30002, 30002)
    assert (len(rows), rows["late"], rows["[other]"]) == (10001, 2, 20001)
    assert by_label(daemon, "item", "--where", "item=item29999") == {"item29999": 1}


def test_the_text_of_a_postgresql_query_is_found_by_a_usdt_argument(daemon, folder):
    with Postgres(folder) as database:
        daemon.start("s", pid=[database.pid],
                     event=[f"usdt:{database.program}:postgresql:query__start text=arg1:string"])
        for query in ("select 1", "select 'zwölf'", "select 1"):
            database.sql(query)
        daemon.stop("s")

    assert by_label(daemon, "text") == {"select 1": 2, "select 'zwölf'": 1}
