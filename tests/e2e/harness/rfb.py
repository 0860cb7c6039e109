"""An RFB client, for `display_url` and the viewer's WebSockets, and a page that notes input."""

import json
import secrets
import socket
import struct
import subprocess
from urllib.parse import urlsplit

from .browser import Browser, handshake
from .waiting import read_until, wait_until

EXTENDED_CLIPBOARD = 0xC0A1E5CE - (1 << 32)
EXTENDED_POINTER = -316
SHIFT = 0xFFE1
COLOUR = "2060c0"
PAGE = f"""<body style="margin: 0; height: 100vh; background: #{COLOUR}"><script>
var log = [];
for (const type of ["keydown", "keyup", "mousedown", "mouseup"])
  addEventListener(type, (event) => log.push(`${{type}} ${{event.key ?? event.button}}`));
</script>"""


class Recorder(Browser):
    """A browser that shows PAGE, with the keyboard's focus in it."""

    def __init__(self, hutch, name, site, *options):
        super().__init__(hutch, name, "--host-port", site.port, "--url", site.url, *options)

        def click():
            self.call("computer_click", x=300, y=300)
            return self.evaluate("log.length > 0 && document.hasFocus()")

        wait_until(click, "the page to take input")
        self.input_so_far()

    def evaluate(self, expression):
        return self.call("browser_evaluate", expression=expression).get("value")

    def control(self, *who):
        return self.hutch.json("control", self.name, *who)["control"]

    def input_so_far(self):
        """Hands back, and empties the page's log. The agent's own key marks the end of it."""
        self.control("agent")
        self.call("computer_key", keys="F9")
        wait_until(lambda: self.evaluate("log.includes('keyup F9')"), "the agent's key")
        return [entry for entry in self.evaluate("log.splice(0)") if "F9" not in entry]


def key(symbol, down):
    return struct.pack(">BBxxI", 4, down, ord(symbol) if isinstance(symbol, str) else symbol)


def tap(symbol):
    return key(symbol, 1) + key(symbol, 0)


def tapped(*keys):
    return [f"{event} {name}" for name in keys for event in ("keydown", "keyup")]


def pointer(buttons, x=300, y=300):
    return struct.pack(">BBHH", 5, buttons, x, y)


def clipboard(text):
    return struct.pack(">BxxxI", 6, len(text)) + text


def encodings(*numbers):
    return struct.pack(f">BxH{len(numbers)}i", 2, len(numbers), *numbers)


def resize(width, height):
    return struct.pack(">BxHHBxIHHHHI", 251, width, height, 1, 0, 0, 0, width, height, 0)


def update_request(x, y, width, height):
    return struct.pack(">BBHHHH", 3, 0, x, y, width, height)


class Connection:
    def __init__(self, url):
        self.socket = socket.create_connection(("127.0.0.1", urlsplit(url).port), timeout=30)
        self.input = self.socket.makefile("rb")

    def receive(self, count):
        data = self.input.read(count)
        if len(data) < count:
            raise ConnectionError("the other side hung up")
        return data

    read = receive

    def send(self, data):
        self.socket.sendall(data)

    def close(self):
        self.input.close()
        self.socket.close()


class WebSocket(Connection):
    """`name` is rfb or events. `status` is that of the handshake."""

    def __init__(self, url, name, viewer=None, **headers):
        super().__init__(url)
        self.viewer = viewer or secrets.token_hex(16)
        query = f"?viewer={self.viewer} HTTP/".encode()
        self.socket.sendall(handshake(url + name, **headers).replace(b" HTTP/", query, 1))
        self.status = int(read_until(self.socket, b"\r\n\r\n").split()[1])
        self._unread = b""

    def send(self, data):
        size = len(data)
        length = bytes([0x80 | size]) if size < 126 else struct.pack(">BH", 0xFE, size)
        self.socket.sendall(b"\x82" + length + bytes(4) + data)

    def message(self):
        while True:
            first, length = self.receive(2)
            if length >= 126:
                length = int.from_bytes(self.receive(2 if length == 126 else 8), "big")
            payload = self.receive(length)
            if first == 0x88:
                raise ConnectionError("the WebSocket was closed")
            if first != 0x89:
                return payload

    def read(self, count):
        while len(self._unread) < count:
            self._unread += self.message()
        data, self._unread = self._unread[:count], self._unread[count:]
        return data


class Events(WebSocket):
    def __init__(self, url, viewer=None):
        super().__init__(url, "events", viewer)
        self.state = self.next()

    def next(self):
        self.state = json.loads(self.message())
        return self.state

    def act(self, action):
        self.send(json.dumps({"action": action}).encode())
        return self.next()


def encrypt(password, challenge):
    """Triple DES with one key three times is DES, which OpenSSL no longer offers by itself."""
    mirrored = bytes(int(f"{byte:08b}"[::-1], 2) for byte in password.encode())
    command = ["openssl", "enc", "-des-ede3", "-nopad", "-K", mirrored.hex() * 3]
    return subprocess.run(command, input=challenge, capture_output=True, check=True).stdout


class Rfb:
    """Asks not to share the display. A refusal raises PermissionError."""

    def __init__(self, url, viewer=None, version=8, password=None):
        is_vnc = url.startswith("vnc:")
        name = "" if url.startswith("ws:") else "rfb"
        self.connection = Connection(url) if is_vnc else WebSocket(url, name, viewer)
        self.send, self.read, self.close = (
            self.connection.send,
            self.connection.read,
            self.connection.close,
        )
        self.clipboard = []  # the messages with text in them
        assert self.read(12) == b"RFB 003.008\n"
        self.send(b"RFB 003.%03d\n" % version)
        security = 2 if is_vnc else 1
        if version == 3:
            assert self.number() == security
        else:
            assert self.read(2) == bytes([1, security])
            self.send(bytes([security]))
        if is_vnc:
            self.send(encrypt(password or urlsplit(url).password, self.read(16)))
        if (is_vnc or version == 8) and self.number() != 0:
            reason = self.read(self.number()).decode() if version == 8 else ""
            self.close()
            raise PermissionError(reason)
        self.send(b"\0")
        self.size = struct.unpack(">HH16x", self.read(20))
        self.read(self.number())

    def number(self):
        return struct.unpack(">i", self.read(4))[0]

    def colour(self):
        """Of a pixel of the page. The display has by then dealt with all that was sent before."""
        self.send(update_request(500, 450, 1, 1))  # away from the pointer, which is drawn in
        while (kind := self.read(1)[0]) == 3:
            self.read(3)
            length = self.number()
            body = self.read(abs(length))
            if length >= 0 or body[0] == 0x10:
                self.clipboard.append(body)
        assert kind == 0
        assert struct.unpack(">xH4xHHi", self.read(15)) == (1, 1, 1, 0)
        return self.read(4)[2::-1].hex()

    def do(self, messages):
        self.send(messages)
        self.colour()
