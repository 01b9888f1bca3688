"""
Recordings that others made on real hardware. $TRACERD_RECORDINGS names a directory whose
expected.tsv lists them, with their counts of SAMPLE, MMAP+MMAP2 and COMM records.
"""

import csv
from collections import Counter, defaultdict

import pytest

from harness.branches import assert_branches_are_perfs
from harness.composed import read_folded
from harness.periods import assert_weighed_as_by_perf, perf_periods
from harness.programs import json_lines, tracectl, tracectl_json
from harness.recordings import RECORDINGS, needs_recordings

pytestmark = needs_recordings

ROWS = [*csv.DictReader((RECORDINGS / "expected.tsv").read_text().splitlines(),
                        delimiter="\t")] if RECORDINGS else [{"file": "any"}]
EACH = pytest.mark.parametrize("row", ROWS, ids=lambda row: row["file"])


@EACH
def test_the_records_are_counted_as_listed(row):
    path = RECORDINGS / row["file"]
    counts = tracectl_json("dump", "--stats", path)["records"]
    assert (counts["SAMPLE"], counts.get("MMAP", 0) + counts.get("MMAP2", 0),
            counts["COMM"]) == tuple(int(row[key]) for key in ("SAMPLE", "MMAP+MMAP2", "COMM"))
    piped = tracectl("--json", "dump", "--stats", "-", input=path.read_bytes(), text=False)
    assert json_lines(piped.stdout.decode())[0]["records"] == counts
    assert b"offset" not in piped.stderr


@EACH
def test_each_event_and_thread_weighs_what_perf_prints(row):
    path = RECORDINGS / row["file"]
    sums = perf_periods(path)
    if sums is None:  # a newer perf wrote it, so only script is left to compare with
        sums = defaultdict(Counter)
        for sample in json_lines(tracectl("--json", "script", path).stdout):
            sums[sample["event"]][-1 if sample["tid"] is None else sample["tid"]] += \
                sample["period"]
    assert sums
    assert_weighed_as_by_perf(path, sums)


@EACH
def test_every_verb_runs(row, folder):
    path, count = RECORDINGS / row["file"], int(row["SAMPLE"])
    samples = json_lines(tracectl("--json", "script", path).stdout)
    assert len(samples) == count
    sampled = [word for name in {sample["event"] for sample in samples}
               for word in ("--event", name)]
    for key in ("symbol", "module", "line", "comm", "pid", "tid", "cpu"):
        report = tracectl_json("report", path, "--by", key, *sampled)
        assert report["samples"] == sum(each["self"] for each in report["rows"]) == count
    folded = tracectl("export", path, "--measure", "samples", *sampled).stdout
    assert sum(read_folded(folded).values()) == count
    for verb in (["report"], ["report", "--tree"], ["script"], ["dump"],
                 ["diff", path, *sampled]):
        assert tracectl(*verb, path).stdout
    for ending in ("svg", "pb.gz", "json"):
        tracectl("export", path, "-o", folder / f"out.{ending}")
        assert (folder / f"out.{ending}").stat().st_size
    # Their binaries are not public, so there is no code to list.
    assert "main" in tracectl("annotate", path, "--symbol", "main", status=1).stderr


def test_real_branch_stacks_are_read_as_by_perf():
    assert assert_branches_are_perfs(RECORDINGS / "perf_data_converter/perf.data.branch-4.14") > 300
