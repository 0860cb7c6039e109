"""Clients for the browser: Playwright and Puppeteer, a bare CDP socket, and a PNG reader."""

import io
import json
import os
import signal
import socket
import struct
import subprocess
from urllib.parse import urlsplit

from PIL import Image

from . import processes
from .node import node_command
from .runner import Sandbox
from .waiting import read_until, wait_until


class Browser(Sandbox):
    """A sandbox made by `hutch browser start`."""

    def __init__(self, hutch, name, *args, **options):
        super().__init__(hutch, name)
        self.started = hutch.json("browser", "start", "--session-id", name, *args, **options)
        self.cdp_url = self.started["services"]["browser"]["cdp_url"]

    def service(self):
        return self.status()["services"]["browser"]

    def kill_keeper(self):
        """Returns once its successor has found out how the browser is."""
        keeper = self.status()["keeper_pid"]
        os.kill(keeper, signal.SIGKILL)
        wait_until(lambda: not processes.alive(keeper), "the keeper's end")
        wait_until(lambda: self.service()["status"] != "starting", "the new keeper")

    def screenshot(self):
        return Picture(self.hutch.run("screenshot", self.name, "-o", "-").stdout_bytes)


class Picture:
    """A PNG's `size`, and the `colour` of its middle pixel as rrggbb."""

    def __init__(self, png):
        Image.open(io.BytesIO(png), formats=["PNG"]).verify()
        image = Image.open(io.BytesIO(png)).convert("RGB")
        self.size = image.size
        self.colour = bytes(image.getpixel((image.width // 2, image.height // 2))).hex()


class Remote:
    """Playwright or Puppeteer. Call it with JavaScript that uses `browser` and `state`."""

    def __init__(self, library, url):
        command = node_command("browser_remote.js", library, url)
        self._process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
        )

    def __call__(self, script):
        self._process.stdin.write(json.dumps(script).encode() + b"\n")
        answer = json.loads(read_until(self._process.stdout, b"\n", timeout=60))
        assert "error" not in answer, answer["error"]
        return answer["value"]

    def signal(self, number):
        self._process.send_signal(number)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with self._process:
            self._process.kill()


def handshake(url, **headers):
    """The head of a WebSocket request, with any headers added or replaced."""
    parts = urlsplit(url)
    fields = {
        "Host": parts.netloc,
        "Upgrade": "websocket",
        "Connection": "Upgrade",
        "Sec-WebSocket-Version": 13,
        "Sec-WebSocket-Key": "A" * 22 + "==",
    } | headers
    lines = [f"GET {parts.path or '/'} HTTP/1.1", *(f"{k}: {v}" for k, v in fields.items())]
    return "\r\n".join([*lines, "", ""]).encode()


class Cdp:
    """A bare CDP connection. `status` is that of the handshake."""

    def __init__(self, url, **headers):
        self.socket = socket.create_connection(("127.0.0.1", urlsplit(url).port), timeout=30)
        self.socket.sendall(handshake(url, **headers))
        self.status = int(read_until(self.socket, b"\r\n\r\n").split()[1])
        self.input = self.socket.makefile("rb")
        self._last_id = 0

    def send_frame(self, payload, first_byte=0x81):
        if len(payload) < 126:
            length = bytes([0x80 | len(payload)])
        elif len(payload) < 1 << 16:
            length = struct.pack(">BH", 0xFE, len(payload))
        else:
            length = struct.pack(">BQ", 0xFF, len(payload))
        self.socket.sendall(bytes([first_byte]) + length + bytes(4) + payload)

    def receive(self):
        _, length = self.input.read(2)
        if length >= 126:
            length = int.from_bytes(self.input.read(2 if length == 126 else 8), "big")
        return json.loads(self.input.read(length))

    def call(self, method, session=None, **params):
        self._last_id += 1
        command = {"id": self._last_id, "method": method, "params": params}
        self.send_frame(json.dumps(command | ({"sessionId": session} if session else {})).encode())
        while (message := self.receive()).get("id") != self._last_id:
            pass
        assert "result" in message, message
        return message["result"]

    def tabs(self):
        targets = self.call("Target.getTargets")["targetInfos"]
        return [target for target in targets if target["type"] == "page"]

    def evaluate(self, expression):
        """The value of an expression in the only tab."""
        (tab,) = self.tabs()
        session = self.call("Target.attachToTarget", targetId=tab["targetId"], flatten=True)
        answer = self.call(
            "Runtime.evaluate",
            session["sessionId"],
            expression=expression,
            awaitPromise=True,
            returnByValue=True,
        )
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.input.close()
        self.socket.close()
