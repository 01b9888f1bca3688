"""
Where a PT test records: the guest, or this machine when it has the hardware. Either way the test
runs on the host, and judges the recordings there.

Both sides see the checkout, /usr and `folder` at the same paths. `scratch` is the machine's own,
and fast; `fetch` copies it to the same path on the host.
"""

import contextlib
import json
import os
import shutil
import signal
import socket
import stat
import subprocess
from pathlib import Path
from subprocess import DEVNULL, PIPE

from harness.daemon import Daemon
from harness.programs import PATIENCE, TRACECTL, wait_until

from .process import GuestProcess


class Machine:
    def __init__(self, folder, scratch):
        self.folder = folder
        self.scratch = scratch
        self.cleanups = contextlib.ExitStack()
        self.daemons = []
        for path in (folder, scratch):
            path.mkdir(parents=True)
            path.chmod(0o755)

    def close(self):
        self.cleanups.close()

    def spawn(self, *command, cwd=None, env=None, user=None, text=True, stdin=PIPE, stdout=PIPE,
              stderr=None):
        """Like Popen, in `scratch`. `env` adds to the environment, and `user` is a uid."""
        env = {"HOME": self.scratch, **(env or {})}
        process = self.launch(
            [str(word) for word in command], cwd=str(cwd or self.scratch), user=user, text=text,
            env={name: str(value) for name, value in env.items()},
            stdin=stdin, stdout=stdout, stderr=stderr)
        self.cleanups.callback(self.end, process)
        return process

    def end(self, process):
        if process.poll() is None:
            with contextlib.suppress(ProcessLookupError):
                self.kill(-process.pid, signal.SIGKILL)
            process.wait(PATIENCE)
        if process.stdin:
            with contextlib.suppress(BrokenPipeError):
                process.stdin.close()

    def run(self, *command, status=0, input=None, timeout=PATIENCE, **options):
        """Runs a command to its end. Its exit status must be `status`, unless that is None."""
        process = self.spawn(*command, stderr=PIPE, **options)
        stdout, stderr = process.communicate(input, timeout)
        assert status in (None, process.returncode), \
            f"{command} gave {process.returncode}: {stderr}"
        return subprocess.CompletedProcess(command, process.returncode, stdout, stderr)

    def shell(self, script, **options):
        return self.run("sh", "-ec", script, **options)

    def tracectl(self, *words, **options):
        return self.run(TRACECTL, *words, **options)

    def perf_record(self, *words, name="perf.data", **options):
        """Records with stock perf, and gives the file's path on the host."""
        # Without these switches perf takes 20 s to start under emulation.
        self.run("perf", "record", "-B", "-N", "--no-bpf-event", "-o", self.scratch / name, *words,
                 **options)
        self.fetch()
        return self.scratch / name

    def read(self, path):
        return self.read_bytes(path).decode(errors="surrogateescape")

    def write(self, path, text):
        self.write_bytes(path, str(text).encode())

    def set(self, path, value):
        """Writes a sysfs or procfs value, until the end of the test."""
        self.cleanups.callback(self.write, path, self.read(path))
        self.write(path, value)

    def daemon(self, **options):
        """Starts a tracerd. The options are those of harness.daemon.Daemon."""
        self.daemons.append(MachineDaemon(self, f"daemon{len(self.daemons)}", **options))
        self.cleanups.callback(self.daemons[-1].terminate)
        return self.daemons[-1]


class ThisMachine(Machine):
    def launch(self, command, env, user, text, **options):
        if user is not None:
            options.update(user=user, group=user, extra_groups=[])
        if text:
            options.update(text=True, bufsize=1, errors="surrogateescape")
        return subprocess.Popen(command, env={**os.environ, **env}, start_new_session=True,
                                **options)

    def kill(self, pid, number):
        os.kill(pid, number)

    def connect(self, path):
        with socket.socket(socket.AF_UNIX) as peer:
            peer.connect(str(path))
            return peer.dup()

    def read_bytes(self, path):
        return Path(path).read_bytes()

    def write_bytes(self, path, data):
        Path(path).write_bytes(data)

    def fetch(self):
        """There is only one copy."""


class GuestMachine(Machine):
    def __init__(self, guest):
        name = str(next(guest.keys))
        super().__init__(guest.shared / name, guest.folder / "scratch" / name)
        self.guest = guest
        self.fetched = {}
        guest.call("make_folder", str(self.scratch))

    def close(self):
        if self.guest.alive():
            super().close()
            self.run("busybox", "rm", "-rf", self.scratch, cwd="/", status=None)
        shutil.rmtree(self.folder)
        shutil.rmtree(self.scratch)

    def launch(self, command, **options):
        return GuestProcess(self.guest, command, **options)

    def kill(self, pid, number):
        self.guest.call("kill", pid, int(number))

    def connect(self, path):
        key = next(self.guest.keys)
        self.guest.call("connect", key, str(path))
        ours, theirs = socket.socketpair()
        self.guest.relay.join(theirs, (key, 1), (key, 0))
        return ours

    def read_bytes(self, path):
        return self.guest.call("read", str(path))

    def write_bytes(self, path, data):
        self.guest.call("write", str(path), data)

    def fetch(self):
        """Brings the host's copy of `scratch` up to date."""
        present = self.guest.call("survey", str(self.scratch))
        for path, (mode, version) in reversed(self.fetched.items()):
            if present.get(path) != (mode, version):
                if stat.S_ISDIR(mode):
                    shutil.rmtree(path)
                else:
                    Path(path).unlink(missing_ok=True)
        for path, (mode, version) in present.items():
            if os.path.lexists(path):
                continue
            if stat.S_ISDIR(mode):
                os.mkdir(path)
            elif stat.S_ISLNK(mode):
                os.symlink(version, path)
            elif stat.S_ISREG(mode):
                with contextlib.suppress(FileNotFoundError):
                    Path(path).write_bytes(self.read_bytes(path))
                    os.chmod(path, stat.S_IMODE(mode))
        self.fetched = present


class MachineDaemon(Daemon):
    """Runs on the machine. `files` fetches its data, so the paths it gives work on the host."""

    def __init__(self, machine, name, **options):
        self.machine = machine
        self.log_path = machine.folder / f"{name}.log"
        machine.run("busybox", "mkdir", "-m", "777", machine.scratch / name)
        super().__init__(machine.scratch / name, **options)

    def launch(self):
        self.log = self.log_path
        with open(self.log, "a") as log:
            self.process = self.machine.spawn(*self.command, stdin=DEVNULL, stdout=log, stderr=log,
                                              **self.popen_options)
        wait_until(self.answers, "the daemon's socket")

    def connect(self):
        peer = self.machine.connect(self.socket)
        peer.settimeout(PATIENCE)
        return peer

    def ctl(self, *words, **options):
        return self.machine.tracectl("--socket", self.socket, *words, **options)

    def ctl_json(self, *words, **options):
        return json.loads(self.ctl("--json", *words, **options).stdout)

    def files(self, name):
        files = super().files(name)
        self.machine.fetch()
        return files

    def perf_script(self, file, *words):
        if not os.path.exists(file["path"]):
            self.machine.fetch()
        return super().perf_script(file, *words)
