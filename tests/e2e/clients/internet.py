"""A small internet, for a test that starts it with capabilities in a new network namespace.

That namespace plays the host, with a name server on loopback. A second one, a cable away, serves
HTTP at public-looking addresses. Each query is added to the file that the argument names.
"""

import ctypes
import os
import socket
import struct
import subprocess
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

from harness import MockServer

CLONE_NEWNET = 0x40000000
NAMES = {
    "site.test": ["11.0.0.2"],
    "six.test": ["2a00::2"],
    "dead-six.test": ["2a00::3", "11.0.0.2"],
    "mixed.test": ["127.0.0.1", "11.0.0.1", "11.0.0.2"],
    "loopback.test": ["127.0.0.1"],
    "private.test": ["10.0.0.2"],
    "own.test": ["11.0.0.1"],
    "own-six.test": ["2a00::1"],
    "own-range.test": ["11.0.1.7"],
}


def ip(*commands):
    subprocess.run(["ip", "-batch", "-"], input="\n".join(commands), text=True, check=True)


def build():
    libc = ctypes.CDLL(None)
    host = os.open("/proc/self/ns/net", os.O_RDONLY)
    assert libc.unshare(CLONE_NEWNET) == 0
    ip(
        f"link add name far type veth peer name near netns /proc/{os.getpid()}/fd/{host}",
        "address add 11.0.0.2/24 dev far",
        "address add 10.0.0.2/24 dev far",
        "address add 2a00::2/64 dev far nodad",
        "link set far up",
    )
    far = MockServer({"/": "far"}, "::", 80)
    assert libc.setns(host, CLONE_NEWNET) == 0
    ip(
        "link set lo up",
        "address add 11.0.0.1/24 dev near",
        "address add 10.0.0.1/24 dev near",
        "address add 2a00::1/64 dev near nodad",
        "link set near up",
        "route add local 11.0.1.0/24 dev lo",
        # Packets to a card that does not exist vanish without an error.
        "neighbor add 2a00::3 lladdr 02:00:00:00:00:03 dev near",
    )
    return far, MockServer({"/": "host"}, "::", 80)


def answer(query, log):
    """The reply to a DNS query, or None for names under slow.test."""
    labels, at = [], 12
    while size := query[at]:
        labels.append(query[at + 1 : at + 1 + size].decode())
        at += 1 + size
    name, kind = ".".join(labels), query[at + 2]
    print(name, file=log, flush=True)
    if name.endswith(".slow.test"):
        return None
    family = socket.AF_INET6 if kind == 28 else socket.AF_INET
    found = [socket.inet_pton(family, a) for a in NAMES.get(name, []) if (":" in a) == (kind == 28)]
    head = query[:2] + struct.pack("!5H", 0x8180 if name in NAMES else 0x8183, 1, len(found), 0, 0)
    records = (struct.pack("!3HIH", 0xC00C, kind, 1, 0, len(data)) + data for data in found)
    return head + query[12 : at + 5] + b"".join(records)


def main():
    far, host = build()
    with far, host, socket.socket(type=socket.SOCK_DGRAM) as dns, open(sys.argv[1], "w") as log:
        dns.bind(("127.0.0.1", 53))
        print("ready", flush=True)
        while True:
            query, sender = dns.recvfrom(512)
            if reply := answer(query, log):
                dns.sendto(reply, sender)


main()
