"""Serves the demo's page inside the sandbox, filled in with what can be seen from there.

It returns once it listens, and leaves the server in the background.
"""

import collections
import contextlib
import html
import os
import pwd
import socket
import string
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

PAGE = string.Template(Path(__file__).with_name("index.html").read_text(encoding="utf-8"))


def process_names() -> str:
    counts: collections.Counter[str] = collections.Counter()
    for path in Path("/proc").glob("[0-9]*/comm"):
        with contextlib.suppress(OSError):
            counts[path.read_text().strip()] += 1
    return "\n".join(f"{count} × {name}" for name, count in counts.items())


def facts() -> dict[str, str]:
    is_read_only = os.statvfs("/usr").f_flag & os.ST_RDONLY
    return {
        "user": f"{pwd.getpwuid(os.getuid()).pw_name}@{socket.gethostname()}",
        "uid": str(os.getuid()),
        "folder": os.getcwd(),
        "processes": process_names(),
        "homes": "  ".join(sorted(os.listdir("/home"))),
        "usr": "read-only" if is_read_only else "writable",
        "interfaces": "  ".join(name for _, name in socket.if_nameindex()),
        "proxy": os.environ.get("https_proxy", "none"),
    }


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        page = PAGE.substitute({name: html.escape(fact) for name, fact in facts().items()})
        self.send_response(200)
        self.send_header("Content-Type", "text/html; charset=utf-8")
        self.end_headers()
        self.wfile.write(page.encode())


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler)
    if os.fork() == 0:
        server.serve_forever()
