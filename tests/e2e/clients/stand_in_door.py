"""Runs in a guest's place, and hands its descriptors to harness/stand_in.py.

As `exec:stand_in_door.py SOCKET` it is a remote placement's command. With no argument it is
hutch-guest, as src/model/protocol/launch.h describes.
"""

import fcntl
import os
import select
import socket
import sys

STREAM, LISTEN, LOANS, LOCK = range(3, 7)

if len(sys.argv) == 1:
    path, operation, fds = "../../../stand-in.sock", "local", [STREAM, STREAM]
    fcntl.lockf(LOCK, fcntl.LOCK_EX, 1, 1)
    os.close(LISTEN)
else:
    path, operation, fds = sys.argv[1], sys.argv[-1], [0, 1]

door = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
door.connect(path)
socket.send_fds(door, [operation.encode()], fds)
for fd in set(fds):
    os.close(fd)

# Until the test hangs up, whatever is lent or withdrawn is agreed to.
loans = [socket.socket(fileno=LOANS)] if operation == "local" else []
while door not in select.select([door, *loans], [], [])[0]:
    with loans[0].accept()[0] as lender:
        lender.recv(65536)
        lender.send(b"{}")
