"""Fixtures for every test that runs the real programs."""

import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")

from harness.cgroups import Cgroups  # noqa: E402
from harness.daemon import Daemon  # noqa: E402
from harness.tracefs import mount_tracefs_privately  # noqa: E402


def pytest_configure():
    mount_tracefs_privately()
    # Fixtures that several tests share run before private_home does.
    os.environ["TRACERD_CACHE_SIZE"] = "0"
    # A shell's background job ignores these, and so would the programs that tests interrupt.
    for number, handler in ((signal.SIGINT, signal.default_int_handler),
                            (signal.SIGQUIT, signal.SIG_DFL), (signal.SIGHUP, signal.SIG_DFL)):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, handler)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        left_out = any(map(item.get_closest_marker, ("no_sanitizer", "no_thread_sanitizer")))
        if "make_daemon" in item.fixturenames and not left_out:
            item.add_marker(pytest.mark.threaded)
            if item.path.parent.name == "system":
                item.add_marker(pytest.mark.once_is_enough)


@pytest.fixture
def folder():
    """Like tmp_path, but short enough for a socket, and open to other users."""
    path = Path(tempfile.mkdtemp(prefix="tracerd-"))
    path.chmod(0o755)
    yield path
    shutil.rmtree(path, ignore_errors=True)


@pytest.fixture(autouse=True)
def private_home(folder, monkeypatch):
    """Keeps ~/.debug, and the settings of whoever runs the tests, out of them."""
    (folder / "home").mkdir()
    monkeypatch.setenv("HOME", str(folder / "home"))
    for name in ("DEBUGINFOD_URLS", "TRACERD_SOCKET", "TRACERD_FLEET", "TRACERD_FLEET_CA",
                 "TRACERD_FLEET_CREDENTIALS", "TRACERD_FLEET_TIMEOUT", "XDG_CACHE_HOME",
                 "XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_RUNTIME_DIR", "NO_COLOR", "PAGER",
                 "TRACERD_CACHE_SIZE"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def make_daemon(folder):
    daemons = []

    def make(place=None, **options):
        place = place or folder / f"daemon{len(daemons)}"
        place.mkdir(exist_ok=True)
        daemons.append(Daemon(place, **options))
        return daemons[-1]

    yield make
    for daemon in daemons:
        daemon.terminate()


@pytest.fixture
def daemon(make_daemon):
    return make_daemon()


@pytest.fixture
def cgroups():
    with Cgroups() as made:
        yield made


@pytest.fixture
def spawn():
    """Starts a program with pipes for stdin and stdout, and ends its process group afterwards."""
    processes = []

    def start(*command, **options):
        options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True,
                   "bufsize": 1, "start_new_session": True, **options}
        processes.append(subprocess.Popen([str(word) for word in command], **options))
        return processes[-1]

    yield start
    for process in processes:
        if process.returncode is None:
            os.killpg(process.pid, signal.SIGKILL)
        with process:
            pass
