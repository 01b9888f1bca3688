"""One running QEMU guest, under software emulation and with no network, and calls to its agent."""

import itertools
import shutil
import socket
import subprocess
import tempfile
from concurrent.futures import Future
from pathlib import Path

from harness.programs import BUILD, PATIENCE, ROOT

from .initrd import build_initrd
from .kernel import kernel_image
from .relay import Relay, in_background

KINDS = {
    "plain": "mitigations=off tsc=reliable",
    "pti": "pti=on tsc=reliable",
    "unstable_tsc": "mitigations=off tsc=unstable",
    "systemd": "mitigations=off tsc=reliable systemd.unit=agent.service systemd.show_status=0",
}
# A busy host makes the guest's timers look broken, and self-tests only cost time.
COMMON_ARGUMENTS = ("console=ttyS0 quiet panic=-1 oops=panic no_timer_check nowatchdog "
                    "cryptomgr.notests init_on_alloc=0 audit=0")
BOOT_PATIENCE = 600  # seconds


def plan_shares(shared):
    """(tag, mount options, path) of each of the host's folders that the guest sees."""
    read_only = [Path("/usr"), Path("/etc/alternatives"), ROOT]
    if not BUILD.is_relative_to(ROOT):
        read_only.append(BUILD.parent)
    return [*((f"host{index}", "ro,cache=loose", path) for index, path in enumerate(read_only)),
            ("shared", "rw,cache=mmap", shared)]


def share_option(tag, options, path):
    escaped = str(path).replace(",", ",,")
    return (f"local,path={escaped},mount_tag={tag},security_model=none,multidevs=remap,"
            f"readonly={'on' if options.startswith('ro') else 'off'}")


class Guest:
    def __init__(self, kind, cpus):
        self.folder = Path(tempfile.mkdtemp(prefix="tracerd-guest-"))
        self.folder.chmod(0o755)
        self.shared = self.folder / "shared"
        self.shared.mkdir()
        self.console = self.folder / "console.log"
        self.keys = itertools.count()
        booted = Future()
        self.replies = {"boot": booted}

        shares = plan_shares(self.shared)
        initrd = build_initrd(self.folder, shares, systemd=kind == "systemd")
        self.port, far_end = socket.socketpair()
        with far_end, open(self.console, "w") as console:
            self.qemu = subprocess.Popen([
                "setpriv", "--pdeathsig", "KILL",
                "qemu-system-x86_64", "-accel", "tcg", "-nodefaults", "-nic", "none",
                "-display", "none", "-no-reboot", "-serial", "stdio", "-smp", str(cpus),
                # perf records no trace on a CPU of another make.
                "-cpu", "Skylake-Client,check=off", "-m", "1536",
                "-kernel", kernel_image(), "-initrd", initrd,
                "-append", f"{COMMON_ARGUMENTS} {KINDS[kind]}",
                "-chardev", f"socket,id=agent,fd={far_end.fileno()}",
                "-device", "virtio-serial,max_ports=2", "-device", "virtserialport,chardev=agent",
                *(word for share in shares for word in ("-virtfs", share_option(*share))),
            ], stdin=subprocess.DEVNULL, stdout=console, stderr=console,
                pass_fds=[far_end.fileno()])
        self.relay = Relay(self.port.fileno())
        in_background(self.take_replies)
        try:
            self.result(booted, BOOT_PATIENCE)
        except BaseException:
            self.close()
            raise

    def close(self):
        self.qemu.kill()
        self.qemu.wait()
        shutil.rmtree(self.folder)

    def alive(self):
        return self.qemu.poll() is None

    def take_replies(self):
        for _, key, value, failure in self.relay.messages():
            if failure:
                self.replies.pop(key).set_exception(OSError(*failure))
            else:
                self.replies.pop(key).set_result(value)
        for reply in list(self.replies.values()):
            reply.set_exception(self.trouble("has stopped"))

    def trouble(self, what):
        console = self.console.read_text(errors="replace") if self.console.exists() else ""
        return RuntimeError(f"The guest {what}. Its console:\n{console[-6000:]}")

    def ask(self, method, *arguments):
        """Calls a method of the agent, and gives its future result."""
        key = next(self.keys)
        reply = self.replies[key] = Future()
        try:
            self.relay.send("call", key, method, arguments)
        except OSError:
            raise self.trouble("has stopped") from None
        return reply

    def result(self, reply, patience=PATIENCE):
        try:
            return reply.result(patience)
        except TimeoutError:
            self.qemu.kill()
            self.qemu.wait()
            raise self.trouble("does not answer") from None

    def call(self, method, *arguments):
        return self.result(self.ask(method, *arguments))
