"""The .deb, installed under real systemd: each feature works inside the shipped sandbox."""

import json
import os
import shutil

import pytest

from guest.rig.steps import branches_program, perf_instructions, single_step_log
from harness.programs import BUILD, ROOT, perf, run, wait_until, workload

pytestmark = pytest.mark.guest("systemd")

DROP_IN = "/etc/tracerd/tracerd.conf.d/test.conf"
MEMBER, OUTSIDER = 1000, 1001


@pytest.fixture(scope="session")
def package(tmp_path_factory):
    """`./dev package` fails on any error of lintian's."""
    return run(ROOT / "dev", "package", tmp_path_factory.mktemp("package"), timeout=900,
               env={**os.environ, "TRACERD_PREBUILT": str(BUILD)}).stdout.strip()


class Service:
    def __init__(self, machine):
        self.machine = machine

    def ctl(self, *words):
        return json.loads(self.machine.run("tracectl", "--json", *words).stdout)

    def wait_for(self, name, condition):
        return wait_until(lambda: condition(status := self.ctl("status", name)["session"])
                          and status, f"a change in session {name}")

    def systemctl(self, *words, **options):
        return self.machine.run("systemctl", *words, **options).stdout.strip()

    def pid(self, unit="tracerd"):
        return int(self.systemctl("show", "--value", "-p", "MainPID", unit))

    def files(self, name):
        """A session's closed files, copied to the host with the store."""
        files = self.ctl("files", name)["files"]
        self.machine.shell("mkdir -p sessions; cp -au /var/lib/tracerd/binaries .; cp -u "
                           f"{' '.join(file['path'] for file in files)} sessions")
        self.machine.fetch()
        return [self.machine.scratch / "sessions" / file["name"] for file in files]

    def samples(self, name):
        """(pid, leaf symbol) of each sample, as stock perf reads them."""
        lines = [line.split() for path in self.files(name) for line in perf(
            "script", "-i", path, "-G", "-F", "pid,ip,sym",
            binaries=self.machine.scratch / "binaries").stdout.splitlines()]
        return [(int(words[0]), words[2]) for words in lines]


@pytest.fixture
def service(machine, package):
    if machine.run("test", "-e", "/usr/bin/tracerd", status=None).returncode:
        # The libraries are there, in the host's /usr, but this dpkg has never heard of them.
        machine.shell(f"""
            mkdir -p /var/lib/dpkg/info /var/lib/dpkg/updates; touch /var/lib/dpkg/status
            dpkg --force-depends --install {shutil.copy(package, machine.folder)}
            sed -i 's/^tracer:x:[0-9]*:/&user/' /etc/group
            printf '[daemon]\\nmin-free = 1M\\n' >/etc/tracerd/tracerd.conf.d/small.conf
            systemctl reload tracerd""", timeout=600)
    yield Service(machine)
    # pytest shows this if the test has failed.
    print(machine.run("journalctl", "-n", "40", "-u", "tracerd").stdout)


def as_user(uid, *command):
    return ("setpriv", f"--reuid={uid}", f"--regid={uid}", "--init-groups", *command)


def test_the_package_is_complete(machine, package):
    listing = run("dpkg-deb", "--contents", package).stdout
    for path in ("usr/bin/tracerd", "usr/bin/tracectl", "etc/tracerd/tracerd.conf",
                 "lib/systemd/system/tracerd.socket", "usr/share/man/man1/tracectl.1.gz",
                 "usr/share/man/man5/tracerd.conf.5.gz", "usr/share/man/man8/tracerd.8.gz",
                 "usr/share/bash-completion/completions/tracectl",
                 "usr/share/zsh/vendor-completions/_tracectl"):
        assert f" ./{path}\n" in listing
    assert "stand_in" not in listing


def test_the_socket_starts_a_confined_daemon(machine, service):
    assert service.systemctl("is-enabled", "tracerd.service", "tracerd.socket").split() == \
        ["enabled", "enabled"]
    service.systemctl("stop", "tracerd.service")
    assert service.pid() == 0
    assert "sessions" in service.ctl("list")
    wait_until(lambda: service.systemctl("is-active", "tracerd", status=None) == "active")
    assert "session" in service.systemctl("show", "--value", "-p", "StatusText", "tracerd").lower()

    status = machine.read(f"/proc/{service.pid()}/status")
    assert "Uid:\t0\t" not in status and "NoNewPrivs:\t1" in status and "Seccomp:\t2" in status
    assert machine.read("/proc/sys/kernel/perf_event_paranoid") == "3\n"


def test_a_reloaded_session_follows_a_unit_across_its_restart(machine, service):
    machine.write("/etc/systemd/system/app.service",
                  f"[Service]\nUser=other\nExecStart={workload('service.c')}\n")
    machine.write(DROP_IN, "[session app]\nunit = app.service\nfrequency = 199\n")
    service.systemctl("reload", "tracerd")
    assert service.ctl("status", "app")["session"]["state"] == "waiting"

    pids = []
    for _ in range(2):
        service.systemctl("restart", "app")
        pids.append(service.pid("app"))
        wait_until(lambda: service.ctl("status", "app")["session"]["state"] == "running"
                   and service.ctl("rotate", "app")
                   and (pids[-1], "handle_request") in service.samples("app"), "its samples")
    assert pids[0] != pids[1]
    service.systemctl("stop", "app")

    machine.write(DROP_IN, "[session app]\nunti = app.service\n")
    service.systemctl("reload", "tracerd", status=1)
    assert service.ctl("status", "app")["session"]["state"] in ("running", "waiting")
    machine.write(DROP_IN, "")
    service.systemctl("reload", "tracerd")
    assert service.ctl("status", "app")["session"]["state"] == "stopped"
    assert machine.run("journalctl", "-q", "TRACERD_SESSION=app").stdout


def test_intel_pt_is_recorded_with_the_kernels_code(machine, service):
    target = machine.spawn(branches_program(), user=OUTSIDER)
    wait_until(lambda: machine.read(f"/proc/{target.pid}/syscall").startswith("0 "), "its read")
    service.ctl("start", "pt", "--pid", target.pid, "-e", "intel_pt//uk")
    target.stdin.close()
    service.wait_for("pt", lambda status: status["state"] == "stopped")

    [path] = service.files("pt")
    log, store = single_step_log(branches_program()), machine.scratch / "binaries"
    traced = perf_instructions(path, binaries=store)
    assert len(traced) > len(log) - 50 and traced == log[-len(traced):]
    assert list(store.rglob("kcore"))


def test_a_uprobe_trigger_saves_a_snapshot(machine, service):
    target = machine.spawn(workload("service.c"), user=OUTSIDER)
    target.stdout.readline()
    service.ctl("start", "probe", "--pid", target.pid, "--mode", "ring", "--trigger",
                "function:handle_request", "--trigger-delay", "500ms", "--trigger-count", 1)
    assert service.wait_for("probe", lambda status: status["state"] == "stopped")["triggers"] == 1
    assert service.ctl("files", "probe")["files"][0]["reason"] == "trigger"


def test_another_users_deleted_binary_keeps_its_names(machine, service):
    machine.shell(f"install -d -m 700 -o other private; install -m 700 -o other "
                  f"{workload('service.c', '-O1')} private/gone")
    target = machine.spawn(machine.scratch / "private/gone", user=OUTSIDER)
    target.stdout.readline()
    machine.run("rm", "private/gone")
    service.ctl("start", "gone", "--pid", target.pid, "--max-samples", 20)
    service.wait_for("gone", lambda status: status["state"] == "stopped")
    assert (target.pid, "handle_request") in service.samples("gone")
    assert list((machine.scratch / "binaries").rglob("kallsyms"))


def test_only_members_of_the_group_can_record(machine, service):
    machine.run("chown", "user", ".")
    machine.run(*as_user(MEMBER, "tracectl", "record", "--system", "-F", 199, "--", "timeout", 2,
                         workload("service.c")), status=124)
    machine.fetch()
    assert "handle_request" in perf("script", "-i", machine.scratch / "perf.data").stdout

    assert "tracer" in machine.run(*as_user(OUTSIDER, "tracectl", "list"), status=1).stderr
    assert "denied" in machine.run(*as_user(OUTSIDER, "ls", "/var/lib/tracerd"), status=2).stderr


def test_a_killed_daemon_comes_back_with_its_sessions(machine, service):
    target = machine.spawn(workload("service.c"), user=OUTSIDER)
    target.stdout.readline()
    service.ctl("start", "crash", "--pid", target.pid)
    seen = service.wait_for("crash", lambda status: status["samples"] >= 10)["samples"]
    service.wait_for("crash", lambda status: status["samples"] >= seen + 60)

    killed = service.pid()
    machine.kill(killed, 9)
    wait_until(lambda: service.pid() not in (0, killed), "systemd to restart it")
    assert service.wait_for("crash", lambda status: status["state"] == "running")["gaps"] >= 1
    assert service.ctl("files", "crash")["files"][0]["reason"] == "recovered"
    assert len(service.samples("crash")) >= seen
    service.ctl("stop", "crash")
