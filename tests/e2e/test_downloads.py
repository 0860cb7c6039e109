"""Downloads, on both engines: the list, the copies on the host, CDP clients and --no-downloads."""

import json
import os
from pathlib import Path
from urllib.parse import quote, unquote

import pytest

from harness import MockServer, Response, read_until, wait_until
from harness.browser import Browser, Cdp, Remote

BODY = os.urandom(300_000)

# Sends half of a download, and the rest once something is written to /tmp/go-on.
HALTING_SERVER = """
import http.server, os

class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response_only(200)
        self.send_header("Content-Disposition", "attachment; filename=slow.bin")
        self.end_headers()
        self.wfile.write(bytes(100_000))
        open("/tmp/go-on").read()
        self.wfile.write(bytes(100_000))

os.mkfifo("/tmp/go-on")
server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
print(f"http://127.0.0.1:{server.server_port}/", flush=True)
server.serve_forever()
"""


def attachment(request):
    """/file?NAME is a download with that name."""
    name = quote(unquote(request.path.partition("?")[2]), safe="")
    headers = {
        "Content-Type": "application/octet-stream",
        "Content-Disposition": f"attachment; filename*=UTF-8''{name}",
    }
    return Response(BODY, headers=headers)


@pytest.fixture(scope="module")
def site():
    with MockServer({"/": "<title>home</title>", "/file": attachment}) as server:
        yield server


def listed(browser):
    return browser.call("browser_downloads")["downloads"]


def ended(browser, url, count=1):
    """The last of `count` downloads of this URL, once they are all over."""

    def over():
        found = [each for each in listed(browser) if each["url"] == url]
        return [each for each in found if each["state"] != "in_progress"][count - 1 :]

    return wait_until(over, f"the download of {url}")[-1]


def fetch(browser, url):
    with Cdp(browser.cdp_url) as cdp:
        cdp.evaluate(f"location.href = {json.dumps(url)}")


def kept(browser):
    return Path(browser.started["artifacts_dir"]) / "downloads"


def check_saved(browser, url, name, count=1):
    path = f"/home/agent/Downloads/{name}"
    entry = {"name": name, "path": path, "url": url, "state": "completed", "bytes": len(BODY)}
    assert ended(browser, url, count) == entry
    assert browser.exec("cat", path).stdout_bytes == BODY
    assert (kept(browser) / name).read_bytes() == BODY


@pytest.mark.parametrize("engine", ["shell", "full"], scope="class")
class TestAllowed:
    @pytest.fixture(scope="class")
    def browser(self, engine, module_hutch, site):
        ports = ["--host-port", site.port]
        yield Browser(module_hutch, engine, *ports, "--engine", engine, "--url", site.url)
        module_hutch.run("rm", "--force", engine)

    def test_a_download_is_listed_kept_and_can_be_copied(self, browser, site, tmp_path):
        url = f"{site.url}/file?{quote('résumé 履歴.pdf')}"
        fetch(browser, url)
        check_saved(browser, url, "résumé 履歴.pdf")
        assert (kept(browser) / "résumé 履歴.pdf").stat().st_mode == 0o100600
        browser.hutch.run("cp", browser.path(ended(browser, url)["path"]), tmp_path / "copy")
        assert (tmp_path / "copy").read_bytes() == BODY

    def test_no_file_is_replaced_on_either_side(self, browser, site):
        url = f"{site.url}/file?a.tar.gz"
        fetch(browser, url)
        check_saved(browser, url, "a.tar.gz")
        browser.sh("cd ~/Downloads; rm a.tar.gz; echo mine > 'a (1).tar.gz'")
        fetch(browser, url)
        check_saved(browser, url, "a (2).tar.gz", count=2)
        assert browser.sh("cat ~/Downloads/'a (1).tar.gz'") == "mine\n"

    def test_a_name_cannot_leave_the_folder(self, browser, site):
        url = f"{site.url}/file?..%2F..%2F.profile"
        fetch(browser, url)
        name = ended(browser, url)["name"]
        assert "/" not in name
        assert not name.startswith(".")
        check_saved(browser, url, name)

    def test_with_playwright_and_after_it(self, browser, site):
        with Remote("playwright", browser.cdp_url) as remote:
            contexts = {"old.bin": "browser.contexts()[0]", "new.bin": "await browser.newContext()"}
            for name, context in contexts.items():
                url = f"{site.url}/file?{name}"
                assert remote(f"""
                    const page = await ({context}).newPage();
                    await page.setContent('<a href="{url}">get</a>');
                    const event = page.waitForEvent("download");
                    await page.click("a");
                    const got = await event;
                    const outcome = [got.suggestedFilename(), await got.failure()];
                    await page.close();
                    return outcome;""") == [name, None]
                check_saved(browser, url, name)
            remote("await browser.close()")
        fetch(browser, f"{site.url}/file?after.bin")
        check_saved(browser, f"{site.url}/file?after.bin", "after.bin")

    def test_a_path_named_by_puppeteer_moves_nothing(self, browser, site, tmp_path):
        url = f"{site.url}/file?puppet.bin"
        with Remote("puppeteer", browser.cdp_url) as remote:
            remote(f"""
                const downloadBehavior = {{policy: "allow", downloadPath: "{tmp_path}"}};
                state.context = await browser.createBrowserContext({{downloadBehavior}});
                const page = await state.context.newPage();
                await page.evaluate(() => {{ location.href = "{url}"; }});""")
            check_saved(browser, url, "puppet.bin")
            remote("await state.context.close()")
        assert not list(tmp_path.iterdir())
        browser.exec("test", "-e", tmp_path, status=1)

    def test_a_new_keeper_has_the_list_and_sees_a_download_through(self, browser):
        # Only a connection that stays inside the sandbox outlasts the keeper.
        server = browser.popen("python3", "-c", HALTING_SERVER)
        url = read_until(server.stdout, b"\n").decode().strip()
        fetch(browser, url)
        wait_until(lambda: any(each["url"] == url for each in listed(browser)))
        wait_until(lambda: browser.sh("ls ~/Downloads/.partial || true"))
        *earlier, _ = listed(browser)
        browser.kill_keeper()
        *still, slow = listed(browser)
        assert (still, slow["state"], slow["path"]) == (earlier, "in_progress", None)
        browser.sh("echo > /tmp/go-on")
        assert ended(browser, url)["bytes"] == 200_000
        assert (kept(browser) / "slow.bin").read_bytes() == bytes(200_000)

    def test_a_stop_waits_for_the_copy(self, browser):
        size = 64 << 20
        with Cdp(browser.cdp_url) as cdp:
            cdp.call("Browser.setDownloadBehavior", behavior="default", eventsEnabled=True)
            cdp.evaluate(f"""{{
                const href = URL.createObjectURL(new Blob([new Uint8Array({size})]));
                const link = document.createElement("a");
                Object.assign(link, {{href, download: "big.bin"}});
                setTimeout(() => link.click()); }}""")
            while cdp.receive().get("params", {}).get("state") != "completed":
                pass
        browser.hutch.run("browser", "stop", browser.name)
        assert (kept(browser) / "big.bin").stat().st_size == size
        assert not list(kept(browser).glob(".*"))


@pytest.mark.parametrize("engine", ["shell", "full"])
def test_no_downloads_holds_whatever_a_client_asks(hutch, site, engine):
    options = ["--host-port", site.port, "--url", site.url, "--engine", engine]
    browser = Browser(hutch, "web", *options, "--no-downloads")
    allow = '"params":{"behavior":"allow","downloadPath":"/workspace"}'
    with Cdp(browser.cdp_url) as cdp:

        def ask(members):
            cdp.send_frame(f'{{"id":99,{members}}}'.encode())
            while (message := cdp.receive()).get("id") != 99:
                pass
            return message

        tab = cdp.tabs()[0]["targetId"]
        flat = cdp.call("Target.attachToTarget", targetId=tab, flatten=True)["sessionId"]
        nested = cdp.call("Target.attachToTarget", targetId=tab)["sessionId"]
        plain = f'"method":"Browser.setDownloadBehavior",{allow}'
        in_page = f'"method":"Page.setDownloadBehavior",{allow}'
        escaped = plain.replace("method", r"m\u0065thod").replace("Down", r"\u0044own")
        for members in [plain, escaped, f'"sessionId":"{flat}",{in_page}']:
            assert ask(members)["result"] == {}
        wrap = f'"method":"Target.sendMessageToTarget","params":{{"sessionId":"{nested}",'
        message = '"message":' + json.dumps(f'{{"id":1,{in_page}}}')
        harmless = '"message":' + json.dumps('{"id":1,"method":"Page.enable"}')
        assert "result" in ask(f"{wrap}{harmless}}}")
        for members in [
            f'"method":"Browser.getVersion",{plain}',
            f'/*"*/{plain}',
            f"{wrap}{message}}}",
            f"{wrap}{message},{harmless}}}",
            f'"method":"Target.exposeDevToolsProtocol","params":{{"targetId":"{tab}"}}',
        ]:
            assert "error" in ask(members), members

        fetch(browser, f"{site.url}/file?one.bin")
        assert "--no-downloads" in ended(browser, f"{site.url}/file?one.bin")["detail"]
        context = cdp.call("Target.createBrowserContext")
        cdp.call(
            "Browser.setDownloadBehavior", behavior="allow", downloadPath="/workspace", **context
        )
        cdp.call("Target.createTarget", url=f"{site.url}/file?two.bin", **context)
        assert ended(browser, f"{site.url}/file?two.bin")["state"] == "canceled"
        assert browser.sh("find /workspace /home/agent /tmp -name '*.bin*' -size +290k") == ""
    assert not kept(browser).exists()
