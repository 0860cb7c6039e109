"""The server, the relay and the client of the network benchmark, each a process of its own."""

import contextlib
import resource
import select
import socket
import ssl
import sys
import time

BLOCK = memoryview(bytes(1 << 20))


def listen() -> socket.socket:
    listener = socket.create_server(("127.0.0.1", 0), backlog=4096)
    print("port", listener.getsockname()[1], file=sys.stderr, flush=True)
    return listener


def answer(connection: socket.socket, size: int) -> None:
    with connection, contextlib.suppress(ConnectionError):
        head = b"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: %d\r\n\r\n" % size
        connection.sendall(head + BLOCK[: size % len(BLOCK)])
        for _ in range(size // len(BLOCK)):
            connection.sendall(BLOCK)


def server() -> None:
    """A path ends in how many bytes it wants. With 0, it stays open till one wants more."""
    listener = listen()
    held: list[socket.socket] = []
    while True:
        connection = listener.accept()[0]
        size = int(connection.recv(4096).split()[1].rpartition(b"/")[2])
        if size:
            held.clear()
            answer(connection, size)
        else:
            connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 1\r\n\r\n")
            held.append(connection)


def tls_server(certificate: str, key: str) -> None:
    listener, context = listen(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    while True:
        connection = context.wrap_socket(listener.accept()[0], server_side=True)
        answer(connection, int(connection.recv(4096).split()[1][1:]))


def relay(port: str) -> None:
    """Copies one connection at a time, with no parsing and no process to start."""
    listener, buffer = listen(), memoryview(bytearray(256 << 10))
    while True:
        with listener.accept()[0] as near, socket.socket() as far:
            far.connect(("127.0.0.1", int(port)))
            size = 1
            while size:
                source = select.select([near, far], [], [])[0][0]
                size = source.recv_into(buffer)
                (far if source is near else near).sendall(buffer[:size])


def request(port: str, site: str, size: str) -> socket.socket:
    connection = socket.socket()
    connection.connect(("127.0.0.1", int(port)))
    connection.sendall(
        f"GET {site}/{size} HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\n".encode()
    )
    return connection


def client() -> None:
    buffer = bytearray(1 << 20)
    for verb, port, site, number in map(str.split, sys.stdin):
        began = time.perf_counter()
        with contextlib.ExitStack() as stack:
            if verb == "hold":
                held = [stack.enter_context(request(port, site, "0")) for _ in range(int(number))]
                assert all(connection.recv(99).startswith(b"HTTP/1.1 200") for connection in held)
            else:
                connection, got = stack.enter_context(request(port, site, number)), 0
                while size := connection.recv_into(buffer):
                    got += size
                assert got > int(number)
        print(time.perf_counter() - began, flush=True)


resource.setrlimit(resource.RLIMIT_NOFILE, (4096, 4096))
if sys.argv[1] == "server":
    server()
elif sys.argv[1] == "tls_server":
    tls_server(*sys.argv[2:])
elif sys.argv[1] == "relay":
    relay(sys.argv[2])
else:
    client()
