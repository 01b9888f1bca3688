"""What `view` serves, and to whom; and what an exported page holds. No browser takes part."""

import base64
import gzip
import http.client
import json
import os
import re
import shutil
import signal
import socket
import stat
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from harness.binutils import symbol_addresses
from harness.browser import served
from harness.composed import Composed, named_stacks
from harness.history import stand_in_for_ssh
from harness.noted import NOON, session_file
from harness.programs import PATIENCE, TRACECTL, run, tracectl, tracectl_json, wait_until, workload

pytestmark = pytest.mark.xdist_group("view-server")


def get(url, target=None, hosts=None, method="GET"):
    parts = urlsplit(url)
    connection = http.client.HTTPConnection(parts.netloc, timeout=PATIENCE)
    connection.putrequest(method, target or url[url.index("/", 7):], skip_host=True)
    for host in [parts.netloc] if hosts is None else hosts:
        connection.putheader("Host", host)
    connection.endheaders()
    reply = connection.getresponse()
    reply.body = reply.read()
    connection.close()
    return reply


def header_of(url):
    """The JSON with which a profile begins."""
    body = get(url).body
    return json.loads(body[8:8 + int.from_bytes(body[:8], "little")])


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    path = tmp_path_factory.mktemp("view") / "perf.data"
    tracectl("record", "--waits", "-F", 999, "-o", path, "--", workload("storefront.c"),
             input="100\n", env={**os.environ, "HOME": str(path.parent)})
    return path


@pytest.fixture(scope="module")
def url(recording):
    with served(recording, env={**os.environ, "HOME": str(recording.parent)}) as address:
        yield address


def test_it_listens_on_loopback_alone_behind_a_secret_of_its_own(url, recording):
    port = int(re.fullmatch(r"http://127\.0\.0\.1:(\d+)/[0-9a-f]{32}/", url)[1])
    listening = [fields[1] for table in Path("/proc/net").glob("tcp*")
                 for fields in map(str.split, table.read_text().splitlines())
                 if fields[1].endswith(f":{port:04X}") and fields[3] == "0A"]
    assert listening == [f"0100007F:{port:04X}"]
    with served(recording, "--json") as line:
        assert urlsplit(json.loads(line)["url"]).path != urlsplit(url).path
    assert f"Can't listen on 127.0.0.1:{port}" in \
        tracectl("view", recording, "--port", port, status=1).stderr


def test_a_request_without_the_secret_or_with_another_host_is_refused(url):
    own, secret = urlsplit(url).netloc, urlsplit(url).path
    wrong = secret[:-2] + ("1/" if secret[-2] == "0" else "0/")
    replies = [get(url, target) for target in (
        "/", "/settings", wrong, secret[:-1], secret[:-2] + "/", f"/x/..{secret}", f"/?{secret}")]
    replies += [get(url, hosts=hosts) for hosts in (
        [], ["example.invalid"], ["127.0.0.1"], [f"{own}.example.invalid"], [own, "other"],
        [own.replace("127.0.0.1", "localhost")])]
    assert [reply.status for reply in replies] == [403] * 13
    assert not any(secret[1:-1].encode() in reply.body for reply in replies)
    assert get(url, method="POST").status in (405, 501)
    assert get(url).status == 200


def test_the_page_may_run_its_own_script_alone(url):
    reply = get(url)
    policy = dict(rule.split(" ", 1) for rule in
                  reply.getheader("Content-Security-Policy").split("; "))
    assert policy["default-src"] == policy["frame-ancestors"] == "'none'"
    assert re.fullmatch(r"'sha256-\S+'", policy["script-src"])
    assert reply.getheader("Referrer-Policy") == "no-referrer"
    assert not re.search(rb"https?://", reply.body)


def test_it_serves_no_file_but_the_lines_of_a_sampled_function(url, recording):
    for name in ("../../../../etc/passwd", "/etc/passwd", "perf.data", "page.js", "%2e%2e/"):
        assert get(url + name).status == 404
    assert get(url + "listing?function=rebuild_index&file=/etc/passwd").status == 400
    assert b"function named '/etc/passwd'" in get(url + "listing?function=/etc/passwd").body
    listing = get(url + "listing?function=rebuild_index&frames=native").body
    assert b"the planted line" in listing
    assert json.loads(listing) == tracectl_json("annotate", recording, "-s", "rebuild_index")


@pytest.mark.parametrize("query, status, words", [
    ("profile?step=1&measure=wall", 200, "more than 200000 points"),
    ("calls?shortest=0", 200, "more than 200000 points"),
    ("profile?measure=joy", 200, "no measure 'joy'"),
    ("profile?label=mood", 200, "'mood' is not one of"),
    ("profile?focus=(", 200, "not a regular expression"),
    ("profile?where=%1B", 200, r"not '\x1b'"),
    ("profile?range=9..8", 400, "ends before it starts"),
    ("profile?points=99999999", 400, "'99999999'"),
    ("profile?frames=raw", 400, "'raw'"),
    ("profile?step", 400, "KEY=VALUE"),
    ("listing", 400, "needs a function"),
])
def test_a_bad_query_is_explained(url, query, status, words):
    reply = get(url + query)
    assert (reply.status, reply.getheader("Content-Type")) == (status, "text/plain; charset=utf-8")
    assert words in reply.body.decode()


def test_a_client_that_stalls_or_leaves_holds_nobody_up(url, recording):
    parts = urlsplit(url)
    request = f"GET {parts.path}profile?stacks=1 HTTP/1.1\r\nHost: {parts.netloc}\r\n".encode()
    with socket.create_connection((parts.hostname, parts.port)) as stalled:
        stalled.sendall(request)
        with socket.create_connection((parts.hostname, parts.port)) as leaving:
            leaving.sendall((request + b"\r\n") * 3)
        profile = header_of(url + "profile?stacks=1&points=10&label=tid&measure=wall")
    assert profile["samples"] == tracectl_json("report", recording, "--measure", "wall")["samples"]
    assert ["rebuild_index", "storefront", "program"] in profile["functions"]


def test_a_range_means_the_same_on_both_sides_of_a_step_of_the_clock(folder):
    """The clock is set forward by an hour during the second file. The page's times don't jump."""
    session_file(folder / "s", 1, [(100, NOON), (110, NOON + 10)]).rename(
        folder / "s" / "00000001-20231114T120000Z.perf.data")
    session_file(folder / "s", 2, [(110, NOON + 10), (120, NOON + 20)], busy=[]).rename(
        folder / "s" / "00000002-20231114T120010Z.perf.data")
    session_file(folder / "s", 3, [(120, NOON + 20), (125, NOON + 3625), (130, NOON + 3630)]
                 ).rename(folder / "s" / "00000003-20231114T120020Z.perf.data")
    with served(folder / "s") as url:
        assert header_of(url + "profile")["extent"] == \
            {"from": 13 * 3600 * 10**9, "to": (13 * 3600 + 30) * 10**9}
        assert header_of(
            url + "profile?range=2023-11-14T13:00:02Z..2023-11-14T13:00:05Z")["samples"] == 30


def test_a_missing_binary_is_named_and_found_once_the_page_is_loaded_again(folder):
    program, composed = workload("storefront.c"), Composed(folder / "perf.data")
    base = composed.load(program, folder / "late")
    composed.sample(base + symbol_addresses(program)["rebuild_index"])
    with served(composed.write()) as url:
        assert str(folder / "late") in header_of(url + "profile?stacks=1")["missing"][0]
        shutil.copy(program, folder / "late")
        get(url)
        profile = header_of(url + "profile?stacks=1")
    assert not profile["missing"] and ["rebuild_index", "late", "program"] in profile["functions"]


def test_one_ssh_serves_all_queries_until_it_ends(daemon, spawn, folder, monkeypatch):
    target = spawn(workload("storefront.c"))
    daemon.start("shop", pid=[target.pid], frequency=999)
    monkeypatch.setenv("TRACERD_SSH", str(stand_in_for_ssh(
        folder, "sh", "-c", f"echo $$ >>{folder}/pids; exec {TRACECTL} --socket {daemon.socket} "
        "bridge")))
    with served("-H", "far", "shop") as url:
        first = header_of(url + "profile")
        assert first["growing"]
        wait_until(lambda: header_of(url + "profile")["samples"] > first["samples"], "more samples")
        [pid] = (folder / "pids").read_text().split()
        os.kill(int(pid), signal.SIGKILL)
        assert b"far" in get(url + "profile").body
        daemon.stop("shop")
        assert not header_of(url + "profile")["growing"]


def test_the_browser_gets_the_secret_through_a_private_file(recording, folder, spawn):
    opener = folder / "xdg-open"
    opener.write_text(f'#!/bin/sh\necho "$@" >{folder}/new; /bin/mv {folder}/new {folder}/opened\n')
    opener.chmod(0o755)
    server = spawn(TRACECTL, "view", recording, env={
        **os.environ, "PATH": f"{folder}:{os.environ['PATH']}", "XDG_RUNTIME_DIR": str(folder)})
    url = server.stdout.readline().strip()
    wait_until((folder / "opened").exists, "the browser")
    page = Path((folder / "opened").read_text().strip())
    assert stat.S_IMODE(page.stat().st_mode) == 0o600
    assert f"url={url}'" in page.read_text()
    server.send_signal(signal.SIGINT)
    assert server.wait(PATIENCE) == 0 and not page.exists()


@pytest.mark.parametrize("words, status, message", [
    (["view", "missing.data"], 1, "Can't open missing.data"),
    (["view", "-"], 2, "'-' is a pipe"),
    (["view", "FILE", "--measure", "joy"], 2, "no measure 'joy'"),
    (["view", "FILE", "--by", "module"], 2, "can't be split by module"),
    (["view", "FILE", "--port", "70000"], 2, "--port"),
    (["export", "FILE", "--format", "html", "--limit", "5"], 2, "no --limit"),
    (["export", "FILE", "--no-sources"], 2, "only for --format html"),
])
def test_a_mistake_is_told_before_anything_is_served(recording, words, status, message):
    result = run(TRACECTL, *[recording if word == "FILE" else word for word in words],
                 status=status)
    assert message in result.stderr and not result.stdout


def blocks_of(html):
    return {name: gzip.decompress(base64.b64decode(text)) for name, text in
            re.findall(r'<script type="application/gzip" id="embedded-(\w+)">(.*)</script>', html)}


def test_an_export_is_the_served_page_and_its_data(url, recording):
    html = tracectl("export", recording, "--format", "html").stdout
    blocks = blocks_of(html)
    assert html.startswith(get(url).body.decode())
    assert set(blocks) == {"settings", "profile", "listings", "calls"}
    assert b"the planted line" in blocks["listings"]
    assert "rebuild_index" in {event["name"] for event in
                               json.loads(blocks["calls"])["trace"]["traceEvents"]}
    bare = blocks_of(tracectl("export", recording, "--format", "html", "--no-sources").stdout)
    assert not any(b"the planted line" in block for block in bare.values())


def test_no_name_reaches_the_markup_of_an_export(folder):
    path = named_stacks(folder / "<b>.data", {("</script><marquee>",): 1}, comm="<blink>").path
    tracectl("export", path, "-o", folder / "page.html")
    html = (folder / "page.html").read_text()
    assert not re.search("<b>|<marquee>|<blink>", html)
    assert b"</script><marquee>" in blocks_of(html)["profile"]
