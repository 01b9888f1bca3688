"""Who may use the socket and read the data."""

import grp
import json
import os
import stat

from harness.numbered import NumberedCalls, configured_daemon
from harness.programs import run

GROUP = grp.getgrnam("daemon")
STRANGER = 54321


def as_user(*command, group=STRANGER, groups=(), **options):
    return run(*command, user=STRANGER, group=group, extra_groups=list(groups), cwd="/", **options)


def list_as_user(daemon, **identity):
    return json.loads(as_user("socat", "-t", "60", "-", f"UNIX-CONNECT:{daemon.socket}",
                              input='{"method":"List"}\n', **identity).stdout)


def test_the_group_has_the_socket_and_the_data_and_nobody_else_does(make_daemon, folder, spawn):
    daemon = configured_daemon(make_daemon, folder, f"[daemon]\ngroup = {GROUP.gr_name}\n", umask=0)
    daemon.data.parent.chmod(0o755)
    target = NumberedCalls(spawn)
    daemon.start("a", **target.options)
    path = target.fill_file(daemon, "a")["path"]

    assert stat.S_IMODE(daemon.socket.stat().st_mode) == 0o660
    for entry in [daemon.data, *daemon.data.rglob("*")]:
        status = entry.stat()
        assert (status.st_gid, status.st_mode & 0o007) == (GROUP.gr_gid, 0), entry
        assert status.st_mode & stat.S_IRGRP, entry
        assert entry == daemon.socket or not status.st_mode & stat.S_IWGRP, entry
    assert "error" not in list_as_user(daemon, group=GROUP.gr_gid)
    assert "error" not in list_as_user(daemon, groups=[*range(2000, 2300), GROUP.gr_gid])
    assert as_user("head", "-c8", path, groups=[GROUP.gr_gid]).stdout == "PERFILE2"

    daemon.data.chmod(0o755)
    daemon.socket.chmod(0o666)
    refusal = list_as_user(daemon, groups=[2000])
    assert refusal["error"] == "io.tracerd.PermissionDenied"
    assert f"'{GROUP.gr_name}'" in refusal["parameters"]["hint"]
    assert "Permission denied" in as_user("cat", path, status=1).stderr


def test_without_the_group_the_data_is_its_owners_alone(make_daemon, folder):
    place = folder / "place"
    (place / "data").mkdir(parents=True)
    for directory in (place, place / "data"):
        directory.chmod(0o755)
    daemon = configured_daemon(make_daemon, folder, "[daemon]\ngroup = no-such-group\n",
                               place=place)
    daemon.socket.chmod(0o666)
    assert list_as_user(daemon, group=os.getegid())["error"] == "io.tracerd.PermissionDenied"
    assert {entry.name: stat.S_IMODE(entry.stat().st_mode)
            for entry in [daemon.data, *daemon.data.iterdir()] if entry.is_dir()} == {
        "data": 0o755, "sessions": 0o700, "state": 0o700, "binaries": 0o700}
