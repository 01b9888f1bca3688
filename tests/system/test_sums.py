"""
Seeded properties of a profile. A pipe is read sample by sample, so it judges the files, which are
condensed, read in parallel and cached. TRACERD_SEEDS=N tries more seeds.
"""

import gzip
import json
import os
from collections import Counter

import pytest
from harness import cache
from harness.busy_host import BusyHost
from harness.composed import read_folded
from harness.programs import tracectl, tracectl_json

VIEWS = [
    ["export"], ["export", "--measure", "wall", "--by", "state"], ["export", "--no-inline"],
    ["export", "--format", "pprof"], ["report", "--json"], ["report", "--json", "--by", "line"],
    ["report", "--json", "--tree", "--measure", "blocked"], ["report", "--json", "--by", "cpu"],
    ["report", "--json", "--by", "pid", "--measure", "page-faults"],
    ["report", "--json", "--by", "tid"], ["report", "--json", "--by", "unit"],
    ["history", "--json", "--step", "100ms", "--by", "comm", "--measure", "wall"],
    ["history", "--json", "--step", "1s", "--by", "symbol"],
]
FILTERS = [
    [], [], [], ["--where", "comm=web"], ["--where", "unit!=unit1.*"], ["--where", "comm=none"],
    ["--where", "module=[[]JIT]"], ["--focus", "innermost|compiled1"], ["--ignore", "main"],
    ["--cpu", "1"], ["--pid", "10,30"], ["--comm", "db"], ["--since", "100.7"],
]


@pytest.fixture(params=range(int(os.environ.get("TRACERD_SEEDS", 2))))
def host(folder, request):
    return BusyHost(folder, request.param, 3000)


def answer(words, source):
    """With all that it says about the recording, and nothing about its files."""
    result = tracectl(*words, source, text=False)
    if "pprof" in words:
        return gzip.decompress(result.stdout), result.stderr
    if "--json" in words:
        return {**json.loads(result.stdout), "files": None}, result.stderr
    return result.stdout, result.stderr


def cut_points(host, count):
    times = sorted(host.random.sample([time for time, _, _ in host.records[100:]], count))
    return list(zip([0, *times], [*times, 2**64]))


def test_a_file_gives_the_same_read_singly_condensed_and_from_the_cache(host, folder):
    path = host.write(folder / "host.data", pipe=True)
    queries = [view + host.random.choice(FILTERS) for view in VIEWS]
    expected = [answer(words, path) for words in queries]
    assert not cache.entries()
    cache.settle(host.write(path))
    for words, singly in zip(queries, expected):
        assert answer(words, path) == singly, words
    for words, singly in zip(queries, expected):
        whole = "--since" not in words
        assert cache.uses(lambda: answer(words, path)) == (singly, whole), words


def test_the_sums_are_those_of_the_samples_that_were_written(host, folder):
    cache.settle(path := host.write(folder / "host.data"))
    for _ in range(2):
        report = tracectl_json("report", path, "--by", "comm", "-e", "page-faults")
        assert {row["name"]: row["self_value"] for row in report["rows"]} == host.faults


def test_any_division_into_files_adds_up_to_the_whole(host, folder):
    words = ["export", "--measure", "wall"]
    whole = read_folded(tracectl(*words, host.write(folder / "host.data", pipe=True)).stdout)
    (folder / "parts").mkdir()
    parts = [host.write(folder / "parts" / f"{index}.data", since, until)
             for index, (since, until) in enumerate(cut_points(host, 4))]
    cache.settle(*parts)
    for options in (["--no-cache", "-j", 1], ["-j", 3], ["-j", 3]):
        assert read_folded(tracectl(*words, folder / "parts", *options).stdout) == whole
    assert cache.entries()
    assert sum((Counter(read_folded(tracectl(*words, part).stdout)) for part in parts),
               Counter()) == Counter(whole)


def test_any_division_into_ranges_adds_up_to_the_whole(host, folder):
    def seconds(time):
        return f"{time // 10**9}.{time % 10**9:09}" if 0 < time < 2**64 else ""

    def folded(source):
        return Counter(read_folded(tracectl("export", "--measure", "wall", source).stdout))

    cache.settle(path := host.write(folder / "host.data"))
    whole = folded(path)
    # Both ends belong to a range, so the cuts lie beside the samples.
    assert sum((folded(f"{path}@{seconds(since and since + 1)}..{seconds(until + 1)}")
                for since, until in cut_points(host, 4)), Counter()) == +whole
