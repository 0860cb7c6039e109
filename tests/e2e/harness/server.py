"""Runs `hutch serve`, and calls it with Python's own HTTP client."""

import http.client
import json
from urllib.parse import urlsplit

from .waiting import read_until

KEY = "e2b_" + "0123456789" * 4


class Server:
    """`hutch serve` on a free port. Use it in a `with`. `tls` is the client's ssl.SSLContext."""

    def __init__(self, hutch, *options, port=0, tls=None, env=None):
        self.hutch, self.options, self.tls = hutch, options, tls
        self.env = {"HUTCH_API_KEY": KEY} | (env or {})
        self.key = KEY
        self.port = port
        self.start()

    def start(self):
        """Again after kill(), on the same port."""
        listen = ["--listen", f"127.0.0.1:{self.port}"]
        self.process = self.hutch.popen("serve", "--json", *listen, *self.options, env=self.env)
        self.facts = json.loads(read_until(self.process.stdout, b"}\n"))
        self.url = self.facts["url"]
        self.port = urlsplit(self.url).port

    def kill(self):
        self.process.kill()
        self.process.wait()

    def connect(self):
        if self.tls:
            return http.client.HTTPSConnection("localhost", self.port, timeout=60, context=self.tls)
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)

    def open(self, method, path, body=None, headers=None):
        """Returns the response, to be read. A dict goes as JSON; a header of None is left out."""
        headers = {"Authorization": f"Bearer {self.key}", "Connection": "close"} | (headers or {})
        connection = self.connect()
        data = json.dumps(body) if isinstance(body, dict) else body
        connection.request(method, path, data, {k: v for k, v in headers.items() if v is not None})
        return connection.getresponse()

    def json(self, method, path, body=None, status=200, **options):
        with self.open(method, path, body, **options) as response:
            text = response.read()
        assert response.status == status, text
        return json.loads(text)

    def error(self, method, path, body=None, *, status, **options):
        return self.json(method, path, body, status, **options)["error"]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        _, errors = self.process.communicate(timeout=60)
        assert self.process.returncode == 0, errors
