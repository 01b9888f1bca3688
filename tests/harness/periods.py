"""What stock perf says that a recording's samples stand for."""

import re
from collections import Counter, defaultdict

from .programs import perf, tracectl_json


def perf_periods(path):
    """{event: {tid: the sum of its periods}}, or None for a file that this perf can't read."""
    script = perf("script", "-i", path, "-F", "tid,period,event", "-G", "--no-itrace", status=None)
    sums = defaultdict(Counter)
    for tid, period, event in re.findall(r"(?m)^ *(-?\d+) +(\d+) +(\S.*?): *$", script.stdout):
        sums[event][int(tid)] += int(period)
    return sums if script.returncode == 0 else None


def assert_weighed_as_by_perf(path, sums):
    for event, threads in sums.items():
        report = tracectl_json("report", path, "--measure", event, "--by", "tid")
        assert report["value"] == threads.total(), event
        assert {int(row["name"] or -1): row["self_value"] for row in report["rows"]
                if row["self_value"]} == +threads, event
