"""What readers other than perf and tracectl need of a file."""

import os
import re
import shutil

import pytest

from harness.known_chain import CHAIN, install, start_waiting
from harness.programs import perf, run
from harness.targets import ask

pytestmark = pytest.mark.no_sanitizer

PARSER = shutil.which("hotspot-perfparser",
                      path=f"{os.environ['PATH']}:/usr/lib/x86_64-linux-gnu/libexec")


@pytest.fixture
def attached(daemon, spawn, folder):
    """A process that was running before its recording, and that recording."""
    target = start_waiting(spawn, install(folder))
    daemon.start("s", pid=[target.pid], frequency=999, compress=0)
    ask(target, "")
    daemon.stop("s")
    return target.pid, daemon.files("s")[0]["path"]


def test_a_process_that_the_file_introduces_is_its_own_parent(attached):
    pid, path = attached
    shown = perf("script", "-i", path, "--show-task-events").stdout
    assert re.findall(r"FORK\((\d+):\d+\):\((-?\d+):", shown) == [(str(pid), str(pid))]
    assert all(name in shown for name in CHAIN)


@pytest.mark.skipif(not PARSER, reason="needs the package hotspot")
def test_hotspot_names_the_functions_of_an_attached_process(attached, folder):
    run(PARSER, "--input", attached[1], "--output", folder / "parsed")
    assert set(CHAIN) <= set(run("strings", folder / "parsed").stdout.split())
