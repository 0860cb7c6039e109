"""A little of all that Hutch stores, and each command that changes it.

`facts()` reads it back. An Operation says how the facts are to differ afterwards, so that a
disturbed one can be held to "all as it was, or all as it should become".
"""

import hashlib
import json
from dataclasses import dataclass, field
from pathlib import Path

from harness import wait_until
from harness.images import BUSYBOX, entry, symlink, tar_of

from . import stored
from .trial import expect

DATA = "/workspace/data"
READ = ["sh", "-c", "cd /workspace; for f in $(ls -A); do sha256sum $f; done"]
RULE = "site.test:443"
SECRET = ["--host", "site.test", "--env", "TOKEN"]


@dataclass
class Operation:
    args: list
    sandbox: str | None = None  # The one whose processes take part, as a glob.
    changes: dict = field(default_factory=dict)  # To the facts. None takes one away.
    state: str | None = None  # The sandbox's, afterwards.
    input: Path | None = None
    control: str | None = None  # Who has it afterwards.
    from_stopped: bool = False

    def applied_to(self, facts):
        return {key: value for key, value in (facts | self.changes).items() if value is not None}


def listing(data):
    """What READ prints where DATA is the only file."""
    return f"{hashlib.sha256(data).hexdigest()}  data\n"


def tiny_image(data):
    programs = (symlink(f"bin/{name}", "busybox") for name in ("sh", "ls", "sha256sum"))
    shell = entry("bin/busybox", BUSYBOX.read_bytes(), mode=0o755)
    return tar_of([entry("bin"), shell, *programs, entry("workspace"), entry(DATA[1:], data)])


class World:
    """The sandbox "box" is always there. "extra" and the image "tiny" come and go."""

    def __init__(self, trial):
        self.hutch, self.limits = trial.hutch, trial.limits
        self.random = trial.fork_random()
        self.file = self.hutch.home.parent / "input"

    def __enter__(self):
        self.hutch.run("secret", "set", "shared", *SECRET, input="first")
        self.hutch.start("box", "--secret", "shared", *self.limits)
        self.perform(self.cp())
        return self

    def __exit__(self, *_):
        self.drop_extra()
        self.hutch.run("rm", "box", "--force")
        self.hutch.run("secret", "rm", "shared")
        self.hutch.run("image", "rm", "tiny", status=None)
        self.file.unlink()

    def popen(self, operation):
        with open(operation.input or "/dev/null") as source:
            return self.hutch.popen("--json", *operation.args, stdin=source)

    def perform(self, operation, status=0):
        with open(operation.input or "/dev/null") as source:
            return self.hutch.run("--json", *operation.args, stdin=source, status=status)

    def states(self):
        return {each["name"]: each["state"] for each in self.hutch.json("ls")}

    def read(self, sandbox):
        return self.hutch.run("exec", sandbox, "--", *READ).stdout

    def facts(self):
        """Starts every sandbox, as its user would after a mishap, and reads everything."""
        facts = {}
        wait_until(lambda: self.states().keys() <= {"box", "extra"}, "a throwaway sandbox to go")
        for name in self.states():
            expect(self.hutch.json("start", name)["state"], "running")
            facts[name] = self.read(name)
        facts["rules"] = self.hutch.json("net", "ls", "box").get("allow")
        for secret in self.hutch.json("secret", "ls"):
            folder = f"secrets/sandboxes/{secret['sandbox']}" if secret["sandbox"] else "secrets"
            text = (self.hutch.home / folder / f"{secret['id']}.json").read_text()
            facts[f"secret {secret['id']}"] = json.loads(text)["value"]
        for image in self.hutch.json("image", "ls"):
            run = ["run", "--template", image["name"], "--", *READ]
            facts[f"image {image['name']}"] = self.hutch.run(*run).stdout
        stored.check(self.hutch.home)
        return facts

    def prepare(self, kind):
        """One of OPERATIONS, ready to be run, and the facts before it."""
        operation = kind(self)
        facts = self.facts()
        if operation.from_stopped:
            self.hutch.run("stop", operation.sandbox)
        return operation, facts

    def complete(self, operation, before, acknowledged):
        """Checks what a disturbed operation left. If that is nothing, it must work now."""
        after, found = operation.applied_to(before), self.facts()
        expect(found, after, after if acknowledged else before)
        if found != after or not (acknowledged or operation.changes):
            self.perform(operation)
            expect(self.facts(), after)

    def drop_extra(self):
        self.hutch.run("rm", "extra", "--force")

    def renew(self):
        """Starts again from nothing, so that one fault is not reported in every later step."""
        for draft in self.hutch.home.glob("**/*.tmp"):
            draft.unlink()
        self.__exit__()
        self.__enter__()

    def _data(self):
        return self.random.randbytes(self.random.randrange(1, 1 << 20))

    def _input(self, content):
        self.file.write_bytes(content)
        return self.file

    def _set_secret(self, name, *options):
        value = self.random.randbytes(16).hex()
        args = ["secret", "set", name, *options]
        return Operation(args, "box", {f"secret {name}": value}, input=self._input(value.encode()))

    # Each of the rest prepares for a command, and returns it.

    def run(self):
        return Operation(["run", *self.limits, "--", "true"], "run-*")

    def start(self):
        self.drop_extra()
        return Operation(["start", "extra", *self.limits], "extra", {"extra": ""}, "running")

    def start_on_image(self):
        self.drop_extra()
        self.perform(imported := self.image_import())
        args = ["start", "extra", "--template", "tiny", *self.limits]
        return Operation(args, "extra", {"extra": imported.changes["image tiny"]}, "running")

    def restart(self):
        return Operation(["start", "box"], "box", state="running", from_stopped=True)

    def stop(self):
        return Operation(["stop", "box"], "box", state="stopped")

    def rm(self):
        self.perform(self.fork())
        return Operation(["rm", "extra"], "extra", {"extra": None})

    def cp(self):
        data = self._data()
        return Operation(["cp", self._input(data), f"box:{DATA}"], "box", {"box": listing(data)})

    def net(self):
        if self.hutch.json("net", "ls", "box")["allow"]:
            return Operation(["net", "rm", "box", RULE], "box", {"rules": []})
        return Operation(["net", "allow", "box", RULE], "box", {"rules": [RULE]})

    def secret_rotate(self):
        return self._set_secret("shared")

    def secret_set(self):
        self.hutch.run("secret", "rm", "own", "--sandbox", "box", status=None)
        return self._set_secret("own", "--sandbox", "box", "--host", "own.test", "--env", "OWN")

    def secret_rm(self):
        self.perform(self.secret_set())
        return Operation(["secret", "rm", "own", "--sandbox", "box"], "box", {"secret own": None})

    def control(self):
        who = "agent" if self.hutch.json("control", "box")["control"] == "human" else "human"
        return Operation(["control", "box", who], "box", control=who)

    def snapshot(self):
        self.drop_extra()
        self.perform(self.cp())
        return Operation(
            ["snapshot", "box", "tiny", "--force"], "box", {"image tiny": self.read("box")}
        )

    def fork(self):
        self.drop_extra()
        return Operation(["fork", "box", "extra"], "box", {"extra": self.read("box")}, "running")

    def image_import(self):
        self.drop_extra()
        data = self._data()
        args = ["image", "import", self._input(tiny_image(data)), "tiny", "--force"]
        return Operation(args, changes={"image tiny": listing(data)})

    def image_rm(self):
        self.perform(self.image_import())
        return Operation(["image", "rm", "tiny"], changes={"image tiny": None})


OPERATIONS = [
    World.run,
    World.start,
    World.start_on_image,
    World.restart,
    World.stop,
    World.rm,
    World.cp,
    World.net,
    World.secret_rotate,
    World.secret_set,
    World.secret_rm,
    World.control,
    World.snapshot,
    World.fork,
    World.image_import,
    World.image_rm,
]
