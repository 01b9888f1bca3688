"""A real terminal with a shell in it, whose screen a test can read."""

import os
import shlex
from pathlib import Path

from .programs import run, wait_until

PROMPT = "ready>"


class Terminal:
    def __init__(self, folder, width=100, height=24):
        self.socket = Path(folder) / "tmux.sock"
        # dash leaves the terminal's modes alone, so it hides nothing that a program forgot.
        self.tmux("-f", os.devnull, "new-session", "-d", "-x", width, "-y", height,
                  "env", f"PS1={PROMPT}", "ENV=", "dash", "-i")
        self.wait_for(PROMPT)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.tmux("kill-server", status=None)

    def tmux(self, *words, **options):
        return run("tmux", "-u", "-S", self.socket, *words, **options).stdout

    def start(self, *command):
        """Once the command ends, the shell prints its exit status."""
        self.type(shlex.join(map(str, command)) + '; echo "status=$?"')
        self.press("Enter")

    def type(self, text):
        self.tmux("send-keys", "-l", text)

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def resize(self, width, height):
        self.tmux("resize-window", "-x", width, "-y", height)

    def screen(self):
        return self.tmux("capture-pane", "-p")

    def wait_for(self, condition):
        """The screen, once it has that text or that function is true of it."""
        holds = condition if callable(condition) else lambda screen: condition in screen
        try:
            return wait_until(lambda: holds(screen := self.screen()) and screen, repr(condition))
        except AssertionError as failure:
            raise AssertionError(f"{failure}:\n{self.screen()}") from None

    def ask(self, variable):
        return self.tmux("display-message", "-p", f"#{{{variable}}}").strip()

    def state(self):
        """All that a full-screen program changes, and must change back."""
        return (run("stty", "-g", "-F", self.ask("pane_tty")).stdout,
                *map(self.ask, ("alternate_on", "cursor_flag", "keypad_cursor_flag")))

    def program(self):
        """The pid of what the shell is running."""
        shell = self.ask("pane_pid")
        return int(Path(f"/proc/{shell}/task/{shell}/children").read_text())
