"""Whose each sample is: its cgroup, unit, container and host, and the session's own labels."""

import re
from collections import Counter

import pytest

from harness.programs import perf, run, tracectl, workload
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


@pytest.mark.races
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

    assert cgroups_by_perf(daemon.files("s")) == {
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
