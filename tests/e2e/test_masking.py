"""What a secret's host sends back: never the value, and otherwise what it sent."""

import base64
import gzip
import hashlib
import html
import json
import random
import re
import socket
import struct
import threading
import urllib.parse
import zlib

import pytest

from harness import Response, read_until
from harness.authority import Authority
from test_secrets import BEARER, FETCHERS, PINS, Connection, receive, serving, set_secret

VALUE = "s3cret/4f1c+9a7e&0b"
FILE = {"Content-Type": "application/octet-stream"}
SHEET = {"Content-Type": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"}
GZIP = {"Content-Encoding": "gzip"}
NOISE = random.Random(1).randbytes(3 << 20)
CHUNKED = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n"
UPGRADE = "Connection: Upgrade\r\nUpgrade: websocket\r\n"
SWITCHED = f"HTTP/1.1 101 OK\r\n{UPGRADE}\r\n".encode()


@pytest.fixture(scope="module")
def ca(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("ca"))


@pytest.fixture
def api(http_server, ca):
    server = http_server(tls=ca.tls)
    server.url = f"https://api.test:{server.port}"
    return server


@pytest.fixture
def box(hutch, ca):
    set_secret(hutch, value=VALUE)
    box = hutch.start("box", "--secret=api", *PINS, env={"SSL_CERT_FILE": ca.file})
    box.placeholder = box.sh("printf %s $TOKEN")
    return box


def curl(box, *args, status=0):
    return box.exec("sh", "-c", BEARER, "sh", "--max-time", "30", *args, status=status)


def fetch(box, *args):
    """The last head, and the body."""
    result = curl(box, "-D", "/dev/stderr", *args)
    return result.stderr.replace("\r", "").strip().split("\n\n")[-1] + "\n", result.stdout_bytes


def chunk(data):
    return b"%x\r\n%s\r\n" % (len(data), data)


def test_a_quoted_credential_comes_back_as_it_was_written(box, api):
    def quote(request):
        sent = request.headers["Authorization"]
        return Response(f"bad: {sent}", headers={"X-Got": sent})

    api.routes["/"] = quote
    for name, script in FETCHERS.items():
        assert box.sh(script, api.url) == f"bad: Bearer {box.placeholder}", name
    for user in ("a", "ab", "abc", "x" * 200):
        basic = "Basic " + base64.b64encode(f"{user}:{box.placeholder}".encode()).decode()
        said = box.exec("curl", "-siu", f"{user}:{box.placeholder}", api.url).stdout
        assert f"X-Got: {basic}" in said and said.endswith(f"bad: {basic}")
    assert f"X-Got: Bearer {box.placeholder}" in fetch(box, "-I", api.url)[0]


def test_credentials_made_of_two_secrets_give_away_neither(hutch, box, api):
    more = ["--sandbox=box", "--host=api.test", "--env=MORE"]
    hutch.run("secret", "set", "more", *more, input="another-value")
    other = box.sh("printf %s $MORE")
    api.routes["/"] = lambda request: request.headers["Authorization"]
    for pair in (f"{box.placeholder}:{other}", f"{other}:{box.placeholder}"):
        said = box.exec("curl", "-sSu", pair, api.url).stdout
        assert base64.b64decode(said.split()[1]).decode() == pair
    sent = api.requests[-1].headers["Authorization"].split()[1]
    assert base64.b64decode(sent).decode() == f"another-value:{VALUE}"


def test_earlier_credentials_do_not_hide_a_value_from_the_search(box, api):
    api.routes["/"] = lambda request: " ".join([request.headers["Authorization"].split()[1]] * 2)
    box.exec("curl", "-sSH", f"Authorization: Basic {box.placeholder} {VALUE[0]}", api.url)
    assert curl(box, api.url).stdout == f"{box.placeholder} {box.placeholder}"


def test_no_part_of_a_reply_carries_it(box, ca):
    value = VALUE.encode()

    def converse(peer):
        receive(peer, b"\r\n\r\n")
        peer.sendall(b"HTTP/1.1 103 %s\r\nLink: %s\r\n\r\n" % (value, value))
        peer.sendall(CHUNKED.replace(b"OK", value) + b"\r\n")
        for byte in value:
            peer.sendall(chunk(bytes([byte])))
        peer.sendall(b"0;%s\r\nX-Trailer: %s\r\n\r\n" % (value, value))

    with serving(converse, ca.tls) as port:
        answer = Connection(box, port).request(until="\r\n0\r\n\r\n")
    assert "s3cret" not in answer and answer.count(box.placeholder) == 4


def test_a_stored_value_is_masked_in_any_spelling_and_on_any_route(hutch, box, api, http_server):
    def spellings(text):
        encoded = base64.b64encode(text.encode()).decode()
        escaped = json.dumps(text).replace("/", "\\/")
        quoted = urllib.parse.quote(text, safe="")
        return " ".join([text, escaped, quoted, html.escape(text), encoded, text.encode().hex()])

    more = ["--sandbox=box", "--host=other.test", "--env=MORE"]
    hutch.run("secret", "set", "more", *more, input="another-value")
    api.routes["/"] = f"{spellings(VALUE)} another-value"
    plain = f"http://api.test:{http_server(api.routes).port}"
    wanted = f"{spellings(box.placeholder)} {box.sh('printf %s $MORE')}"
    for url in (api.url, plain):
        for route in ([], ["--proxytunnel"], ["--noproxy", "*"]):
            assert box.exec("curl", "-sS", *route, url).stdout == wanted, (url, route)


def test_a_replaced_or_removed_value_stays_masked(hutch, box, api, ca):
    changed = threading.Event()

    def converse(peer):
        receive(peer, b"\r\n\r\n")
        peer.sendall(CHUNKED + b"\r\n" + chunk(b"open."))
        assert changed.wait(20)
        peer.sendall(chunk(f"{VALUE} the-second-value.".encode()) + b"0\r\n\r\n")

    api.routes["/"] = VALUE
    curl(box, api.url)
    with serving(converse, ca.tls) as port:
        connection = Connection(box, port)
        connection.request(until="open.")
        hutch.run("secret", "set", "api", input="the-second-value")
        hutch.run("secret", "rm", "api")
        changed.set()
        assert f"{box.placeholder} {box.placeholder}." in connection.send("", "\r\n0\r\n\r\n")
    assert curl(box, api.url).stdout == box.placeholder


def test_compressed_replies_are_read_or_refused(box, api):
    text = f"before {VALUE} after".encode()
    wanted = f"before {box.placeholder} after".encode()
    bodies = [
        ("gzip", gzip.compress(text)),
        ("gzip", gzip.compress(text[:12]) + gzip.compress(text[12:])),
        ("deflate", zlib.compress(text)),
        ("deflate", zlib.compress(text)[2:-4]),
    ]
    for coding, body in bodies:
        api.routes["/"] = Response(body, headers={"Content-Encoding": coding})
        assert fetch(box, "--compressed", api.url)[1] == wanted
    assert api.requests[-1].headers["Accept-Encoding"] == "deflate, gzip"
    for coding in ("br", "gzip, gzip", "gzip", VALUE):
        api.routes["/"] = Response(text, headers={"Content-Encoding": coding})
        head, body = fetch(box, "-H", "Accept-Encoding: br, zstd", api.url)
        assert head.startswith("HTTP/1.1 502") and "s3cret" not in head + body.decode()
    assert api.requests[-1].headers["Accept-Encoding"] == "identity"


def test_decompressed_text_comes_in_large_chunks(box, api):
    text = NOISE[: 1 << 20].hex().encode()
    api.routes["/"] = Response(gzip.compress(text, 1), headers=GZIP)
    framed = curl(box, "--raw", "-H", "Accept-Encoding: gzip", api.url).stdout_bytes
    chunks = framed.split(b"\r\n")[1::2]
    assert b"".join(chunks) == text and len(chunks) < 500


def test_a_compression_bomb_streams_in_little_memory(hutch, box, api):
    api.routes["/"] = Response(gzip.compress(bytes(1 << 20)) * 200, headers=GZIP)
    before = hutch.peak_memory()
    counted = box.sh(f"{BEARER} | wc -c", "--compressed", api.url)
    assert int(counted) == 200 << 20
    assert hutch.peak_memory() - before < 32 << 20


def test_downloads_keep_their_length_and_bytes(box, api):
    packed = gzip.compress(NOISE, 1)
    bodies = [(NOISE, FILE), (NOISE, SHEET), (packed, FILE | GZIP), (packed, GZIP), (b"", FILE)]
    for body, headers in bodies:
        api.routes["/"] = Response(body, headers=headers)
        head, got = fetch(box, api.url)
        assert hashlib.sha256(got).digest() == hashlib.sha256(body).digest()
        assert f"Content-Length: {len(body)}\n" in head
        assert ("Content-Encoding: gzip" in head) == ("Content-Encoding" in headers)
        assert f"Content-Length: {len(body)}\n" in fetch(box, "-I", api.url)[0]


def test_a_value_deep_in_a_large_body_is_masked_too(box, api):
    body = NOISE + VALUE.encode() + b"end"
    api.routes["/text"] = body
    api.routes["/text.gz"] = Response(gzip.compress(body, 1), headers=GZIP)
    api.routes["/file"] = Response(body, headers=FILE)
    api.routes["/file.gz"] = Response(gzip.compress(body, 1), headers=FILE | GZIP)
    for path, stand_in in [
        ("text", box.placeholder),
        ("text.gz", box.placeholder),
        ("file", box.placeholder[: len(VALUE)]),
    ]:
        got = fetch(box, "--compressed", f"{api.url}/{path}")[1]
        assert got[len(NOISE) :] == f"{stand_in}end".encode(), path
    cut = curl(box, "--compressed", f"{api.url}/file.gz", status=18).stdout_bytes
    assert NOISE.startswith(cut)
    assert "holds a secret" in (box.folder / "keeper.log").read_text()


def test_ranges_work_but_do_not_give_it_away_in_parts(box, api):
    stored = NOISE[:5000] + VALUE.encode() + NOISE[:5000]

    def serve(request):
        asked = re.fullmatch(r"bytes=(\d+)-(\d*)", request.headers.get("Range", ""))
        if not asked:
            return Response(stored, headers=FILE)
        first, last = int(asked[1]), min(int(asked[2] or len(stored)), len(stored) - 1)
        extent = {"Content-Range": f"bytes {first}-{last}/{len(stored)}"}
        return Response(stored[first : last + 1], 206, FILE | extent)

    api.routes["/"] = serve
    head, body = fetch(box, "-r", "2000-2999", api.url)
    assert "Content-Range: bytes 2000-2999/10019" in head and body == stored[2000:3000]
    parts = [fetch(box, "-r", f"{at}-{at + 3}", api.url)[1] for at in range(5000, 5016, 4)]
    assert b"".join(parts).decode() == box.placeholder[:16]
    assert fetch(box, "-r", "10019-", api.url)[0].startswith("HTTP/1.1 416")
    assert b"s3cret" not in fetch(box, "-r", "5000-5007,5008-5020", api.url)[1]
    assert fetch(box, "-r", "5000-5007", "-X", "POST", api.url)[0].startswith("HTTP/1.1 502")


@pytest.mark.parametrize("kind", ["chunked", "sized", "gzip"])
def test_a_stream_waits_for_nothing_but_the_beginning_of_a_match(box, ca, kind):
    first, second = f"data: one\n\ndata: {VALUE[:9]}".encode(), f"{VALUE[9:]}\n\n".encode()
    packer = zlib.compressobj(wbits=31)
    seen = threading.Event()

    def converse(peer):
        receive(peer, b"\r\n\r\n")
        if kind == "sized":
            start = b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % len(first + second) + first
            rest = second
        elif kind == "gzip":
            packed = packer.compress(first) + packer.flush(zlib.Z_SYNC_FLUSH)
            start = CHUNKED + b"Content-Encoding: gzip\r\n\r\n" + chunk(packed)
            rest = chunk(packer.compress(second) + packer.flush()) + b"0\r\n\r\n"
        else:
            start, rest = CHUNKED + b"\r\n" + chunk(first), chunk(second) + b"0\r\n\r\n"
        peer.sendall(start)
        assert seen.wait(20)
        peer.sendall(rest)

    with serving(converse, ca.tls) as port:
        client = box.popen("curl", "-sN", "--compressed", f"https://api.test:{port}")
        assert read_until(client.stdout, b"\n\ndata: ") == b"data: one\n\ndata: "
        seen.set()
        assert read_until(client.stdout, b"\n\n") == f"{box.placeholder}\n\n".encode()
        assert client.wait(20) == 0


def frame(first, payload):
    size = len(payload)
    length = bytes([size]) if size < 126 else struct.pack("!BQ", 127, size)
    return bytes([first]) + length + payload


def read_frames(data):
    while data:
        width = {126: 2, 127: 8}.get(data[1], 0)
        end = 2 + width + (int.from_bytes(data[2 : 2 + width], "big") if width else data[1])
        yield data[0], data[2 + width : end]
        data = data[end:]


TALK = """import socket, ssl, sys
port, tls, request = sys.argv[1:]
peer = socket.create_connection(("api.test", int(port)), timeout=20)
if tls:
    context = ssl.create_default_context()
    context.options &= ~ssl.OP_IGNORE_UNEXPECTED_EOF
    peer = context.wrap_socket(peer, server_hostname="api.test", suppress_ragged_eofs=False)
peer.sendall(request.encode())
try:
    while data := peer.recv(65536):
        sys.stdout.buffer.write(data)
except OSError as error:
    sys.stderr.write(type(error).__name__)"""


def talk(box, port, request, tls=True):
    """All that came back, and the error that ended it."""
    result = box.exec("python3", "-c", TALK, port, "tls" if tls else "", request)
    return result.stdout_bytes, result.stderr


def test_websocket_frames_are_masked(box, ca):
    value, heard = VALUE.encode(), []
    frames = [
        frame(0x01, b"a " + value[:5]),
        frame(0x89, value),
        frame(0x80, value[5:] + b" b"),
        frame(0x82, NOISE[:65530] + value + NOISE[:70000]),
    ]

    def converse(peer):
        heard.append(receive(peer, b"\r\n\r\n"))
        peer.sendall(SWITCHED + b"".join(frames))

    offer = f"GET / HTTP/1.1\r\n{UPGRADE}Sec-WebSocket-Extensions: permessage-deflate\r\n\r\n"
    with serving(converse, ca.tls) as port:
        got = list(read_frames(talk(box, port, offer)[0].partition(b"\r\n\r\n")[2]))
    mask = box.placeholder.encode()
    assert b"deflate" not in heard[0]
    assert got[:3] == [(0x01, b"a "), (0x89, mask), (0x80, mask + b" b")]
    assert [first for first, _ in got[3:]] == [0x02, 0x00, 0x80]
    assert b"".join(part for _, part in got[3:]) == NOISE[:65530] + mask + NOISE[:70000]

    frames = [frame(0xC1, b"compressed")]
    with serving(converse, ca.tls) as port:
        answer, error = talk(box, port, offer)
    assert b"compressed" not in answer and error


def test_other_protocols_are_masked_or_kept_out(box, api):
    api.routes["/"] = VALUE
    curl(box, "-H", "Connection: Upgrade", "-H", "Upgrade: h2c", api.url)
    assert "Upgrade" not in api.requests[-1].headers

    def answer(text):
        def converse(peer):
            receive(peer, b"\n")
            peer.sendall(text.encode())

        with serving(converse) as port:
            return talk(box, port, "\r\n", tls=False)

    assert answer(f"+{VALUE}\n") == (f"+{box.placeholder[: len(VALUE)]}\n".encode(), "")
    assert answer("HTTP/1.1 200 OK\r\n\r\n") == (b"", "ConnectionResetError")


FRAMINGS = {
    "unsized": b"HTTP/1.1 200 OK\r\n\r\nbody.",
    "short": b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nbody.",
    "unfinished": CHUNKED + b"\r\n" + chunk(b"body."),
}


@pytest.mark.parametrize("ending", ["close_notify", "close", "reset"])
def test_a_reply_ends_as_it_would_directly(box, ca, ending):
    """other.test has no secret, so its TLS is relayed untouched."""

    def outcome(reply, host, tls):
        seen = threading.Event()

        def converse(peer):
            receive(peer, b"\r\n\r\n")
            peer.sendall(reply)
            if ending == "reset":
                assert seen.wait(20)
                peer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            elif ending == "close_notify" and tls:
                peer.setblocking(False)
                with pytest.raises(OSError):  # it would wait for the client's
                    peer.unwrap()

        with serving(converse, tls) as port:
            route = [] if tls or host == "api.test" else ["--noproxy", "*"]
            url = f"{'https' if tls else 'http'}://{host}:{port}"
            client = box.popen("curl", "-sN", *route, url)
            read_until(client.stdout, b"body.")
            seen.set()
            return client.wait(20)

    for name, reply in FRAMINGS.items():
        for tls in (ca.tls, None):
            assert outcome(reply, "api.test", tls) == outcome(reply, "other.test", tls), (name, tls)


def test_a_missing_close_notify_is_not_made_up(box, ca):
    def converse(peer):
        receive(peer, b"\r\n\r\n")
        peer.sendall(FRAMINGS["unsized"])

    with serving(converse, ca.tls) as port:
        answer, error = talk(box, port, "GET / HTTP/1.1\r\n\r\n")
    assert answer.endswith(b"\r\n\r\nbody.") and error in ("SSLEOFError", "SSLError")
