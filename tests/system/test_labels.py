"""Whose each sample is: its cgroup, unit, container and host, and the session's own labels."""

import re
import socket
from collections import Counter

import pytest

from harness.programs import (json_lines, perf, run, tracectl, tracectl_json, wait_until,
                              workload)
from harness.targets import GETPPID, ask, ready


def cgroups_by_perf(files):
    """Each file is read alone."""
    counts = Counter()
    for file in files:
        if file["samples"]:
            table = perf("report", "-i", file["path"], "--stdio", "-n", "--no-children", "-g",
                         "none", "--sort", "cgroup").stdout
            for count, path in re.findall(r"(?m)^ *[\d.]+% +(\d+) +(.*?) *$", table):
                counts[path] += int(count)
    return counts


def counts_by(key, *words):
    return {row["name"]: row["self"]
            for row in tracectl_json("report", "--by", key, *words)["rows"]}


@pytest.mark.parametrize("options", [{}, {"stacks": "dwarf"}, {"mode": "ring", "ring_size": 4096}],
                         ids=["plain", "stacks", "ring"])
def test_a_moved_process_has_the_cgroup_of_each_moment(daemon, cgroups, spawn, options):
    cgroups.make("old", *(f"idle{number}" for number in range(100)))
    target = cgroups.move(ready(spawn(workload("caller.c"))), "old")
    daemon.start("s", pid=[target.pid], event=[GETPPID], **options)
    cgroups.make("new/deep")
    for name, calls in (("old", 3), ("new/deep", 5), ("old", 1), ("new", 2)):
        ask(cgroups.move(target, name), calls)
        if not options:
            daemon.call("Rotate", name="s")
    daemon.stop("s")
    cgroups.remove("")

    ours = counts_by("cgroup", *(file["path"] for file in daemon.files("s")))
    assert ours == cgroups_by_perf(daemon.files("s")) == {
        cgroups.path("old"): 4, cgroups.path("new/deep"): 5, cgroups.path("new"): 2}


def test_cgroups_that_come_and_go_between_two_rounds_are_named(daemon, cgroups):
    """There are enough of them for the daemon to walk the hierarchy again meanwhile."""
    daemon.start("s", cgroup=cgroups.path(""), event=[GETPPID])
    names = [f"job{number}" for number in range(300)]
    for name in names:
        cgroups.make(name)
        run(*cgroups.inside(name, workload("caller.c")), input="2\n")
        (cgroups.directory / name).rmdir()
    daemon.stop("s")

    counts = cgroups_by_perf(daemon.files("s"))
    assert set(counts) == set(map(cgroups.path, names)) and len(set(counts.values())) == 1


def container(digit):
    return str(digit) * 32 + "abcdef01" * 4


# As each runtime names its cgroups: the path, then the unit and the container in it.
POD = "kubepods.slice/kubepods-besteffort.slice/kubepods-besteffort-pod1a_2b.slice"
OWNERS = [
    ("system.slice/shop.service/workers", "shop.service", None),
    ("system.slice/system-getty.slice/getty@tty1.service", "getty@tty1.service", None),
    ("system.slice/_cpu.service", "cpu.service", None),
    ("user.slice/user-1.slice/user@1.service/app.slice/editor.service", "user@1.service", None),
    ("plain/a \"quoted\" name", None, None),
    (f"docker/{container(1)}", None, container(1)),
    (f"system.slice/docker-{container(2)}.scope", f"docker-{container(2)}.scope", container(2)),
    (f"kubepods/burstable/pod1a-2b/{container(3)}", None, container(3)),
    (f"{POD}/cri-containerd-{container(4)}.scope", f"cri-containerd-{container(4)}.scope",
     container(4)),
    (f"system.slice/containerd.service/kubepods-pod1a.slice:cri-containerd:{container(5)}",
     "containerd.service", container(5)),
    (f"{POD}/crio-{container(6)}.scope/container", f"crio-{container(6)}.scope", container(6)),
    (f"{POD}/crio-conmon-{container(6)}.scope", f"crio-conmon-{container(6)}.scope", None),
    (f"machine.slice/libpod-{container(7)}.scope", f"libpod-{container(7)}.scope", container(7)),
    (f"libpod_parent/libpod-{container(8)}/docker/{container(9)}", None, container(9)),
]


def test_units_and_containers_are_known_by_their_cgroups(daemon, cgroups, spawn):
    target = ready(spawn(workload("caller.c")))
    cgroups.make(*(path for path, _, _ in OWNERS))
    daemon.start("s", cgroup=cgroups.path(""), event=[GETPPID])
    for path, _, _ in OWNERS:
        ask(cgroups.move(target, path), 1)
    daemon.stop("s")

    labels = [sample["labels"] for sample in json_lines(daemon.ctl("--json", "script", "s").stdout)]
    assert [(each["cgroup"], each.get("unit"), each.get("container")) for each in labels] == \
        [(cgroups.path(path), unit, identity) for path, unit, identity in OWNERS]
    source = "--socket", daemon.socket, "s"
    assert counts_by("container", *source, "--where", "unit=docker-*") == {container(2): 1}


def test_a_file_of_perfs_has_its_cgroups_too(cgroups, folder):
    cgroups.make("shop.service")
    run(*cgroups.inside("shop.service", "perf", "record", "-q", "--no-bpf-event", "--all-cgroups",
                        "-o", folder / "perf.data", "-e", GETPPID, workload("caller.c")),
        input="4\n")
    assert counts_by("unit", folder / "perf.data") == {"shop.service": 4}


def test_a_sessions_labels_reach_every_output_and_outlive_a_crash(daemon, spawn, folder):
    target = ready(spawn(workload("caller.c")))
    odd = 'a "b" = <c>\\'
    daemon.ctl("start", "blue", "-p", target.pid, "-e", GETPPID, "--label", "env=blue",
               "--label", f"note={odd}")
    ask(target, 2)
    daemon.stop("blue")
    daemon.start("green", pid=[target.pid], event=[GETPPID], label=["env=green", "host=web-1"])
    ask(target, 3)
    wait_until(lambda: daemon.ctl_json("report", "green")["samples"] == 3, "the samples' write")
    daemon.kill()
    daemon.launch()
    daemon.stop("green")
    both = "--socket", daemon.socket, "blue", "green"

    assert daemon.files("green")[0]["reason"] == "recovered"
    assert counts_by("env", *both) == {"blue": 2, "green": 3}
    assert counts_by("host", *both) == {socket.gethostname(): 2, "web-1": 3}
    assert counts_by("note", *both, "--where", "env!=green") == {odd: 2}
    first = json_lines(tracectl("--json", "script", *both).stdout)[0]["labels"]
    assert (first["env"], first["note"], first["host"]) == ("blue", odd, socket.gethostname())
    tracectl("export", *both, "-o", folder / "both.pb.gz")
    tags = run("go", "tool", "pprof", "-tags", folder / "both.pb.gz").stdout
    assert all(word in tags for word in ("env:", "blue", "green", "web-1", "cgroup:"))


def test_a_daemon_in_a_cgroup_namespace_gives_the_paths_that_it_sees(make_daemon, cgroups, folder):
    cgroups.make("box")
    mount = folder / "cgroup"
    mount.mkdir()
    daemon = make_daemon(prefix=cgroups.inside(
        "box", "unshare", "--cgroup", "--mount", "sh", "-ec",
        'umount -a -l -t cgroup2; mount -t cgroup2 none "$0"; exec "$@"', mount))
    cgroups.make("box/jobs")
    daemon.start("s", cgroup="jobs", event=[GETPPID])
    for name in ("first", "brief"):
        cgroups.make(f"box/jobs/{name}")
        run(*cgroups.inside(f"box/jobs/{name}", workload("caller.c")), input="2\n")
        if name == "brief":
            (cgroups.directory / "box/jobs/brief").rmdir()
        daemon.call("Rotate", name="s")

    assert set(cgroups_by_perf(daemon.files("s"))) == {"/jobs/first", "/jobs/brief"}
    daemon.terminate()


@pytest.mark.parametrize("labels, complaint", [
    (["production"], "is not KEY=VALUE"), (["env="], "is not KEY=VALUE"),
    (["two words=x"], "is not KEY=VALUE"), (["unit=web"], "built-in key"),
    (["env=a", "env=b"], "the same key"), (["env=" + "x" * 257], "longer than 256"),
    ([f"key{number}=x" for number in range(33)], "at most 32"),
])
def test_a_bad_label_is_refused_with_the_reason(labels, complaint):
    words = [f"--label={label}" for label in labels]
    assert complaint in tracectl("record", *words, "--pid=1", status=2).stderr
