"""A person at the viewer: their own Chromium, and a network between them and the gateway."""

import contextlib
import json
import os
import select
import shutil
import socket
import threading
import time
from urllib.parse import urlsplit

from .browser import Remote


@contextlib.contextmanager
def own_browser():
    """A Remote for a Chromium on the host, to which every name under example.com is loopback."""
    names = (os.getenv("HUTCH_CHROMIUM", ""), "chromium-headless-shell", "google-chrome")
    with Remote("host", next(filter(None, map(shutil.which, names)))) as remote:
        yield remote
        remote("await browser.close()")


class Tab:
    """One page of the person's browser. `run` takes JavaScript that uses Playwright's `page`."""

    def __init__(self, remote, context="{}"):
        self._remote = remote
        self._key = f"tab{id(self)}"
        remote(f"state.{self._key} = await (await browser.newContext({context})).newPage()")

    def run(self, script, **values):
        names = "".join(f"const {name} = {json.dumps(value)};" for name, value in values.items())
        return self._remote(f"const page = state.{self._key}; {names} {script}")

    def close(self):
        self.run("await page.context().close()")


class Viewer(Tab):
    """The viewer's page, which may be in the tab's only iframe."""

    def run(self, script, **values):
        return super().run(f"const view = page.frames().at(-1); {script}", **values)

    def open(self, url):
        self.run("await page.goto(url)", url=url)
        self.await_screen()
        return self

    def await_screen(self):
        self.run("await view.waitForSelector('#screen canvas')")
        self.run("await view.waitForSelector('#notice', {state: 'hidden'})")

    def await_caption(self, text):
        self.run("await view.locator('#control', {hasText: text}).waitFor()", text=text)

    def press_button(self, name):
        self.run("await view.getByRole('button', {name}).click()", name=name)

    def buttons(self):
        return self.run("return view.getByRole('button').allInnerTexts()")

    def take_over(self):
        self.press_button("Take over")
        self.await_caption("You have control")

    def click(self, x, y):
        """Clicks a point of the sandbox's screen, however that is scaled."""
        self.run(
            """const canvas = view.locator('#screen canvas');
            const scale = await canvas.evaluate(c => c.getBoundingClientRect().width / c.width);
            await canvas.click({position: {x: x * scale, y: y * scale}})""",
            x=x,
            y=y,
        )

    def colour(self, x, y):
        return self.run(
            """return view.evaluate(([x, y]) => [...document.querySelector('#screen canvas')
                .getContext('2d').getImageData(x, y, 1, 1).data].slice(0, 3), [x, y])""",
            x=x,
            y=y,
        )


class Wire:
    """A TCP proxy to the gateway. It can be cut, and notes each WebSocket's last answer."""

    def __init__(self, url):
        self._port = urlsplit(url).port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = url.replace(f":{self._port}/", f":{self._listener.getsockname()[1]}/")
        self.cut = False
        self.refused = 0
        self.websockets = {}
        self._closed = False
        self._thread = threading.Thread(target=self._serve)
        self._thread.start()

    def _serve(self):
        peers = {}
        while not self._closed:
            ready = select.select([self._listener, *peers], [], [], 0.05)[0]
            for end in ready:
                if end is self._listener:
                    self._accept(peers)
                elif end in peers:
                    self._pass_on(peers, end)
            while peers and (self.cut or self._closed):
                self._drop(peers, next(iter(peers)))

    def _accept(self, peers):
        client = self._listener.accept()[0]
        if self.cut:
            self.refused += 1
            client.close()
        else:
            server = socket.create_connection(("127.0.0.1", self._port))
            peers |= {client: server, server: client}

    def _pass_on(self, peers, end):
        with contextlib.suppress(ConnectionError):
            if data := end.recv(65536):
                if end in self.websockets or data.startswith(b"HTTP/1.1 101"):
                    self.websockets[end] = time.monotonic()
                peers[end].sendall(data)
                return
        self._drop(peers, end)

    def _drop(self, peers, end):
        for side in end, peers[end]:
            del peers[side]
            self.websockets.pop(side, None)
            side.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._closed = True
        self._thread.join()
        self._listener.close()
