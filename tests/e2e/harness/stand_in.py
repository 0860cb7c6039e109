"""A guest that runs nothing, and answers the real keeper as a test tells it to."""

import base64
import contextlib
import hashlib
import json
import os
import shutil
import socket
import struct
import sys
import threading

from . import processes
from .frames import ERROR, MESSAGE, RESULT, Link
from .node import CLIENTS
from .waiting import wait_until

DOOR = CLIENTS / "stand_in_door.py"
FOLDER, FILE, BYTES, LEAVE, LINK, SKIPPED, TREE_END = range(1, 8)
ENTRY = {
    "path": "/workspace/f",
    "mode": 0o100644,
    "size": 5,
    "owner": "agent",
    "group": "agent",
    "modified": 1700000000000,
    "target": "/workspace/g",
    "metadata": {"key": "value"},
}
SERVICES = {"app": {"status": "ready", "detail": "", "captures": []}}
READ = {"path": "/workspace/f", "size": 5, "more": False}
ANSWERS = {
    "hello": {
        "isolation": {
            "ids": "single",
            "namespaces": ["user"],
            "seccomp": True,
            "nested": False,
            "user": "agent",
            "notes": ["A note."],
        },
        "machine": os.uname().machine,
        "workspace": "/workspace",
        "service_home": "/home/agent",
        "services": SERVICES,
    },
    "exec": {"exit_code": 0, "signal": 0, "timed_out": False, "out_of_memory": False},
    "service_start": {"captures": ["ws://127.0.0.1:9222/devtools/browser/1"]},
    "find": {"paths": ["/usr/bin/program"] * 20},
    "file_list": {"path": "/workspace", "entries": [{"name": "f", "type": "file", "size": 5}]},
    "pause": {"paused_by": "signals"},
    "resume": {"services": SERVICES},
    "usage": {"memory": 1 << 20, "cpu_ms": 10, "pids": 1},
    **dict.fromkeys(["file_read", "file_get", "file_write", "file_put"], READ),
    **dict.fromkeys(["file_stat", "file_rename", "folder_make"], ENTRY),
    # Those of src/inside/remote/remote_end.h.
    "probe": {"exists": True, "running": True},
    "open_profile": {"path": "/profile"},
    "list_profiles": {"profiles": [{"id": "work", "last_used": 1700000000, "in_use_by": "box"}]},
}
# The real guest answers these in the order that they arrive.
AT_ONCE = {"hello", "listen", "ping", "usage", "pause", "resume"}


def record(kind, name=b"", data=b"", mode=0o644):
    """One record of a tree. `data` is a link's target, or a file's bytes."""
    return struct.pack("<BBHIqQ", kind, len(name), mode, 0, 0, len(data)) + name + data


def file_records(name=b"", data=b"hello", mode=0o644):
    return record(FILE, name, mode=mode) + record(BYTES, data=data) + record(LEAVE)


def install_with_stand_in(hutch, prefix):
    """Makes an install whose hutch-guest is the door, and returns its `hutch`."""
    real = hutch.program.parent.parent
    shutil.copytree(real, prefix, copy_function=os.symlink)
    # These find the rest by where they are.
    for program in "bin/hutch", "libexec/hutch/hutch-monitor":
        (prefix / program).unlink()
        shutil.copy(real / program, prefix / program)
    guest = prefix / "libexec/hutch/hutch-guest"
    guest.unlink()
    guest.write_text(f"#!{sys.executable} -IS\n{DOOR.read_text()}")
    guest.chmod(0o755)
    return prefix / "bin/hutch"


class Chromium:
    """As much of one as a start needs: a WebSocket, one tab, and an empty result for every call."""

    def __init__(self, connection):
        self.connection = connection
        self._sending = threading.Lock()

    def send(self, **message):
        text = json.dumps(message, separators=(",", ":")).encode()
        size = bytes([len(text)]) if len(text) < 126 else struct.pack(">BH", 126, len(text))
        with self._sending:
            self.connection.sendall(b"\x81" + size + text)

    def run(self):
        with self.connection, self.connection.makefile("rb") as reader:
            lines = iter(lambda: reader.readline().strip(), b"")
            headers = {k.lower(): v for k, _, v in (line.partition(b": ") for line in lines)}
            key = headers.get(b"sec-websocket-key", b"") + b"258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
            self.connection.sendall(
                b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
                b"Sec-WebSocket-Accept: %s\r\n\r\n" % base64.b64encode(hashlib.sha1(key).digest())
            )
            while len(head := reader.read(2)) == 2 and head[0] == 0x81:
                size = head[1] & 127
                size = int.from_bytes(reader.read(2)) if size == 126 else size
                mask = reader.read(4)
                self.serve(
                    json.loads(bytes(b ^ mask[i % 4] for i, b in enumerate(reader.read(size))))
                )

    def serve(self, call):
        if call["method"] == "Target.setAutoAttach" and "sessionId" not in call:
            tab = {"sessionId": "S", "targetInfo": {"targetId": "T", "type": "page"}}
            self.send(method="Target.attachedToTarget", params=tab)
        self.send(id=call["id"], result={})


class StandIn:
    """Honest, until a test changes one of these:

    `handlers`: by operation, functions that get a channel and run in a thread of their own.
    `twist`: gets each JSON value that an honest guest would send, and gives the one to send.
    `refusal`: gives an error to send in place of an answer, or None.
    `far`: by operation of src/inside/remote/remote_end.h, bytes to print in place of the answer.
    """

    def __init__(self, hutch):
        self.hutch = hutch
        self.handlers, self.far = {}, {}
        self.be_honest()
        self.heard = bytearray()
        self.links = []
        self.chromiums = []
        hutch.home.mkdir(exist_ok=True)
        self._path = hutch.home / "stand-in.sock"
        self._listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self._listener.bind(str(self._path))
        self._listener.listen()
        threading.Thread(target=self._accept, daemon=True).start()

    @property
    def link(self):
        return self.links[-1]

    @property
    def remote(self):
        """The --on that leads here."""
        return f"exec:exec {sys.executable} -IS {DOOR} {self._path}"

    def be_honest(self):
        self.twist = lambda value: value
        self.refusal = lambda: None

    def start(self, *options, name="box", **more):
        return self.hutch.start(name, *options, preexec_fn=processes.be_inspectable, **more)

    def await_link(self, count):
        wait_until(lambda: len(self.links) >= count, "the keeper to connect")

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        for link in self.links:
            link.hang_up()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                door, _ = self._listener.accept()
                threading.Thread(target=self._receive, args=[door], daemon=True).start()

    def _receive(self, door):
        with door, contextlib.suppress(OSError):
            word, fds, _, _ = socket.recv_fds(door, 64, 2)
            if not fds:
                return
            operation = word.decode()
            with open(fds[0], "rb", buffering=0) as given, open(fds[1], "wb") as output:
                if operation not in ("local", "attach"):
                    self.heard.extend(given.read())
                    answer = json.dumps(self.twist(ANSWERS.get(operation, {}))).encode()
                    output.write(self.far.get(operation, answer + b"\n"))
                    return
                stream = socket.socket(fileno=os.dup(fds[0]))
            stream.setblocking(True)
            if operation == "attach":
                stream.sendall(self.far.get("attach", b"\x01hutch stream:"))
            link = Link(stream, self._serve, self.heard)
            self.links.append(link)
            link.run()

    def _serve(self, channel):
        operation = channel.request["op"]
        if operation in AT_ONCE and operation not in self.handlers:
            self.answer(channel)
        else:
            handler = self.handlers.get(operation, self.answer)
            threading.Thread(target=handler, args=[channel], daemon=True).start()

    def answer(self, channel):
        request = channel.request
        operation = request["op"]
        if error := self.refusal():
            channel.finish(error, ERROR)
            return
        if operation == "dial":
            channel.send(RESULT, {})
            chromium = Chromium(channel.socket())
            self.chromiums.append(chromium)
            with contextlib.suppress(OSError):
                chromium.run()
            return
        if request.get("announce"):
            channel.send(MESSAGE, self.twist({"pid": 7}))
        if operation in ("tree_put", "file_put", "file_write"):
            channel.read_all()
        elif operation == "tree_get":
            channel.write(file_records() + record(TREE_END))
        elif operation in ("exec", "logs", "file_read", "file_get"):
            channel.write(b"hello")
        elif operation in ("folder_walk", "folder_watch"):
            change = {"type": "create", "name": "f", "entry": ENTRY}
            lines = [ENTRY] * 2 if operation == "folder_walk" else [{"type": "start"}, change]
            channel.write(b"".join(json.dumps(self.twist(x)).encode() + b"\n" for x in lines))
        channel.finish(self.twist(ANSWERS.get(operation, {})))
