"""The browser of a person on the host."""

import contextlib
import os
import shutil

from .browser import Remote


@contextlib.contextmanager
def own_browser():
    """A Remote for a Chromium on the host, to which every name under example.com is loopback."""
    names = (os.getenv("HUTCH_CHROMIUM", ""), "chromium-headless-shell", "google-chrome")
    with Remote("host", next(filter(None, map(shutil.which, names)))) as remote:
        yield remote
        remote("await browser.close()")
