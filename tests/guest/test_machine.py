"""A test sees the same things whether it runs in the guest or on a machine with real PT."""

import signal

import pytest

from guest.rig.machine import ThisMachine
from harness.programs import wait_until

pytestmark = pytest.mark.guest


@pytest.fixture(params=["guest", "host"])
def either(request, machine, folder):
    host = ThisMachine(folder / "shared", folder / "scratch")
    yield machine if request.param == "guest" else host
    host.close()


def test_commands_have_pipes_signals_and_a_status(either):
    result = either.shell("wc -c; echo $WORD >&2; exit 3", input="x" * 300_000,
                          env={"WORD": "word"}, status=3)
    assert (result.stdout, result.stderr) == ("300000\n", "word\n")

    process = either.spawn("sh", "-c", "echo $$; exec cat")
    assert int(process.stdout.readline()) == process.pid
    process.stdin.write("line\n")
    assert process.stdout.readline() == "line\n"
    process.terminate()
    assert process.wait() == -signal.SIGTERM


def test_files_cross_in_both_directions(either):
    (either.folder / "sent").write_text("text")
    either.shell(f"mkdir a; cp {either.folder}/sent a/open; ln -s a link")
    either.fetch()
    assert (either.scratch / "link/open").read_text() == "text"

    either.shell(f"echo more >>a/open; mv a/open a/closed; cp a/closed {either.folder}")
    either.fetch()
    assert [path.name for path in (either.scratch / "a").iterdir()] == ["closed"]
    assert (either.scratch / "a/closed").read_text() == "textmore\n"
    assert (either.folder / "closed").read_text() == "textmore\n"


def test_a_socket_can_be_reached(either):
    path = either.scratch / "echo.sock"

    def connect():
        try:
            return either.connect(path)
        except OSError:
            return None

    either.spawn("socat", f"UNIX-LISTEN:{path}", "PIPE")
    with wait_until(connect) as peer:
        peer.sendall(b"ping")
        assert peer.recv(4) == b"ping"
