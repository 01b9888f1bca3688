"""The notes lie where perf's tools don't mind them, and both of their versions are read."""

import struct
from pathlib import Path

import pytest
from harness.history import Template, read_notes
from harness.noted import NOON, session_file
from harness.programs import perf, tracectl, tracectl_json, workload


@pytest.fixture
def recorded(folder):
    path = folder / "recorded.data"
    tracectl("record", "-o", path, "-F", 2000, "--label", "tier=gold", "--",
             workload("fixed_work.c"), input="30000000\n")
    return path


@pytest.mark.parametrize("option", ["--build-ids", "--buildid-all", "--jit"])
def test_perf_inject_keeps_every_sample(recorded, folder, option):
    def lines(path):
        return perf("script", "-i", path, "-F", "comm,tid,time,ip,sym").stdout

    perf("inject", option, "-i", recorded, "-o", folder / "injected.data", cwd=folder)
    assert lines(folder / "injected.data") == lines(recorded) != ""
    before, after = (tracectl_json("report", path) for path in (recorded, folder / "injected.data"))
    assert after["rows"] == before["rows"]


def test_both_versions_give_the_same_answers(recorded, folder):
    old = session_file(folder / "old", 1, [(100, NOON), (103, NOON + 3)], labels=["tier=gold"])
    data = bytearray(Path(old).read_bytes())
    slot = sum(struct.unpack_from("<2Q", data, 40)) + 16
    offset, size = struct.unpack_from("<2Q", data, slot)
    assert read_notes(data[offset:offset + size])["labels"] == Template(recorded).notes["labels"]
    for path in (old, recorded):
        assert [row["name"] for row in tracectl_json("report", "--by", "tier", path)["rows"]] == [
            "gold"]


def test_notes_that_are_cut_short_are_reported_and_cost_no_sample(recorded):
    whole = tracectl_json("report", recorded)["samples"]
    template = Template(recorded)
    offset, size = struct.unpack_from("<2Q", template.data, template.slot)
    recorded.write_bytes(template.data[:offset + size - 1])
    assert "is damaged or cut short" in tracectl("report", recorded).stderr
    assert tracectl_json("report", recorded)["samples"] == whole
