"""Downloads, from Debian's debuginfod on loopback."""

import shutil
import socket
import subprocess
import urllib.error
import urllib.request

import pytest

from harness.binutils import build_id, instructions, symbol_addresses
from harness.composed import Composed
from harness.network import is_up, private_network
from harness.programs import WORKLOADS, run, tracectl_json, wait_until, workload


@pytest.fixture(autouse=True)
def loopback_only(monkeypatch):
    """debuginfod listens on every address that there is, so it gets no other."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with private_network():
        assert [name for _, name in socket.if_nameindex() if is_up(name)] == ["lo"]
        yield


def recording_of(folder, program):
    recording = Composed(folder / "perf.data")
    base = recording.load(program, "/gone/app")
    recording.sample(base + symbol_addresses(program)["hidden_work"])
    return recording


def serves(url):
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url):
            return True
    except (urllib.error.URLError, ConnectionError):
        return False


def test_names_code_and_source_come_from_the_server(folder, spawn, monkeypatch):
    """The source is in an archive, under a path that this machine does not have."""
    package = folder / "package"
    (package / "usr/src/app").mkdir(parents=True)
    (folder / "served").mkdir()
    for name in ("inlined.c", "workload.h"):
        shutil.copy(WORKLOADS / name, package / "usr/src/app")
    program = package / "app"
    run("gcc", "-O2", "-g", f"-fdebug-prefix-map={package}=", package / "usr/src/app/inlined.c",
        "-o", program)
    run("tar", "-C", package, "-cf", folder / "served/app.tar", "app", "usr")
    port = 8002
    spawn("debuginfod", "-p", port, "-d", folder / "index", "-Z", ".tar", "-c", 1,
          folder / "served", stderr=subprocess.DEVNULL)
    url = f"http://127.0.0.1:{port}"
    wait_until(lambda: serves(f"{url}/buildid/{build_id(program)}/source/usr/src/app/inlined.c"))
    monkeypatch.setenv("DEBUGINFOD_URLS", url)
    recording = recording_of(folder, program)

    assert recording.names("--no-download") != ["hidden_work"]
    assert not list((folder / "home").rglob("debuginfo"))
    assert recording.names() == ["hidden_work"] and recording.messages == ""
    [function] = tracectl_json("annotate", recording.path, "--symbol", "hidden_work")["functions"]
    assert "\tmiddle(count);" in [line["text"] for line in function["lines"]]
    expected = instructions(program)
    assert [row["bytes"] for row in function["instructions"]] == \
        [expected[int(row["address"], 16)][1] for row in function["instructions"]]


def test_a_silent_server_is_given_up_on_once(folder, monkeypatch):
    recording = recording_of(folder, workload("inlined.c", "-rdynamic"))
    recording.map("/gone/other", 0x10000, 0x1000, identity="ab" * 20)
    recording.sample(0x10010)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("DEBUGINFOD_URLS", f"http://127.0.0.1:{silent.getsockname()[1]}")
        monkeypatch.setenv("DEBUGINFOD_TIMEOUT", "1")
        assert recording.folded()["app;other+0x10"] == 1
    assert recording.messages.count("Timed out") == 1 and "--no-download" in recording.messages
