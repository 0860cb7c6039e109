"""`hutch secret`, and the CAs that programs inside trust, against TLS mocks on loopback."""

import base64
import contextlib
import hashlib
import json
import os
import signal
import socket
import subprocess
import threading
from pathlib import Path

import pytest

from harness import Response, Terminal, computers, processes, read_until, wait_until
from harness.authority import Authority

VALUE = "s3cret-4f1c9a7e0b"
PINS = [f"--add-host={name}.test:127.0.0.1" for name in ("api", "other", "unnamed")]
CLIENT = (Path(__file__).parent / "clients/tls_client.py").read_text()
BEARER = 'curl -sS -H "Authorization: Bearer $TOKEN" "$@"'
FETCHERS = {
    "curl": BEARER,
    "python": """python3 -c 'import os, sys, urllib.request as u
headers = {"Authorization": "Bearer " + os.environ.get("TOKEN", "")}
print(u.urlopen(u.Request(sys.argv[1], headers=headers)).read().decode(), end="")' "$1" """,
    "node": """node -e 'fetch(process.argv[1],
{headers: {authorization: "Bearer " + process.env.TOKEN}})
.then(reply => reply.text()).then(text => process.stdout.write(text))' "$1" """,
}


@pytest.fixture(scope="module")
def ca(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("ca"))


@pytest.fixture
def api(http_server, ca):
    server = http_server({"/": "hello."}, tls=ca.tls)
    server.url = f"https://api.test:{server.port}"
    server.other_url = f"https://other.test:{server.port}"
    return server


def set_secret(hutch, *options, value=VALUE):
    hutch.run("secret", "set", "api", "--host=api.test", "--env=TOKEN", *options, input=value)


@pytest.fixture
def box(hutch, ca):
    set_secret(hutch)
    return hutch.start("box", "--secret=api", *PINS, env={"SSL_CERT_FILE": ca.file})


def last(server, header="Authorization"):
    return server.requests[-1].headers[header]


class Connection:
    """One TLS connection, made inside."""

    def __init__(self, sandbox, port, host="api.test"):
        self.process = sandbox.popen("python3", "-c", CLIENT, host, port, stdin=subprocess.PIPE)
        self.protocol = self._answer()

    def _answer(self):
        return json.loads(read_until(self.process.stdout, b"\n"))

    def send(self, text, until="\0"):
        self.process.stdin.write(json.dumps([text, until]).encode() + b"\n")
        return self._answer()

    def request(self, line="GET /", host="api.test", more="", until="hello."):
        head = f"{line} HTTP/1.1\r\nHost: {host}\r\nAuthorization: Bearer $TOKEN\r\n{more}\r\n"
        return self.send(head, until)


@contextlib.contextmanager
def serving(converse, tls=None):
    """Gives the port of a server that has one conversation."""

    def serve():
        peer = listener.accept()[0]
        peer.settimeout(20)
        with tls.wrap_socket(peer, server_side=True) if tls else peer as connection:
            converse(connection)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(20)
        thread = threading.Thread(target=serve)
        thread.start()
        yield listener.getsockname()[1]
        thread.join()


def receive(connection, until):
    data = b""
    while until not in data:
        more = connection.recv(4096)
        assert more, data
        data += more
    return data


def stored(hutch, name="api"):
    return json.loads((hutch.home / f"secrets/{name}.json").read_text())


def test_values_are_stored_privately_and_never_printed(hutch):
    said = hutch.run("secret", "set", "github", input=f"\ufeff {VALUE} \r\n\r\n").stdout
    assert stored(hutch, "github")["value"] == VALUE
    assert stored(hutch, "github")["version"] == 1
    assert (hutch.home / "secrets/github.json").stat().st_mode & 0o777 == 0o600
    set_secret(hutch, "--sandbox=later", "--host=API.test.:8443", "--header=X-Key")
    shared, own = hutch.json("secret", "ls")
    assert shared["env"] == ["GH_TOKEN", "GITHUB_TOKEN"]
    assert own == {
        "id": "api",
        "sandbox": "later",
        "hosts": ["api.test", "api.test:8443"],
        "env": ["TOKEN"],
        "header": "X-Key",
    }
    said += hutch.run("secret", "ls").stdout
    (hutch.home / "secrets/github.json").write_text(f'{{"value": "{VALUE}\n')
    said += hutch.run("secret", "ls").stdout
    said += hutch.run("start", "--secret=github", status=1).stderr
    assert "damaged" in said and VALUE not in said
    hutch.run("secret", "rm", "github")
    assert hutch.error("secret", "rm", "api")["code"] == "not_found"
    hutch.run("secret", "rm", "api", "--sandbox=later")
    assert hutch.json("secret", "ls") == []


def test_bad_input_changes_nothing(hutch):
    set_secret(hutch)
    before = stored(hutch)
    values = {"": "empty", "a\nb": "control", "a\0": "control", "a" * 99999: "longer"}
    for value, cause in values.items():
        assert cause in hutch.run("secret", "set", "api", input=value, status=None).stderr
    for option in ["--host=https://a.test", "--host=*.a.test", "--env=A=b", "--header=Host"]:
        result = hutch.run("secret", "set", "api", option, input="new", status=None)
        assert result.returncode != 0 and option.partition("=")[0] in result.stderr
    assert stored(hutch) == before
    assert "--host and --env" in hutch.run("secret", "set", "new", input="x", status=None).stderr
    assert hutch.error("start", "box", "--secret=unknown")["code"] == "not_found"
    assert not (hutch.home / "sandboxes").exists()


def test_the_prompt_hides_the_value_and_restores_the_terminal(hutch):
    with Terminal(hutch, "secret", "set", "openai") as terminal:
        terminal.expect("(hidden): ")
        terminal.type(f"{VALUE}x\x7f\r")
        assert VALUE not in terminal.expect("set secret")
        assert terminal.wait() == 0 and terminal.modes() == terminal.first_modes
    with Terminal(hutch, "secret", "set", "openai") as terminal:
        terminal.expect("(hidden): ")
        terminal.type("half\x03")
        assert terminal.wait() == -signal.SIGINT and terminal.modes() == terminal.first_modes
    assert stored(hutch, "openai")["value"] == VALUE


def test_who_gets_a_secret_and_its_placeholder(hutch, box):
    placeholder = box.sh("echo $TOKEN")
    hutch.run("stop", "box")
    assert hutch.start("box").sh("echo $TOKEN") == placeholder
    assert hutch.run("run", "--secret=api", "--", "printenv", "TOKEN").stdout != placeholder

    plain = hutch.start("plain", preexec_fn=processes.be_inspectable)
    assert plain.sh("echo $TOKEN$SSL_CERT_FILE") == "\n"
    assert "libssl" not in Path(f"/proc/{plain.status()['keeper_pid']}/maps").read_text()
    set_secret(hutch, "--sandbox=plain")
    assert plain.sh("echo $TOKEN").startswith("hutch-api-")
    hutch.run("rm", "plain")
    assert hutch.start("plain").sh("echo $TOKEN") == "\n"
    set_secret(hutch, "--sandbox=later")
    assert hutch.start("later").sh("echo $TOKEN").startswith("hutch-api-")


def test_a_failed_first_start_keeps_the_secrets_set_for_it(hutch):
    set_secret(hutch, "--sandbox=box")
    damaged = hutch.home / "secrets/sandboxes/box/other.json"
    damaged.write_text("{")
    assert "damaged" in hutch.run("start", "box", status=1).stderr
    assert not (hutch.home / "sandboxes/box").exists()
    damaged.unlink()
    assert hutch.start("box").sh("echo $TOKEN").startswith("hutch-api-")


def test_real_clients_send_the_value_and_never_see_it(hutch, box, api):
    for name, script in FETCHERS.items():
        assert box.sh(script, api.url) == "hello.", name
        assert api.requests.pop().headers["Authorization"] == f"Bearer {VALUE}", name

    def refs(request):
        if "Authorization" not in request.headers:
            return Response(status=401, headers={"WWW-Authenticate": 'Basic realm="git"'})
        return f"{'1' * 40}\trefs/heads/main\n"

    api.routes["/repo/info/refs"] = refs
    script = 'git ls-remote "https://x-access-token:$TOKEN@api.test:$1/repo"'
    assert "refs/heads/main" in box.sh(script, api.port)
    assert base64.b64decode(last(api).split()[1]).decode() == f"x-access-token:{VALUE}"

    script = """openssl s_client -proxy 127.0.0.1:3128 -connect "api.test:$1" </dev/null |
        openssl verify -x509_strict -purpose sslserver -verify_hostname api.test"""
    assert box.sh(script, api.port) == "stdin: OK\n"

    everything = box.exec(
        "sh",
        "-c",
        """env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline
        find /etc /home /run /tmp /var/tmp /workspace /dev/shm -type f -exec cat {} +; true""",
    ).stdout
    assert "hutch-api-" in everything and "BEGIN CERTIFICATE" in everything
    assert VALUE not in everything and "BEGIN PRIVATE KEY" not in everything
    for command in (["logs"], ["net", "log"], ["status"]):
        assert VALUE not in hutch.run("--json", *command, "box").stdout
    files = [path for path in hutch.home.rglob("*") if path.is_file()]
    assert [path.name for path in files if VALUE.encode() in path.read_bytes()] == ["api.json"]


def test_git_logs_in_to_github_by_itself(hutch):
    hutch.run("secret", "set", "github", input=VALUE)
    script = 'echo url=https://github.com/a/b | git credential fill; echo "password=$GH_TOKEN"'
    lines = hutch.run("run", "--secret=github", "--", "sh", "-c", script).stdout.splitlines()
    assert lines[-3:] == ["username=x-access-token", lines[-1], lines[-1]]


def test_the_value_goes_only_in_its_header_to_its_host(hutch, box, api, http_server):
    placeholder = box.sh("printf %s $TOKEN")
    box.sh(BEARER, f"{api.url}/?{placeholder}", "-H", f"X-Key: {placeholder}", "-d", placeholder)
    request = api.requests[-1]
    assert last(api) == f"Bearer {VALUE}"
    assert [request.path[2:], last(api, "X-Key"), request.body.decode()] == [placeholder] * 3

    api.routes["/away"] = Response(status=302, headers={"Location": api.other_url})
    box.sh(BEARER, "--location-trusted", f"{api.url}/away")
    assert last(api, "Host").startswith("other.test") and last(api) == f"Bearer {placeholder}"

    plain = http_server({"/": "plain"})
    for options in ([], ["--proxytunnel"]):
        assert box.sh(BEARER, *options, f"http://api.test:{plain.port}") == "plain"
        assert last(plain) == f"Bearer {placeholder}"

    set_secret(hutch, "--header=X-Key")
    box.sh(BEARER, api.url, "-H", f"x-key: {placeholder}")
    assert (last(api), last(api, "X-Key")) == (f"Bearer {placeholder}", VALUE)


def test_requests_that_could_carry_it_elsewhere_are_refused(box, api):
    for options in (
        ["-H", "Host: other.test"],
        ["--request-target", f"{api.other_url}/"],
        ["-X", "TRACE"],
    ):
        assert box.sh(BEARER, "-i", *options, api.url).count("HTTP/1.1 403") == 1
    both = "Content-Length: 3\r\nTransfer-Encoding: chunked\r\n"
    assert Connection(box, api.port).request("POST /", more=both).startswith("HTTP/1.1 400")
    assert api.requests == []


def test_no_request_follows_a_body_that_a_server_may_ignore(box, api):
    connection = Connection(box, api.port)
    rest = " / HTTP/1.1\r\nHost: api.test\r\nContent-Length: 2\r\n\r\nab"
    assert "Connection: close" not in connection.send(f"POST{rest}", "hello.")
    assert "Connection: close" in connection.send(f"GET{rest}")


def test_a_state_folder_that_sandboxes_would_see_is_refused(hutch):
    result = hutch.run("mcp", input="", env={"HUTCH_HOME": "/usr/local/var/hutch"}, status=None)
    assert result.returncode != 0 and "outside /usr" in result.stderr


def test_the_real_server_is_verified(hutch, box, api, http_server, tmp_path):
    stranger = http_server({"/": "hello."}, tls=Authority(tmp_path).tls)
    set_secret(hutch, "--host=unnamed.test")
    for url in (f"https://api.test:{stranger.port}", f"https://unnamed.test:{api.port}"):
        answer = box.sh(BEARER, "-i", url)
        assert "HTTP/1.1 502" in answer and "certificate cannot be verified" in answer
    assert "hostname mismatch" in answer
    assert stranger.requests == api.requests == []


def test_rotation_and_removal_reach_a_kept_connection(hutch, box, api):
    placeholder = box.sh("printf %s $TOKEN")
    connection = Connection(box, api.port)
    assert connection.protocol == "http/1.1"
    connection.request()
    hutch.run("secret", "set", "api", input="second")
    connection.request()
    hutch.run("secret", "rm", "api")
    connection.request()
    sent = [request.headers["Authorization"].split()[1] for request in api.requests]
    assert sent == [VALUE, "second", placeholder]
    assert box.sh("echo $TOKEN") == "\n"


def test_a_new_secret_cuts_older_tls_to_its_host(hutch, box, api):
    connection = Connection(box, api.port, "other.test")
    assert "200" in connection.request()
    set_secret(hutch, "--host=other.test")
    assert "got a secret" in hutch.run("--json", "net", "log", "box").stdout
    box.sh(BEARER, api.other_url)
    assert last(api) == f"Bearer {VALUE}"


def test_a_respawned_keeper_carries_on(box, api):
    before = box.status()["keeper_pid"]
    os.kill(before, signal.SIGKILL)
    wait_until(lambda: not Path(f"/proc/{before}").exists(), "the keeper's end")
    assert box.sh(BEARER, api.url) == "hello." and last(api) == f"Bearer {VALUE}"


def test_bodies_and_websockets_are_not_buffered(box, ca):
    heard = []

    def converse(peer):
        heard.append(receive(peer, b"first"))
        peer.sendall(b"HTTP/1.1 100 Continue\r\n\r\n")
        receive(peer, b"0\r\n\r\n")
        peer.sendall(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n3\r\none\r\n")
        assert seen.wait(20)
        peer.sendall(b"3\r\ntwo\r\n0\r\n\r\n")
        heard.append(receive(peer, b"\r\n\r\n"))
        peer.sendall(b"HTTP/1.1 101 OK\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
        peer.sendall(receive(peer, b"!").upper())

    seen = threading.Event()
    with serving(converse, ca.tls) as port:
        connection = Connection(box, port)
        upload = "Transfer-Encoding: chunked\r\n\r\n5\r\nfirst"
        assert "100 Continue" in connection.request("POST /", more=upload, until="\r\n\r\n")
        assert "one" in connection.send("0\r\n\r\n", "one")
        seen.set()
        assert "two" in connection.send("", "0\r\n\r\n")
        upgrade = "Connection: Upgrade\r\nUpgrade: websocket\r\n"
        assert " 101 " in connection.request(more=upgrade, until="\r\n\r\n")
        assert connection.send("frame!") == "FRAME!"
    assert [VALUE.encode() in head for head in heard] == [True, True]


def test_the_client_learns_when_the_server_hangs_up(box, ca):
    def converse(peer):
        receive(peer, b"\r\n\r\n")
        peer.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 6\r\n\r\nhello.")

    with serving(converse, ca.tls) as port:
        assert Connection(box, port).request(until="\0").endswith("hello.")


def test_bulk_data_passes_both_ways(box, api):
    api.routes["/echo"] = lambda request: request.body
    script = """head -c 30000000 /dev/urandom >/tmp/data; sha256sum </tmp/data
        curl -sS -T - -H Expect: "$1" </tmp/data | sha256sum"""
    sent, _, returned, _ = box.sh(script, f"{api.url}/echo").split()
    assert sent == returned == hashlib.sha256(api.requests[0].body).hexdigest()


def test_a_server_that_speaks_first_is_relayed_untouched(box):
    def converse(peer):
        peer.sendall(b"SSH-2.0-mock\n")
        peer.sendall(receive(peer, b"\n"))

    script = 'exec 3<>"/dev/tcp/api.test/$0"; head -1 <&3; echo "$TOKEN" >&3; cat <&3'
    with serving(converse) as port:
        assert box.exec("bash", "-c", script, port).stdout.startswith("SSH-2.0-mock\nhutch-api-")


@pytest.mark.parametrize("variable", ["NODE_EXTRA_CA_CERTS", "SSL_CERT_DIR"])
def test_extra_cas_are_trusted_without_their_keys(hutch, ca, api, tmp_path, variable):
    file = tmp_path / "ca.pem"
    file.write_text(f"\ufeff{ca.file.read_text()}{ca.key}", newline="\r\n")
    (tmp_path / "0123abcd.0").symlink_to(file)
    env = {variable: tmp_path if variable == "SSL_CERT_DIR" else file}
    box = hutch.start("box", *PINS, env=env, preexec_fn=processes.be_inspectable)
    for name, script in FETCHERS.items():
        assert box.sh(script, api.url) == "hello.", name
    assert "PRIVATE" not in box.sh('cat "$SSL_CERT_FILE" "$NODE_EXTRA_CA_CERTS"')
    assert "libssl" not in Path(f"/proc/{box.status()['keeper_pid']}/maps").read_text()


def test_a_variable_that_names_the_system_bundle_is_passed_on(hutch):
    env = {"NODE_EXTRA_CA_CERTS": "/etc/ssl/certs/ca-certificates.crt"}
    script = "echo $NODE_EXTRA_CA_CERTS $SSL_CERT_FILE; ls $XDG_RUNTIME_DIR"
    assert hutch.run("run", "--", "sh", "-c", script, env=env).stdout.split() == [*env.values()]


@pytest.mark.parametrize("kind", computers.HEADLESS)
def test_chromium_trusts_both_kinds_of_ca(hutch, ca, api, kind):
    hutch.env["SSL_CERT_FILE"] = str(ca.file)
    with computers.running(hutch, kind, *PINS, "--url", api.other_url) as browser:
        assert browser.evaluate("document.body.innerText") == "hello."
        set_secret(hutch, "--sandbox", kind)
        browser.call("browser_navigate", url=api.url)
        headers = json.dumps({"Authorization": browser.sh('printf "token $TOKEN"')})
        script = f"fetch('/?x', {{headers: {headers}}}).then(reply => reply.text())"
        assert browser.evaluate(script) == "hello."
        sent = [r.headers["Authorization"] for r in api.requests if r.path == "/?x"]
        assert sent == [f"token {VALUE}"]
        misnamed = f"https://unnamed.test:{api.port}"
        assert "ERR_CERT" in browser.refusal("browser_navigate", url=misnamed)["message"]


@pytest.mark.parametrize("kind", computers.HEADLESS)
def test_a_running_chromium_learns_of_the_first_ca(hutch, api, kind):
    with computers.running(hutch, kind, *PINS) as browser:
        assert "ERR_CERT" in browser.refusal("browser_navigate", url=api.other_url)["message"]
        set_secret(hutch, "--sandbox", kind)
        # Only a browser that trusts the proxy gets to hear that the proxy does not trust the mock.
        assert "cannot be verified" in browser.refusal("browser_navigate", url=api.url)["message"]
        assert "hutch-nss" not in (browser.folder / "keeper.log").read_text()


@pytest.mark.parametrize("scope", [[], ["--sandbox=box"]])
def test_rotation_never_gives_a_secret_more_hosts(hutch, scope):
    hutch.run("secret", "set", "github", "--host=api.github.com", *scope, input="first")
    assert hutch.json("secret", "set", "github", *scope, input="new")["hosts"] == ["api.github.com"]
    (file,) = hutch.home.glob("secrets/**/github.json")
    file.write_text("{")
    assert "--host" in hutch.error("secret", "set", "github", *scope, input="third")["hint"]
    assert file.read_text() == "{"
    hutch.run("secret", "set", "github", "--host=api.github.com", *scope, input="third")
