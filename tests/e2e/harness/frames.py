"""The guest's side of the stream in docs/protocol.md, with a thread for each request."""

import contextlib
import json
import queue
import socket
import struct
import threading

VERSION, OPEN, MESSAGE, RESULT, ERROR, CANCEL, CLOSE, DATA, CREDIT, END, STOP, RESET = range(1, 13)
HEADER = struct.Struct("<BBHII")
FIRST_CREDIT = 32 << 10
PATIENCE = 40


def frame(kind, channel=0, payload=b"", *, lane=0, value=None):
    """`payload` is bytes, or else goes as JSON."""
    if not isinstance(payload, bytes):
        payload = json.dumps(payload).encode()
    return HEADER.pack(kind, lane, 0, channel, len(payload) if value is None else value) + payload


class Channel:
    def __init__(self, link, number, request):
        self.link, self.number, self.request = link, number, request
        self.credit = [FIRST_CREDIT, FIRST_CREDIT]
        self.written = 0
        self.closed = False
        self.answers = queue.SimpleQueue()
        self.input = queue.SimpleQueue()

    def send(self, kind, payload=b"", **options):
        self.link.send(frame(kind, self.number, payload, **options))

    def write(self, data, lane=0):
        """Keeps to its credit. False if the keeper closes the channel first."""
        while data:
            with self.link.changed:
                self.link.changed.wait_for(lambda: self.credit[lane] or self.closed)
                if self.closed:
                    return False
                size = min(len(data), self.credit[lane])
                self.credit[lane] -= size
            self.send(DATA, data[:size], lane=lane)
            self.written += size
            data = data[size:]
        return True

    def read(self):
        """The next bytes of the main lane, or none at its end."""
        data = self.input.get()
        if data:
            self.send(CREDIT, value=len(data))
        else:
            self.input.put(b"")
        return data

    def read_all(self):
        return b"".join(iter(self.read, b""))

    def finish(self, answer, kind=RESULT):
        ends = frame(END, self.number) + frame(END, self.number, lane=1)
        self.link.send(ends + frame(kind, self.number, answer))

    def answer(self):
        """The keeper's, to a channel that we opened: (RESULT or ERROR, the object)."""
        return self.answers.get(timeout=PATIENCE)

    def socket(self):
        """The main lane, as a socket."""
        near, far = socket.socketpair()

        def inward():
            with contextlib.suppress(OSError):
                for data in iter(self.read, b""):
                    far.sendall(data)
                far.shutdown(socket.SHUT_WR)

        def outward():
            with far, contextlib.suppress(OSError):
                while (data := far.recv(65536)) and self.write(data):
                    pass
                self.send(END)

        for pump in inward, outward:
            threading.Thread(target=pump, daemon=True).start()
        return near

    def take(self, kind, lane, value, payload):
        if kind == DATA and lane == 0:
            self.input.put(payload)
        elif kind in (RESULT, ERROR):
            self.answers.put((kind, json.loads(payload)))
        elif kind == CLOSE or (kind in (END, RESET) and lane == 0):
            self.input.put(b"")
        with self.link.changed:
            self.credit[lane] += value if kind == CREDIT else 0
            self.closed |= kind in (CLOSE, CANCEL)
            self.link.changed.notify_all()


class Link:
    """`serve(channel)` gets each of the keeper's requests, and `heard` every byte from it."""

    def __init__(self, stream, serve, heard):
        self.stream, self.serve, self.heard = stream, serve, heard
        self.channels = {}
        self.changed = threading.Condition()
        self.reading = threading.Event()
        self.reading.set()
        self.ended = threading.Event()
        self._sending = threading.Lock()
        self._last_number = 0

    def send(self, data):
        """False once the keeper has hung up."""
        with self._sending, contextlib.suppress(OSError):
            self.stream.sendall(data)
            return True
        return False

    def numbers(self, count):
        """Unused numbers for channels of ours."""
        first = self._last_number + 2
        self._last_number += 2 * count
        return range(first, self._last_number + 1, 2)

    def open(self, request):
        [number] = self.numbers(1)
        channel = self.channels[number] = Channel(self, number, request)
        channel.send(OPEN, request)
        return channel

    def catch_up(self):
        """Returns once the keeper has dealt with all that was sent before."""
        assert self.open({"op": "nothing"}).answer()[0] == ERROR

    def hang_up(self):
        with contextlib.suppress(OSError):
            self.stream.shutdown(socket.SHUT_RDWR)
        self.reading.set()

    def run(self):
        self.send(frame(VERSION, value=1))
        with self.stream, self.stream.makefile("rb") as reader, contextlib.suppress(OSError):
            while self.reading.wait() and len(header := reader.read(HEADER.size)) == HEADER.size:
                kind, lane, _, number, value = HEADER.unpack(header)
                payload = reader.read(value) if OPEN <= kind <= ERROR or kind == DATA else b""
                self.heard.extend(payload)
                if kind == OPEN:
                    channel = self.channels[number] = Channel(self, number, json.loads(payload))
                    self.serve(channel)
                elif number in self.channels:
                    self.channels[number].take(kind, lane, value, payload)
        for channel in list(self.channels.values()):
            channel.take(CLOSE, 0, 0, b"")
        self.ended.set()
