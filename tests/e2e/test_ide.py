"""`hutch ide`, with real code-server in a real browser. Both are heavy, so the tests share them."""

import json
import os
import select
import signal
import socket
import subprocess
from urllib.parse import urlsplit

import pytest

from harness import MockServer, Sandbox, processes, wait_until
from harness.forwarder import Forwarder, self_signed
from harness.person import own_browser
from harness.tools import code_server

FOLDER = "/workspace/my project"


class Ide(Sandbox):
    def __init__(self, hutch, name, *args, **options):
        super().__init__(hutch, name)
        self.started = hutch.json("ide", "start", "--session-id", name, *args, **options)
        self.url = self.started["services"]["ide"]["url"]

    def curl(self, path):
        url = self.url.replace("/?", f"{path}?")
        return subprocess.check_output(["curl", "-sS", url], text=True, timeout=30)


@pytest.fixture(scope="module")
def embedder():
    with MockServer({"/": "<title>host</title>"}) as server:
        yield server


@pytest.fixture(scope="module")
def tripwire():
    """Stands in for the sandbox's proxy, and becomes readable if anything connects."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield listener


@pytest.fixture(scope="module")
def ide(module_hutch, embedder, tripwire):
    port = tripwire.getsockname()[1]
    options = ["--embed-origin", embedder.url, "--host-port", port]
    for name in ("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"):
        options += ["-e", f"{name}=http://127.0.0.1:{port}"]
    sandbox = module_hutch.start("work", *options)
    assert sandbox.sh("echo $https_proxy") == f"http://127.0.0.1:{port}\n"
    sandbox.sh('mkdir "$1" && cd "$1" && echo draft >note.txt && echo "# Big" >page.md', FOLDER)
    return Ide(module_hutch, "work", "--folder", FOLDER, env={"HUTCH_CODE_SERVER": code_server()})


@pytest.fixture(scope="module")
def shared_browser(module_hutch):
    with own_browser() as remote:
        yield remote


@pytest.fixture
def browser(shared_browser):
    shared_browser("""
        state.context = await browser.newContext({ignoreHTTPSErrors: true});
        state.context.setDefaultTimeout(50000);
        state.hosts = new Set();
        state.context.on("request", (request) => state.hosts.add(new URL(request.url()).host));
        // The explorer lists a file only once the workbench's WebSocket works.
        state.file = (frame, name) => frame.locator(".explorer-item", {hasText: name});
        state.open = async (url, name) => {
            const page = await state.context.newPage();
            await page.goto(url);
            await state.file(page, name).waitFor();
            return page;
        };""")
    yield shared_browser
    shared_browser("await state.context.close()")


def test_a_file_is_edited_through_a_forwarded_port(ide, browser, tripwire):
    port = urlsplit(ide.url).port
    with Forwarder(port) as forwarded:
        url = ide.url.replace(f":{port}/", f":{forwarded.port}/")
        browser(f'state.page = await state.open("{url}", "note.txt")')
        shown = browser("""
            const page = state.page;
            await state.file(page, "note.txt").click();
            await page.locator(".view-line", {hasText: "draft"}).click();
            await page.keyboard.press("Control+End");
            await page.keyboard.insertText("géré 日本");
            await page.keyboard.press("Control+s");
            return {
                url: page.url(),
                tabs: await page.locator(".tabs-container .tab .label-name").allInnerTexts(),
                dialogs: await page.locator(".monaco-dialog-box").count(),
            };""")
        note = f"{FOLDER}/note.txt"
        wait_until(lambda: ide.exec("cat", note).stdout == "draft\ngéré 日本", "the saved file")
        browser("""
            await state.page.keyboard.press("Control+Backquote");
            await state.page.locator(".terminal-wrapper.active .xterm").click();
            await state.page.keyboard.type("id -un >/tmp/who\\n");""")
        wait_until(lambda: ide.sh("cat /tmp/who", status=None) == "agent\n", "the terminal")
    assert "token" not in shown["url"]
    assert (shown["tabs"], shown["dialogs"]) == (["note.txt"], 0)
    assert set(browser("return [...state.hosts]")) - {""} == {urlsplit(url).netloc}
    assert not select.select([tripwire], [], [], 0)[0]

    search = (
        "cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline; find ~ /tmp/.hutch -type f -exec cat {} +"
    )
    findable = ide.sh(search, status=None) + ide.hutch.run("logs", ide.name).stdout
    assert "code-server" in findable and ide.url[-32:] not in findable


def test_it_works_in_an_allowed_frame_and_in_no_other(ide, browser, embedder, http_server):
    stranger = http_server({"/": "<title>stranger</title>"})
    workbenches = browser(f"""
        const page = await state.context.newPage();
        const embed = async (url) => {{
            await page.goto(url);
            await page.evaluate((src) => new Promise((onload) => document.body.append(
                Object.assign(document.createElement("iframe"),
                              {{src, onload, width: 1100, height: 650}}))), "{ide.url}");
            return page.mainFrame().childFrames()[0];
        }};
        const count = (frame) => frame.locator("#vscode-workbench-web-configuration").count();
        const allowed = await embed("{embedder.url}");
        await state.file(allowed, "note.txt").waitFor();
        // A preview is a frame within a frame of the IDE's own, served by a service worker.
        await state.file(allowed, "page.md").click();
        await allowed.locator(".editor-actions .codicon-open-preview").click();
        await allowed.frameLocator("iframe.webview").frameLocator("#active-frame")
            .locator("h1", {{hasText: "Big"}}).waitFor();
        return [await count(allowed), await count(await embed("{stranger.url}"))];""")
    assert workbenches == [1, 0]


def test_a_second_ide_behind_tls_shares_the_browser(module_hutch, ide, browser, tmp_path):
    with Forwarder(tls=self_signed(tmp_path)) as proxy:
        public = f"box.example.com:{proxy.port}"
        on_path = {"PATH": f"{os.environ['PATH']}:{os.path.dirname(code_server())}"}
        far = Ide(module_hutch, "far", "--public-url", f"https://{public}", env=on_path)
        proxy.target = far.started["gateway_port"]
        assert far.url.startswith("https://ide-") and f".{public}/?" in far.url
        far.sh("touch remote.txt")
        browser(f'state.near = await state.open("{ide.url}", "note.txt")')
        browser(f'state.far = await state.open("{far.url}", "remote.txt")')
        statuses = browser("""return Promise.all([state.near, state.far].map(
            (page) => page.evaluate(() => fetch("/healthz").then((answer) => answer.status))))""")
        assert statuses == [200, 200]

    assert {each["name"] for each in module_hutch.json("ide", "list")} == {"far", "work"}
    assert module_hutch.json("ide", "stop", "far")["services"]["ide"] == {"status": "stopped"}
    assert far.sh("ls") == "remote.txt\n"
    wait_until(lambda: "code-server" not in far.sh("cat /proc/[0-9]*/cmdline", status=None))
    module_hutch.run("rm", "far")


def test_open_hands_the_link_to_the_browser(ide, tmp_path):
    answer = tmp_path / "answer"
    ide.hutch.run("ide", "open", ide.name, env={"BROWSER": f"curl -sL -b none -o {answer}"})
    wait_until(lambda: answer.exists() and "workbench" in answer.read_text(), "the IDE's page")


def test_its_own_port_proxy_is_off_and_its_folder_read_only(ide):
    assert "Forbidden" in ide.curl("/proxy/3129/json/version")
    assert "Read-only" in ide.exec("touch", "/tmp/code-server/bin/x", status=1).stderr


def test_it_outlives_the_keeper_and_returns_after_a_stop(module_hutch, ide):
    keeper = ide.status()["keeper_pid"]
    os.kill(keeper, signal.SIGKILL)
    wait_until(lambda: not processes.alive(keeper), "the keeper's end")
    assert Ide(module_hutch, "work").url == ide.url
    assert "status" in json.loads(ide.curl("/healthz"))
    conflict = module_hutch.error("ide", "start", "--session-id", "work", "--folder", "/tmp")
    assert conflict["code"] == "already_exists"

    module_hutch.run("ide", "stop", "work")
    assert "hutch ide start --session-id work" in ide.curl("/")
    Ide(module_hutch, "work", "--folder", FOLDER, env={"HUTCH_CODE_SERVER": code_server()})
    assert "status" in json.loads(ide.curl("/healthz"))


@pytest.mark.parametrize(
    ("program", "options", "message", "hint"),
    [
        ("no-such-server", [], "no-such-server", "HUTCH_CODE_SERVER"),
        ("/tmp/nowhere/code-server", [], "/tmp/nowhere/code-server", "HUTCH_CODE_SERVER"),
        ("/bin/false", [], "exited with status 1", "HUTCH_CODE_SERVER"),
        (None, ["--folder", "missing"], "missing", "--folder"),
        (None, ["--folder", "/etc/passwd"], "/etc/passwd", "--folder"),
        (None, ["--mount", "/tmp/code-server:/opt/x:rw"], "sandbox can write", "read-only"),
    ],
)
def test_a_failed_start_names_the_way_out(module_hutch, program, options, message, hint):
    start = ("ide", "start", "--session-id", "bad", *options)
    env = {"HUTCH_CODE_SERVER": program or code_server()}
    error = module_hutch.error(*start, env=env, status=None)
    assert message in error["message"] and hint in error["hint"]
    assert "bad" not in [each["name"] for each in module_hutch.json("ls")]


def test_a_link_that_the_sandbox_can_change_is_not_followed(module_hutch, tmp_path):
    project, private = tmp_path / "project", tmp_path / "private"
    project.mkdir()
    private.mkdir()
    (private / "script").write_text("#!/bin/sh\nexit 1\n")
    (private / "script").chmod(0o755)
    (project / "tool").symlink_to(private / "script")
    (tmp_path / "code-server").symlink_to("project/tool")
    start = ("ide", "start", "--session-id", "bad", "--mount", f"{project}:/workspace:rw")
    error = module_hutch.error(
        *start, env={"HUTCH_CODE_SERVER": str(tmp_path / "code-server")}, status=None
    )
    assert "sandbox can write" in error["message"]


@pytest.mark.root
def test_root_can_start_it(hutch):
    ide = Ide(hutch, "work", env={"HUTCH_CODE_SERVER": code_server()})
    assert "status" in json.loads(ide.curl("/healthz"))
