"""`hutch repo token`, with real git and gh against git's own HTTP backend behind TLS."""

import base64
import json
import subprocess
from urllib.parse import parse_qsl, urlsplit

import pytest

from harness import Response, Sandbox, Terminal, wait_until
from harness.authority import Authority

TOKEN = "github_pat_11AAAA_first"
NEWER = "github_pat_11AAAA_second"
HOSTS = ["github.com", "api.github.com", "ghe.test"]
SETUP = ["setup", "--agent", "shell"]


def token_of(request):
    scheme, _, rest = request.headers.get("Authorization", "").partition(" ")
    return base64.b64decode(rest).decode().partition(":")[2] if scheme == "Basic" else rest


class Forge:
    """The private Acme/Widgets, the public Acme/Widgets-lib, and one call of the API."""

    def __init__(self, checkout, folder):
        self.folder = folder
        self.routes = dict.fromkeys(["/repos/Acme/Widgets", "/api/v3/repos/Acme/Widgets"], self.api)
        for name in ("Widgets", "Widgets-lib"):
            checkout.git("clone", "--quiet", "--bare", ".", folder / f"Acme/{name}.git")
            for service in ("info/refs", "git-upload-pack", "git-receive-pack"):
                self.routes[f"/Acme/{name}.git/{service}"] = self.git

    def api(self, request):
        return Response('{"name": "Widgets"}', 200, {"Content-Type": "application/json"})

    def git(self, request):
        path, _, query = request.path.partition("?")
        if "-lib" not in path and token_of(request) not in (TOKEN, NEWER):
            return Response(status=401, headers={"WWW-Authenticate": 'Basic realm="git"'})
        env = {
            "GIT_PROJECT_ROOT": self.folder,
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "octo",
            "REQUEST_METHOD": request.method,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": request.headers.get("Content-Type", ""),
        }
        reply = subprocess.check_output(["git", "http-backend"], input=request.body, env=env)
        head, _, body = reply.partition(b"\r\n\r\n")
        return Response(body, 200, dict(line.split(": ") for line in head.decode().split("\r\n")))


def form_in(text):
    url = urlsplit(next(word for word in text.split() if word.startswith("https://")))
    assert url.path == "/settings/personal-access-tokens/new"
    return url.netloc, dict(parse_qsl(url.query))


@pytest.mark.parametrize(
    ("host", "origin", "mode", "address"),
    [
        ("github.com", "https://github.com/Acme/Widgets.git", "--clone", "127.7.0.1"),
        ("ghe.test", "ssh://me@ghe.test:2222/Acme/Widgets.git", "--direct", "127.7.0.2"),
    ],
    ids=["github", "enterprise"],
)
def test_git_and_gh_work_and_the_token_stays_outside(
    hutch, checkout, http_server, tmp_path, host, origin, mode, address
):
    ca = Authority(tmp_path, HOSTS)
    forge = Forge(checkout, tmp_path / "forge")
    server = http_server(forge.routes, address, 443, tls=ca.tls)
    checkout.git("remote", "set-url", "origin", origin)
    pins = [f"--add-host={name}:{address}" for name in HOSTS]
    result = checkout.repo(*SETUP, mode, *pins, input=TOKEN, env={"SSL_CERT_FILE": ca.file})
    assert form_in(result.stderr)[0] == host
    status = checkout.json("status")
    box = Sandbox(hutch, status["sandbox"])

    script = 'cd "$1" && git commit -q --allow-empty -m Work && git push -q origin HEAD:work'
    box.sh(script, status["path"])
    pushed = checkout.at(forge.folder / "Acme/Widgets.git").git("log", "-1", "--format=%s", "work")
    assert pushed == "Work" and checkout.git("remote", "get-url", "origin") == origin
    script = 'cd "$1" && GH_NO_UPDATE_NOTIFIER=1 gh api "repos/{owner}/{repo}" --jq .name'
    assert box.sh(script, status["path"]) == "Widgets\n"
    assert token_of(server.requests[-1]) == TOKEN

    server.requests.clear()
    box.sh('git clone -q "git@$1:Acme/Widgets-lib.git" ~/lib && test -e ~/lib/README', host)
    curl = 'curl -sS --path-as-is -u "x:${GH_TOKEN:-$GH_ENTERPRISE_TOKEN}" "$@"'
    others = ["Acme/Widgets-lib.git/info/refs", "api/v3/../../Acme/Other/info/refs", "settings"]
    box.sh(curl, *(f"https://{host}/{path}" for path in others))
    assert len(server.requests) > len(others)
    assert {request.headers["Authorization"] for request in server.requests} == {None}

    checkout.repo("token", input=NEWER)
    box.sh(curl, f"https://{host}/acme/widgets/info/lfs/objects/batch")
    assert token_of(server.requests[-1]) == NEWER
    assert "github_pat_" not in box.sh('env; grep -rs github_pat_ ~ "$1"; :', status["path"])
    assert "github_pat_" not in (hutch.home / f"repos/{status['sandbox']}.json").read_text()

    hutch.run("secret", "set", "github", "--sandbox", status["sandbox"], input=TOKEN)
    box.sh(curl, f"https://{host}/Acme/Widgets/info/refs", f"https://{host}/Acme/Other/info/refs")
    assert [token_of(request) for request in server.requests[-2:]] == [TOKEN, ""]


def test_a_bad_token_changes_nothing(hutch, checkout):
    for text, words in [(None, "empty"), ("ghp_s3cret\n", "classic"), ("s3cret", "github_pat_")]:
        error = checkout.error(*SETUP, input=text)
        assert words in error["message"] and "--no-token" in error["hint"]
        assert "s3cret" not in str(error)
    error = checkout.error(*SETUP, input=TOKEN, env={"HUTCH_TOKEN_DAYS": "367"})
    assert "HUTCH_TOKEN_DAYS" in error["message"]
    assert checkout.error("token", input=TOKEN)["hint"] == "hutch repo setup"
    assert hutch.json("ls") == hutch.json("secret", "ls") == []


def test_the_form_the_prompt_and_the_age(hutch, checkout, tmp_path, monkeypatch):
    status = checkout.setup()
    assert status["token_age_seconds"] is None
    opened = tmp_path / "opened"
    hutch.env |= {"BROWSER": f"ln -s %s {opened}", "HUTCH_TOKEN_DAYS": "7"}
    monkeypatch.chdir(checkout.path)
    with Terminal(hutch, "repo", "token") as terminal:
        said = terminal.expect("(hidden): ")
        terminal.type(f"{TOKEN}\r")
        assert TOKEN not in terminal.expect("set the token") and terminal.wait() == 0
    wait_until(opened.is_symlink, "the browser to get the form")
    assert f"{opened.readlink()}".replace("https:/", "https://") in said
    assert "select only Acme/Widgets" in said
    assert "Checks, Dependabot alerts and Secret scanning alerts" in said
    assert "owner Acme, an expiry of 7 days" in said
    assert "read for Metadata, Commit statuses" in said
    assert "write for Contents, Pull requests, Issues, Workflows, Actions, Code scanning" in said
    form = form_in(said)[1]
    assert form.pop("name").startswith("hutch-Widgets-") and "Acme/Widgets" in form.pop(
        "description"
    )
    writes = ["contents", "pull_requests", "issues", "workflows", "actions", "security_events"]
    rest = {"target_name": "Acme", "expires_in": "7", "metadata": "read", "statuses": "read"}
    assert form == rest | dict.fromkeys(writes, "write")

    file = hutch.home / f"secrets/sandboxes/{status['sandbox']}/github.json"
    secret = json.loads(file.read_text())
    file.write_text(json.dumps(secret | {"stored_at": secret["stored_at"] - 3 * 86400 - 600}))
    assert "empty" in checkout.error("token", input="\n")["message"]
    assert "--no-token to keep" in checkout.error(*SETUP, input="\n")["hint"]
    assert "3 days old" in checkout.repo(*SETUP, "--no-token").stdout
    assert json.loads(file.read_text())["value"] == TOKEN
    assert checkout.json(*SETUP, input=NEWER)["token_age_seconds"] < 86400
    checkout.repo("remove")
    assert not file.exists()
