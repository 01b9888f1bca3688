"""Whatever goes wrong between tracectl and ClickHouse is a clear error, never a wrong total."""

import base64
import json
import queue
import subprocess

import pytest

from harness.clickhouse import PASSWORD, free_ports, two_servers
from harness.http_relay import relay
from harness.made_up_fleet import MadeUpFleet, assert_same_report, report_of
from harness.programs import PATIENCE, TRACECTL, run, tracectl

pytestmark = pytest.mark.xdist_group("fleet-faults")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with two_servers(tmp_path_factory.mktemp("clickhouse")) as made:
        yield made


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    hosts = MadeUpFleet(tmp_path_factory.mktemp("hosts"), seed=2, files=1)
    return [folder / "1.data" for folder in hosts.folders]


@pytest.fixture(scope="module")
def fleet(cluster, files):
    fleet = cluster.fleet()
    fleet.ctl("push", files[0])
    return fleet


def failure(url, *words, status=1):
    result = tracectl(*(words or ("report", "fleet:")), "--fleet", url, status=status)
    assert result.stdout == ""
    return result.stderr


def test_a_wrong_url_or_database_has_its_own_message(cluster, fleet, files):
    server = cluster.servers[0]
    for url, message in (("localhost:8123/x", "does not start with http"),
                         ("http://localhost:8123/", "names no database"),
                         ("http://localhost:99999/x", "no valid host and port"),
                         ("http://localhost/a`b", "a database's name"),
                         ("http://me:hunter2@localhost/x", "no user, password"),
                         ("http://localhost/x?password=hunter2", "no user, password")):
        text = failure(url, status=2)
        assert message in text and "hunter2" not in text
    assert "TRACERD_FLEET" in tracectl("push", files[0], status=2).stderr
    assert "Can't connect" in failure(fleet.url_at(free_ports(1)[0]))
    assert "HTTP port" in failure(fleet.url_at(server.native_port))
    assert "no such database" in failure(cluster.database().url, "push", files[0])
    assert "table is missing" in failure(f"http://127.0.0.1:{server.port}/default")
    with relay(fleet, lambda request: request.reply(200, b"<h1>Welcome</h1>")) as web:
        assert "not ClickHouse's" in failure(web.url, "push", files[0])


def test_what_needs_single_samples_is_refused(fleet, files, monkeypatch):
    monkeypatch.setenv("TRACERD_FLEET", fleet.url)
    for words in (["script"], ["annotate", "-s", "main"], ["export", "--format", "timeline"],
                  ["report", "--during-trigger"], ["push"]):
        assert "whose files to read" in tracectl(*words, "fleet:", status=2).stderr
    assert "can't be added" in tracectl("report", "fleet:", files[0], status=2).stderr
    assert "pipe" in tracectl("push", "-", status=2, stdin=subprocess.DEVNULL).stderr


def test_https_checks_the_certificate_and_the_password(cluster, fleet, files, folder):
    url, secret = fleet.url_at(cluster.servers[0].https_port, "https"), folder / "credentials"
    words = ["push", files[0], "--fleet-credentials", secret, "--fleet-ca", cluster.certificate]

    assert "No such file" in failure(url, *words)
    for text in (f"host:{PASSWORD}", f"\ufeffhost:{PASSWORD}\r\n\r\n"):
        secret.write_text(text)
        tracectl(*words, "--fleet", url)
    assert "certificate is not trusted" in failure(url, *words[:4])
    assert "certificate is not trusted" in failure(url.replace("127.0.0.1", "localhost"), *words)
    assert "Can't read the certificates" in failure(url, *words[:5], folder / "none")
    for text, message in (("host:hunter2", "user name or the password"), ("hunter2", "one line"),
                          ("reader:", "lacks a right")):
        secret.write_text(text)
        assert message in (said := failure(url, *words)) and "hunter2" not in said
    assert_same_report(fleet, files[:1])
    assert report_of("fleet:", "--fleet", url, *words[2:])["files"] == 1


def test_a_host_needs_only_to_insert_and_sends_no_code(cluster, files, folder):
    """This server has no grants, so the relay refuses as a current one would."""
    def only_insert(request):
        if request.statement.startswith("INSERT INTO") and "SELECT" not in request.statement:
            return request.relay()
        return request.reply(500, b"Code: 497. DB::Exception: host: Not enough privileges.")

    fleet, secret = cluster.fleet(), folder / "credentials"
    secret.write_text(f"host:{PASSWORD}\n")
    with relay(fleet, only_insert) as guard:
        tracectl("push", files[1], "--fleet", guard.url, "--fleet-credentials", secret)
        assert_same_report(fleet, files[1:2])
        fleet.sql("DROP TABLE schema_check")
        fleet.sql("CREATE TABLE schema_check (version_2 UInt8) ENGINE = Null")
        assert "newer" in failure(guard.url, "push", files[1])

    sent = b"".join(request.plain + request.path.encode() for request in guard.requests)
    assert b"inlined.c" in sent and PASSWORD.encode() not in sent
    assert base64.b64decode(guard.requests[0].headers["Authorization"].split()[1]).decode() == \
        f"host:{PASSWORD}"
    run("objcopy", "-O", "binary", "-j", ".text", fleet.sql("SELECT max(path) FROM locations "
                                                            "WHERE named")[0][0], folder / "text")
    code = (folder / "text").read_bytes()
    assert not any(code[at:at + 16] in sent for at in range(0, len(code) - 16, 16))


def test_a_push_that_is_killed_at_any_request_leaves_no_half_file(cluster, files):
    """The server gets all of that request's rows, or the first half of their bytes."""
    fleet = cluster.fleet()
    fleet.ctl("push", files[0])
    victims = queue.Queue()
    for last, whole in [(4, False), (3, True), (3, False), (2, False), (1, True)]:
        def kill(request):
            if request.number < last:
                return request.relay()
            request.forward(request.plain if whole else request.plain[:len(request.plain) // 2])
            return victims.get().kill()

        for path in files[:2]:
            with relay(fleet, kill) as cutter:
                push = subprocess.Popen([TRACECTL, "push", path, "--fleet", cutter.url])
                victims.put(push)
                assert push.wait(PATIENCE) == -9
    assert fleet.count("pushed_samples") > 3 * fleet.count("samples")
    assert_same_report(fleet, files[:1])

    with relay(fleet, lambda each: each.relay() if each.number < 4 else each.forward()) as silent:
        assert "no HTTP reply" in failure(silent.url, "push", files[1])
    fleet.ctl("push", files[1])
    assert_same_report(fleet, files[:2])


@pytest.mark.no_sanitizer
def test_a_push_that_ends_during_a_query_is_not_half_in_it(cluster, files):
    fleet = cluster.fleet()
    fleet.ctl("push", files[0])

    def push_meanwhile(request):
        if "sum(value)" in request.statement:
            fleet.ctl("push", files[0], files[1])
        request.relay()

    with relay(fleet, push_meanwhile) as slow:
        assert assert_same_report(slow, files[:1])[0]["files"] == 1
    assert fleet.count("files") == 2


def test_any_reply_that_is_cut_short_or_late_is_an_error(fleet, files):
    with relay(fleet) as plain:
        assert_same_report(plain, files[:1])
    replies = [request.forward()[1] for request in plain.requests]
    exception = b"Code: 241, e.displayText() = DB::Exception: Memory limit exceeded"
    spoilers = (lambda body: (body[:len(body) // 2], len(body)), lambda body: (body[:-1],),
                lambda body: (body + exception,))
    for spoiled in range(len(replies)):
        for spoil in spoilers:
            def answer(request):
                body = replies[request.number]
                request.reply(200, *(spoil(body) if request.number == spoiled else [body]))

            with relay(fleet, answer) as cutter:
                assert "cut short" in failure(cutter.url)

    def hang(request):
        request.reply(200, b"\x01", length=100)
        request.server.closing.wait()

    with relay(fleet, hang) as hanging:
        assert "did not answer in time" in failure(hanging.url, "report", "fleet:",
                                                   "--fleet-timeout", "200ms")
    with relay(fleet, lambda request: request.reply(200, exception) if request.number == 4
               else request.relay()) as late:
        assert "Memory limit" in failure(late.url, "push", files[1])


def test_a_file_that_cannot_be_read_costs_only_itself(cluster, fleet, files, folder):
    (folder / "bad.data").write_text("not a recording")
    result = fleet.ctl("--json", "push", folder / "bad.data", files[0], status=1)
    reply = json.loads(result.stdout)
    assert (reply["files"], reply["unreadable"]) == (1, [str(folder / "bad.data")])
    assert "bad.data" in result.stderr


@pytest.mark.no_sanitizer
def test_a_missing_shard_fails_a_query_and_a_missing_replica_does_not(
        cluster, fleet, files, folder):
    replicated, lost = cluster.fleet(cluster="replicas"), cluster.servers[1]
    replicated.ctl("push", *files)
    assert replicated.count("pushes_local", 0) == replicated.count("pushes_local", 1) == 3
    (folder / "lax").write_text("lax:")
    lost.kill()
    try:
        for words in ([], ["--fleet-credentials", folder / "lax"]):
            said = failure(fleet.url, "report", "fleet:", *words)
            assert "A shard does not answer" in said and f"127.0.0.1:{lost.native_port}" in said
        assert_same_report(replicated, files)
    finally:
        lost.start()
        lost.wait()
    assert_same_report(fleet, files[:1])
