"""Debian's PostgreSQL as a server of a test's own, reached through a socket in its folder."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

from .programs import PATIENCE, run, wait_until


def programs():
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin/postgres"))
    assert found, "PostgreSQL is missing. './dev deps' installs it."
    return found[-1].parent


class Postgres:
    """A context manager. `folder` must be open to other users, since the server refuses root."""

    def __init__(self, folder, *settings):
        """Each setting is NAME=VALUE."""
        self.home = Path(folder) / "postgres"
        self.home.mkdir()
        self.program = programs() / "postgres"
        self.address = ["-h", str(self.home), "-U", "test"]
        self.clients = []
        owner = {"cwd": self.home}
        if os.geteuid() == 0:
            shutil.chown(self.home, "nobody")
            owner |= {"user": "nobody", "group": "nogroup", "extra_groups": []}
        run(programs() / "initdb", "--no-sync", "--no-locale", "--auth=trust", "-U", "test",
            "data", **owner)
        self.log = self.home / "log"
        with open(self.log, "w") as log:
            self.process = subprocess.Popen(
                [self.program, "-D", "data", "-k", self.home, "--listen_addresses=",
                 *(f"--{setting}" for setting in settings)],
                stdin=subprocess.DEVNULL, stdout=log, stderr=log, **owner)
        self.pid = self.process.pid
        wait_until(self.answers, "PostgreSQL")

    def answers(self):
        assert self.process.poll() is None, self.log.read_text()
        return run(*self.command("pg_isready"), status=None).returncode == 0

    def command(self, program, *words):
        """The command line of a client, such as pgbench."""
        database = ["-d", "postgres"] if program == "pg_isready" else ["postgres"]
        return [str(programs() / program), *self.address, *words, *database]

    def sql(self, statement):
        """Runs one statement in a new backend, and gives its rows as text."""
        return run(*self.command("psql", "-XAtq", "-c", statement)).stdout.strip()

    def connect(self):
        self.clients.append(Connection(self.command("psql", "-XAtq", "-v", "ON_ERROR_STOP=1")))
        return self.clients[-1]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait(PATIENCE)
        for client in self.clients:
            with client.process:
                client.process.kill()


class Connection:
    """One psql. `pid` is its backend's."""

    END = "end of reply"

    def __init__(self, command):
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                        text=True, bufsize=1)
        self.pid = int(self.sql("select pg_backend_pid()")[0])

    def send(self, statement):
        self.process.stdin.write(f"{statement};\n\\echo {self.END}\n")

    def receive(self):
        """The rows that answer the oldest statement sent."""
        rows = []
        while (line := self.process.stdout.readline()) != f"{self.END}\n":
            assert line, "psql has ended"
            rows.append(line.rstrip("\n"))
        return rows

    def sql(self, statement):
        self.send(statement)
        return self.receive()
