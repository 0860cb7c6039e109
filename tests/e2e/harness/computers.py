"""The kinds of computer that the screen tools must drive alike."""

import contextlib

from .runner import Sandbox

# The command that starts each kind. A desktop then gets a browser too.
KINDS = {
    "shell": ("browser", "start", "--engine", "shell"),
    "full": ("browser", "start", "--engine", "full"),
    "live": ("browser", "start", "--live"),
    "desktop": ("desktop", "start"),
}
# The kinds whose screen is the active tab.
HEADLESS = ["shell", "full"]


class Computer(Sandbox):
    def evaluate(self, expression):
        return self.call("browser_evaluate", expression=expression).get("value")

    def tabs(self):
        return self.call("browser_tabs")["tabs"]

    def cdp_url(self):
        return self.status()["services"]["browser"]["cdp_url"]


@contextlib.contextmanager
def running(hutch, kind, *options):
    hutch.run(*KINDS[kind], "--session-id", kind, *options)
    try:
        if kind == "desktop":
            hutch.run(*KINDS["live"], "--session-id", kind)
        yield Computer(hutch, kind)
    finally:
        hutch.run("rm", kind, "--force")
