"""Stands between tracectl and a test's own ClickHouse, to see requests and to spoil replies."""

import contextlib
import gzip
import http.server
import threading
import urllib.parse

from .clickhouse import post


class Request(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        self.body = self.rfile.read(int(self.headers["Content-Length"]))
        self.plain = gzip.decompress(self.body) if self.headers["Content-Encoding"] else self.body
        query = dict(urllib.parse.parse_qsl(urllib.parse.urlsplit(self.path).query)).get("query")
        self.statement = query or self.body.decode()
        self.number = len(self.server.requests)
        self.server.requests.append(self)
        with contextlib.suppress(ConnectionError):
            self.server.handle(self)

    def forward(self, plain=None):
        """The server's status and body, for the request or for these rows in its place."""
        headers = {name: self.headers[name] for name in ["Authorization"] if name in self.headers}
        return post(self.server.target, self.path, self.plain if plain is None else plain, headers)

    def reply(self, status, body, length=None):
        self.send_response(status)
        self.send_header("Content-Length", str(length or len(body)))
        self.end_headers()
        self.wfile.write(body)

    def relay(self):
        self.reply(*self.forward())

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def relay(database, handle=Request.relay):
    """Gives what has `url` and `requests`, and `closing`, which a handler can wait for."""
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Request) as server:
        server.target, server.handle, server.requests = database.servers[0].port, handle, []
        server.url, server.closing = database.url_at(server.server_port), threading.Event()
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()
