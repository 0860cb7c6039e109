"""Runs inside a sandbox: `tls_client.py HOST PORT` keeps one TLS connection through the proxy.

Each line of stdin is [TEXT, UNTIL] in JSON. It sends TEXT, in which $TOKEN stands for that
variable, and prints as JSON what came back, up to UNTIL or the connection's end.
"""

import json
import os
import socket
import ssl
import sys

host, port = sys.argv[1:]
plain = socket.create_connection(("127.0.0.1", 3128), timeout=20)
plain.sendall(f"CONNECT {host}:{port} HTTP/1.1\r\n\r\n".encode())
assert b" 200 " in plain.recv(4096)
context = ssl.create_default_context()
context.verify_flags |= ssl.VERIFY_X509_STRICT
context.set_alpn_protocols(["h2", "http/1.1"])
with context.wrap_socket(plain, server_hostname=host) as connection:
    print(json.dumps(connection.selected_alpn_protocol()), flush=True)
    for line in sys.stdin:
        text, until = json.loads(line)
        connection.sendall(text.replace("$TOKEN", os.environ.get("TOKEN", "")).encode())
        answer = b""
        while until.encode() not in answer and (more := connection.recv(65536)):
            answer += more
        print(json.dumps(answer.decode()), flush=True)
