"""Real ClickHouse servers of a test's own, on loopback."""

import contextlib
import http.client
import itertools
import os
import random
import socket
import subprocess
import urllib.parse
from pathlib import Path

from .programs import PATIENCE, run, tracectl, wait_until

DEBIANS = "/usr/sbin/clickhouse-server"
PASSWORD = "s3cret: 'word\""
NETWORKS = "<networks><ip>127.0.0.1</ip></networks><quota>default</quota>"
USERS = f"""<yandex>
<profiles><default/><reader><readonly>1</readonly></reader>
<lax><skip_unavailable_shards>1</skip_unavailable_shards><max_rows_to_read>0</max_rows_to_read>
<read_overflow_mode>break</read_overflow_mode></lax></profiles>
<users><default><password/><profile>default</profile>{NETWORKS}</default>
<host><password>{PASSWORD}</password><profile>default</profile>{NETWORKS}</host>
<reader><password/><profile>reader</profile>{NETWORKS}</reader>
<lax><password/><profile>lax</profile>{NETWORKS}</lax></users>
<quotas><default/></quotas></yandex>"""


def free_ports(count):
    """Below the range that the kernel hands out, so that they stay free while a server is down."""
    while True:
        first = random.SystemRandom().randrange(10000, 30000)
        with contextlib.ExitStack() as stack, contextlib.suppress(OSError):
            for port in range(first, first + count):
                stack.enter_context(socket.socket()).bind(("127.0.0.1", port))
            return range(first, first + count)


def remote_servers(**clusters):
    """Each cluster is a list of shards, and each shard a list of its replicas' native ports."""
    def shard(ports):
        return "<shard>" + "".join(
            f"<replica><host>127.0.0.1</host><port>{port}</port></replica>"
            for port in ports) + "</shard>"

    return "<remote_servers>" + "".join(
        f"<{name}>{''.join(map(shard, shards))}</{name}>"
        for name, shards in clusters.items()) + "</remote_servers>"


def post(port, path, body, headers=None):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, 10 * PATIENCE)) as peer:
        peer.request("POST", path, body, headers or {})
        reply = peer.getresponse()
        return reply.status, reply.read()


class Server:
    """`command` serves HTTP on the port until it is killed."""

    def __init__(self, folder, port, command):
        self.port, self.command, self.log = port, command, Path(folder) / "output"
        self.start()

    def start(self):
        with open(self.log, "a") as log:
            self.process = subprocess.Popen(
                self.command, stdin=subprocess.DEVNULL, stdout=log, stderr=log,
                env={**os.environ, "CLICKHOUSE_WATCHDOG_ENABLE": "0"})

    def answers(self):
        assert self.process.poll() is None, self.log.read_text()
        with contextlib.suppress(OSError):
            return post(self.port, "/", "SELECT 1") == (200, b"1\n")
        return False

    def wait(self):
        wait_until(self.answers, "ClickHouse")

    def kill(self):
        self.process.kill()
        self.process.wait()

    def sql(self, statement, database="default"):
        """The rows, each a list of texts."""
        status, reply = post(self.port, "/?" + urllib.parse.urlencode({"database": database}),
                             statement.encode())
        assert status == 200, reply
        return [line.split("\t") for line in reply.decode(errors="replace").splitlines()]


class Cluster(contextlib.AbstractContextManager):
    """Its servers know themselves as the cluster `shards`."""

    def __init__(self, servers):
        self.servers = servers
        self.numbers = itertools.count()
        try:
            for server in servers:
                server.wait()
        except BaseException:
            self.__exit__()
            raise

    def __exit__(self, *_):
        for server in self.servers:
            server.kill()

    def database(self):
        """A new one's name. It is not created."""
        return Database(self, f"fleet-{next(self.numbers)}")

    def fleet(self, *words, cluster="shards"):
        """A new database with its tables."""
        database = self.database()
        database.init("--cluster", cluster, *words)
        return database


class Database:
    def __init__(self, cluster, name):
        self.servers, self.name = cluster.servers, name
        self.url = self.url_at(self.servers[0].port)

    def url_at(self, port, scheme="http"):
        return f"{scheme}://127.0.0.1:{port}/{self.name}"

    def init(self, *words):
        for server in self.servers:
            tracectl("fleet", "init", "--fleet", self.url_at(server.port), *words)

    def ctl(self, *words, **options):
        return tracectl(*words, "--fleet", self.url, **options)

    def sql(self, statement, server=0):
        return self.servers[server].sql(statement, self.name)

    def count(self, table, server=0):
        return int(self.sql(f"SELECT count() FROM {table}", server)[0][0])


def two_servers(folder, program=DEBIANS):
    """They are also the cluster `replicas`. Each has HTTPS too, with the cluster's certificate."""
    assert Path(program).exists(), f"{program} is missing. './dev deps' installs Debian's."
    ports, servers = free_ports(6), []
    certificate, key = Path(folder) / "certificate.pem", Path(folder) / "key.pem"
    run("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1",
        "-nodes", "-subj", "/CN=fleet", "-addext", "subjectAltName=IP:127.0.0.1",
        "-keyout", key, "-out", certificate)
    clusters = remote_servers(shards=[[ports[1]], [ports[4]]], replicas=[[ports[1], ports[4]]])
    for plain, native, secure in (ports[:3], ports[3:]):
        home = Path(folder) / f"clickhouse-{plain}"
        home.mkdir()
        (home / "users.xml").write_text(USERS)
        (home / "config.xml").write_text(f"""<yandex>
<logger><level>error</level><console>1</console></logger><listen_host>127.0.0.1</listen_host>
<http_port>{plain}</http_port><tcp_port>{native}</tcp_port><https_port>{secure}</https_port>
<openSSL><server><certificateFile>{certificate}</certificateFile>
<privateKeyFile>{key}</privateKeyFile><verificationMode>none</verificationMode></server></openSSL>
<path>{home}/data/</path><users_config>users.xml</users_config><timezone>Asia/Tokyo</timezone>
<mark_cache_size>67108864</mark_cache_size>{clusters}</yandex>""")
        name = ["server"] if Path(program).name == "clickhouse" else []
        servers.append(Server(home, plain, [program, *name, f"--config-file={home}/config.xml"]))
        servers[-1].native_port, servers[-1].https_port = native, secure
    cluster = Cluster(servers)
    cluster.certificate = certificate
    return cluster
