"""
A current ClickHouse, from chDB: the same engine as a library, by ClickHouse's makers. It has no
HTTP interface, so this module is one, as far as tracectl uses it.

    python3 -m harness.embedded_clickhouse LIBRARY FOLDER PORT
"""

import ctypes
import gzip
import http.server
import shutil
import sys
import urllib.parse
from pathlib import Path

import pytest

from .clickhouse import Cluster, Server, free_ports, remote_servers
from .conda import DOWNLOAD_PATIENCE, HOME
from .programs import ROOT, run

PACKAGE, VERSION = "@chdb/lib-linux-x64-gnu", "26.7.3-stable.1"


def library():
    folder = HOME / ".cache" / "tracerd" / f"chdb-{VERSION}"
    if not (folder / ".complete").exists():
        if not shutil.which("npm"):
            pytest.skip("put npm on PATH, or name a server's program in TRACERD_CLICKHOUSE")
        folder.mkdir(parents=True, exist_ok=True)
        run("env", f"HOME={HOME}", "npm", "install", "--ignore-scripts", "--prefix", folder,
            f"{PACKAGE}@{VERSION}", timeout=DOWNLOAD_PATIENCE)
        (folder / ".complete").touch()
    return folder / "node_modules" / PACKAGE / "libchdb.so"


def one_embedded_server(folder):
    """The cluster `shards` has it as its only one."""
    port, native = free_ports(2)
    (Path(folder) / "config.xml").write_text(
        f"<clickhouse><tcp_port>{native}</tcp_port>{remote_servers(shards=[[native]])}"
        "</clickhouse>")
    return Cluster([Server(folder, port, ["env", "-C", ROOT / "tests", sys.executable, "-B", "-m",
                                          __name__, library(), folder, str(port)])])


class Engine:
    def __init__(self, path, folder):
        self.library = ctypes.CDLL(path)
        self.rows = Path(folder) / "rows"
        for name, result, *arguments in (
                ("connect", ctypes.POINTER(ctypes.c_void_p), ctypes.c_int, ctypes.c_void_p),
                ("query", ctypes.c_void_p, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_char_p),
                ("result_error", ctypes.c_char_p, ctypes.c_void_p),
                ("result_buffer", ctypes.c_void_p, ctypes.c_void_p),
                ("result_length", ctypes.c_size_t, ctypes.c_void_p),
                ("destroy_query_result", None, ctypes.c_void_p)):
            function = getattr(self.library, f"chdb_{name}")
            function.restype, function.argtypes = result, arguments
        words = [word.encode() for word in
                 ("clickhouse", f"--path={folder}/data", f"--config-file={folder}/config.xml")]
        self.session = self.library.chdb_connect(len(words), (ctypes.c_char_p * 3)(*words))[0]

    def run(self, statement):
        result = self.library.chdb_query(self.session, statement.encode(), b"TabSeparated")
        try:
            if error := self.library.chdb_result_error(result):
                raise RuntimeError(error)
            return ctypes.string_at(self.library.chdb_result_buffer(result),
                                    self.library.chdb_result_length(result))
        finally:
            self.library.chdb_destroy_query_result(result)

    def answer(self, parameters, body):
        self.run(f"USE `{parameters.pop('database', 'default')}`")
        if insert := parameters.pop("query", None):
            self.rows.write_bytes(gzip.decompress(body))
            body = insert.replace(" FORMAT ", f" FROM INFILE '{self.rows}' FORMAT ").encode()
        try:
            for name, value in parameters.items():
                self.run(f"SET {name} = '{value}'")
            return self.run(body.decode())
        finally:
            for name in parameters:
                self.run(f"SET {name} = DEFAULT")


def serve(path, folder, port):
    engine = Engine(path, folder)

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            parameters = dict(urllib.parse.parse_qsl(urllib.parse.urlsplit(self.path).query))
            try:
                status, reply = 200, engine.answer(
                    parameters, self.rfile.read(int(self.headers["Content-Length"])))
            except RuntimeError as error:
                status, reply = 500, error.args[0]
            self.send_response(status)
            self.send_header("Content-Length", str(len(reply)))
            self.end_headers()
            self.wfile.write(reply)

    http.server.HTTPServer(("127.0.0.1", int(port)), Handler).serve_forever()


if __name__ == "__main__":
    serve(*sys.argv[1:])
