"""An HTTP server that gives set answers and records what it was asked."""

import socket
import threading
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Request:
    method: str
    path: str
    headers: Message
    body: bytes


@dataclass
class Response:
    body: str | bytes = b""
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    timeout = 60
    disable_nagle_algorithm = True

    def _read_body(self):
        if self.headers.get("Transfer-Encoding", "").lower() != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = bytearray()
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size)
            self.rfile.readline()
        self.rfile.readline()
        return bytes(body)

    def _answer(self):
        request = Request(self.command, self.path, self.headers, self._read_body())
        self.server.requests.append(request)
        answer = self.server.routes.get(self.path.partition("?")[0], Response(status=404))
        if callable(answer):
            answer = answer(request)
        if not isinstance(answer, Response):
            answer = Response(answer)
        body = answer.body.encode() if isinstance(answer.body, str) else answer.body
        headers = {"Content-Type": "text/html; charset=utf-8", "Content-Length": len(body)}
        self.send_response(answer.status)
        for name, value in (headers | answer.headers).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    do_DELETE = do_GET = do_HEAD = do_OPTIONS = do_PATCH = do_POST = do_PUT = _answer

    def log_message(self, *_):
        pass


class MockServer(ThreadingHTTPServer):
    """`routes` maps a path to a body, a Response, or a function from a Request to either.

    `requests` lists what arrived. With an ssl.SSLContext as `tls` it speaks HTTPS.
    """

    request_queue_size = 128

    def __init__(self, routes=None, address="127.0.0.1", port=0, tls=None):
        is_ipv6 = ":" in address
        self.address_family = socket.AF_INET6 if is_ipv6 else socket.AF_INET
        super().__init__((address, port), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.routes = dict(routes or {})
        self.requests = []
        self.port = self.server_address[1]
        host = f"[{address}]" if is_ipv6 else address
        self.url = f"{'https' if tls else 'http'}://{host}:{self.port}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
