"""An HTTP server on 127.0.0.1 that notes what it is asked, and answers as a test tells it to."""

import json
import threading
from collections.abc import Iterable
from contextlib import closing, suppress
from dataclasses import dataclass, field
from email.message import Message
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit


@dataclass
class Asked:
    method: str
    path: str
    headers: Message
    body: bytes

    @property
    def is_write(self):
        return not self.path.startswith("/query")

    @property
    def query(self):
        return parse_qs(self.body.decode()).get("query", [""])[0]


@dataclass
class Answer:
    status: int = 200
    body: bytes = b""
    headers: dict = field(default_factory=dict)
    pieces: Iterable[bytes] = ()
    """Sent one by one, after the body."""


def rows(*values):
    bindings = [{"x": {"type": "literal", "value": str(value)}} for value in values]
    return Answer(body=json.dumps({"head": {"vars": ["x"]}, "results": {"bindings": bindings}}).encode())


def forwarding(url):
    def forward(asked):
        with closing(HTTPConnection(urlsplit(url).netloc)) as connection:
            headers = {name: asked.headers[name] for name in ("Content-Type", "Accept") if name in asked.headers}
            connection.request(asked.method, asked.path, asked.body, headers)
            reply = connection.getresponse()
            return Answer(reply.status, reply.read(), {"Server": reply.headers["Server"]})

    return forward


class Mock:
    def __init__(self):
        self.asked = []
        self.answer = lambda _: Answer(404)
        mock = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                asked = Asked(self.command, self.path, self.headers, body)
                mock.asked.append(asked)
                answer = mock.answer(asked)
                with suppress(ConnectionError):
                    self.send_response_only(answer.status)
                    for name, value in {"Content-Length": len(answer.body), **answer.headers}.items():
                        self.send_header(name, value)
                    self.end_headers()
                    self.wfile.write(answer.body)
                    self.wfile.writelines(answer.pieces)

            do_GET = do_POST

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    @property
    def writes(self):
        return [asked for asked in self.asked if asked.is_write]

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
