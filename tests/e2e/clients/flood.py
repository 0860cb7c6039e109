"""Runs inside. Asks the proxy for COUNT tunnels to TARGET, where {} stands for the number.

Prints the first answer that is not a success, and holds the connections until its input ends.
"""

import resource
import selectors
import socket
import sys

count, target = int(sys.argv[1]), sys.argv[2]
resource.setrlimit(resource.RLIMIT_NOFILE, (count + 100, count + 100))
selector = selectors.DefaultSelector()
for number in range(count):
    client = socket.create_connection(("127.0.0.1", 3128))
    client.sendall(f"CONNECT {target.format(number)} HTTP/1.1\r\n\r\n".encode())
    selector.register(client, selectors.EVENT_READ)


def first_refusal():
    while True:
        for key, _ in selector.select():
            # An answer can arrive in pieces. A refusal ends with its connection.
            with key.fileobj.makefile("rb") as answer:
                status = answer.readline()
                if not status.startswith(b"HTTP/1.1 200 "):
                    return status + answer.read()
            tunnels.append(selector.unregister(key.fileobj))


tunnels = []
print(first_refusal().decode(), "END", flush=True)
sys.stdin.read()
