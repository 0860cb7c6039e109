"""Uses a released Hutch as its users did, in /tmp/released, for test_released_state.py."""

import json
import os
import shutil
import signal
from pathlib import Path

from harness import Hutch, MockServer, Response, Sandbox, processes, wait_until
from harness.browser import Browser, Cdp
from harness.images import BUSYBOX, entry, symlink, tar_of, with_one_id
from harness.repos import Agent, make_checkout, make_kit
from harness.server import Server

TOP = Path("/tmp/released")
DAY_MS = 24 * 3600 * 1000
LEAVE_FILES = """
echo "work of $1" >/workspace/note; echo "home of $1" >~/note
echo '#!/bin/sh' >script; chmod 751 script; ln -s note link
"""


def leave_files(box):
    box.sh(LEAVE_FILES, box.name)
    return box


def on_host(hutch):
    for name in ("shown", "shared"):
        (TOP / name).mkdir()
        (TOP / name / "file").write_text(f"{name}\n")
    hutch.run("secret", "set", "api", "--host=api.test", "--env=SHARED", input="fake-shared")
    own = ["--host=other.test", "--env=OWN", "--sandbox=plain"]
    hutch.run("secret", "set", "own", *own, input="fake-own")
    setup = {
        "install": [{"command": "echo installed >>/workspace/kit.log"}],
        "startup": [{"command": ["sh", "-c", "echo started >>/workspace/kit.log"]}],
    }
    spec = {"setup": setup, "environment": {"variables": {"FROM_KIT": "yes"}}}
    kit = make_kit(TOP / "kit", spec, {"files/home/from-kit": "a kit's file\n"})
    options = [
        *("--mount", f"{TOP}/shown:/mnt/shown", "--mount", f"{TOP}/shared:/mnt/shared:rw"),
        *("--env=COLOUR=red", "--secret=api", "--kit", kit, "--allow=api.test"),
        *(f"--add-host={name}.test:127.0.0.1" for name in ("api", "other", "denied", "unnamed")),
    ]
    box = leave_files(hutch.start("plain", *options))
    hutch.run("net", "allow", "plain", "other.test")
    hutch.run("net", "allow", "plain", "denied.test")
    hutch.run("net", "deny", "plain", "denied.test")
    box.sh('echo "$SHARED" >placeholder; curl -s http://unnamed.test/')
    hutch.run("stop", "plain")
    shutil.rmtree(kit)

    leave_files(hutch.start("source"))
    hutch.run("snapshot", "source", "home")
    hutch.run("rm", "source")


def on_an_image(hutch):
    """The image has no program. A mount brings the machine's BusyBox, which is not archived."""
    (TOP / "tools").mkdir()
    shutil.copy(BUSYBOX, TOP / "tools")
    files = [
        *map(entry, ["bin", "etc", "srv", "srv/remade"]),
        *(entry(f"srv/{name}", "of the image\n") for name in ["kept", "gone", "remade/old"]),
        *(symlink(f"bin/{name}", "/tools/busybox") for name in ["sh", "cat", "find"]),
    ]
    hutch.run("image", "import", "-", "team/tiny:1", input=tar_of(files), preexec_fn=with_one_id)
    box = hutch.start("imaged", "--template=team/tiny:1", f"--mount={TOP}/tools:/tools")
    change = "cd /srv; rm -r gone remade; mkdir remade; echo new >remade/new"
    leave_files(box).exec("sh", "-ec", change, flags=["--user=root"])
    hutch.run("snapshot", "imaged", "changed")
    hutch.run("stop", "imaged")
    (TOP / "tools/busybox").unlink()


def with_a_browser(hutch):
    """The cookie is a session's, as Chromium lets no other last for more than 400 days."""
    routes = {
        "/": Response("ok", headers={"Set-Cookie": "login=fake; HttpOnly"}),
        "/file": Response("saved\n", headers={"Content-Disposition": "attachment; filename=a.txt"}),
    }
    with MockServer(routes) as site:
        options = ["--engine=shell", "--host-port", site.port, "--url", site.url]
        browser = Browser(hutch, "gone", "--profile-id=work", *options)
        with Cdp(browser.cdp_url) as cdp:
            cdp.evaluate("location = '/file'")
        wait_until(lambda: list(hutch.home.glob("artifacts/gone/downloads/a.txt")), "the download")
        hutch.run("browser", "stop", "gone")

        browser = leave_files(Browser(hutch, "browsing", *options))
        with Cdp(browser.cdp_url) as cdp:
            cdp.evaluate("location = '/file'")
        wait_until(lambda: list(hutch.home.glob("artifacts/browsing/downloads/a.txt")), "another")


def with_a_repository(hutch):
    agent = Agent(make_checkout(hutch, TOP))
    agent.sh("echo fixed >README; git commit -qam Unfetched; echo draft >untracked")
    hutch.run("stop", agent.name)


def lose_power(hutch):
    """Every process ends, and none gets to notice another's end."""
    running = hutch.processes()
    for number in (signal.SIGSTOP, signal.SIGKILL):
        for process in running:
            if processes.alive(process.pid):
                os.kill(process.pid, number)
    wait_until(lambda: not hutch.processes(), "the end of all processes")


def main():
    processes.adopt_orphans()
    TOP.mkdir()
    hutch = Hutch(TOP)
    on_host(hutch)
    on_an_image(hutch)
    with_a_repository(hutch)
    with_a_browser(hutch)
    leave_files(hutch.start("running"))
    server = Server(hutch)
    server.json("POST", "/v1/sandboxes", {"name": "leased", "lease_ms": DAY_MS})
    leave_files(Sandbox(hutch, "leased"))
    lose_power(hutch)

    # Not Hutch's, and large: Chromium's caches, and git's samples.
    for pattern in ["**/*Cache", "**/.git/hooks", "reports"]:
        for path in list(TOP.glob(pattern)):
            shutil.rmtree(path, ignore_errors=True)
    # A tar cannot hold them.
    sockets = [str(path.relative_to(TOP)) for path in TOP.rglob("*") if path.is_socket()]
    (TOP / "sockets.json").write_text(json.dumps(sockets))


if __name__ == "__main__":
    main()
