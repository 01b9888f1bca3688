"""The pager, colour and the progress bar, on a pseudo-terminal."""

import contextlib
import os
import select
import subprocess

import pytest

from harness import perfdata as p
from harness.programs import PATIENCE, TRACECTL, tracectl, wait_until

CLOCK = p.Event()
RED = b"\x1b[31m"


class Terminal(contextlib.AbstractContextManager):
    """tracectl, with a terminal for stderr, and for stdout unless another is given."""

    def __init__(self, *words, stdout=None, **environment):
        self.master, slave = os.openpty()
        self.shown = b""
        self.process = subprocess.Popen(
            [TRACECTL, *words], stdin=subprocess.PIPE, stdout=stdout or slave, stderr=slave,
            bufsize=0, env={**os.environ, "TERM": "xterm", "NO_COLOR": "", **environment})
        os.close(slave)

    def read(self, patience):
        """False once nothing has the terminal open."""
        with contextlib.suppress(OSError):
            if select.select([self.master], [], [], patience)[0]:
                self.shown += os.read(self.master, 65536)
                return True
        return False

    def __exit__(self, *_):
        self.process.stdin.close()
        while self.read(PATIENCE):
            pass
        os.close(self.master)
        assert self.process.wait(PATIENCE) == 0, self.shown


def shown(*words, **environment):
    with Terminal(*words, **environment) as terminal:
        pass
    return terminal.shown


def spread(path, addresses):
    """A sample at each of so many addresses, and a loss."""
    return p.write(path, [CLOCK], [
        CLOCK.map("/nowhere/app", 0x1000, 1 << 20), CLOCK.sideband(2, p.words(1, 7), time=1),
        *(CLOCK.sample(1, (0x1000 + at,)) for at in range(addresses))])


def test_colour_is_for_terminals_that_want_it(folder):
    path = spread(folder / "a.data", 1)
    assert RED + b"100.00%" in shown("report", path, PAGER="")
    assert b"\x1b" not in shown("report", path, PAGER="", NO_COLOR="1")
    assert "\x1b" not in tracectl("report", path).stdout


@pytest.mark.parametrize("verb", ["report", "script", "dump"])
def test_the_pager_gets_the_output_and_the_notes_follow_it(folder, verb):
    path = spread(folder / "a.data", 1)
    lines = shown(verb, path, PAGER="tac | tac | sed 's/^/paged /'").splitlines()
    count = tracectl(verb, path).stdout.count("\n")
    assert all(line.startswith(b"paged ") for line in lines[:count])
    assert b"7 lost samples" in lines[count]


@pytest.mark.parametrize("verb", ["report", "diff"])
def test_quitting_the_pager_early_does_not_hide_a_loss(folder, verb):
    before = [spread(folder / "b.data", 1)] * (verb == "diff")
    text = shown(verb, *before, spread(folder / "a.data", 4000), PAGER="head -n 1")
    assert text.count(b"\n") < 20 and b"7 lost samples" in text and b"/nowhere/app" in text


def test_the_output_arrives_where_the_pager_is_not_installed(folder):
    assert b"app+0x0" in shown("report", spread(folder / "a.data", 1), PAGER="no-such-pager")


@pytest.mark.no_sanitizer
def test_slow_work_shows_progress_but_not_over_its_own_output():
    batch = CLOCK.sample(1) * 1100 + p.ROUND
    with contextlib.ExitStack() as stack:
        reader = stack.enter_context(subprocess.Popen(["cat"], stdin=subprocess.PIPE,
                                                      stdout=subprocess.DEVNULL))
        # These start first, so they have run for longer than those that show a bar.
        quiet = [stack.enter_context(Terminal(verb, "-", stdout=reader.stdin))
                 for verb in ("script", "dump")]
        busy = [stack.enter_context(Terminal(*words, "-", PAGER=""))
                for words in (["report"], ["dump", "--stats"])]
        for terminal in quiet + busy:
            terminal.process.stdin.write(p.compose([CLOCK], [batch], pipe=True))

        def all_show_a_bar():
            for terminal in quiet + busy:
                terminal.process.stdin.write(batch)
                terminal.read(0)
            return all(b"Reading" in terminal.shown for terminal in busy)

        wait_until(all_show_a_bar, "the bars")
    assert not any(terminal.shown for terminal in quiet)
