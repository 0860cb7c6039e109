"""Checkouts for the tests of `hutch repo`."""

import json
import subprocess

from .runner import Sandbox

ORIGIN = "https://github.com/Acme/Widgets.git"
SETUP = ["setup", "--agent", "shell", "--no-token"]
COMMIT = "git commit --quiet --allow-empty -m Work"


class Checkout:
    """A folder in which both git and `hutch repo` run, with the runner's environment."""

    def __init__(self, hutch, path):
        self.hutch = hutch
        self.path = path

    def git(self, *args, status=0, **options):
        """Returns what it printed, on stderr too if it fails."""
        command = ["git", "-C", self.path, *args]
        result = subprocess.run(
            command, env=self.hutch.env, capture_output=True, text=True, timeout=60, **options
        )
        assert result.returncode == status, result
        return (result.stdout + (result.stderr if status else "")).strip()

    def commit(self, files, message="Change"):
        for name, text in files.items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_text(text)
        self.git("add", "--all")
        self.git("commit", "--quiet", "-m", message)
        return self.git("rev-parse", "HEAD")

    def repo(self, *args, **options):
        return self.hutch.run("repo", *args, cwd=self.path, **options)

    def json(self, *args, **options):
        return self.hutch.json("repo", *args, cwd=self.path, **options)

    def error(self, *args, **options):
        return self.hutch.error("repo", *args, cwd=self.path, **({"status": None} | options))

    def setup(self, *args, **options):
        """With no token, and the shell unless another agent is named. Returns the status."""
        agent = [] if "--agent" in args else ["--agent", "shell"]
        return self.json("setup", *agent, "--no-token", *args, **options)

    def at(self, path):
        return Checkout(self.hutch, self.path / path)


def make_checkout(hutch, folder, origin=ORIGIN, name="widgets"):
    """One commit on main. The runner gets a HOME of its own in `folder`, with a git identity."""
    home = folder / "home"
    home.mkdir(exist_ok=True)
    (home / ".gitconfig").write_text("[user]\nname = Test User\nemail = test@example.com\n")
    hutch.env["HOME"] = str(home)
    checkout = Checkout(hutch, folder / name)
    checkout.path.mkdir()
    checkout.git("init", "--quiet", "--initial-branch", "main")
    checkout.git("remote", "add", "origin", origin)
    checkout.commit({"README": "hello\n", "src/main.c": "int main;\n"}, "Begin")
    return checkout


class Agent:
    """Sets a checkout up, and runs scripts in the repository inside."""

    def __init__(self, checkout, *options):
        self.status = checkout.setup(*options)
        self.name = self.status["sandbox"]
        self.remote = f"sandbox-{self.name}"
        self.box = Sandbox(checkout.hutch, self.name)

    def sh(self, script, **options):
        command = ["sh", "-ec", f'cd "$1"; {script}', "sh", self.status["path"]]
        return self.box.exec(*command, **options).stdout.strip()


def make_kit(folder, spec, files=None):
    """`spec` has the members beside the kit's name, which is the folder's."""
    head = {"schemaVersion": "2", "kind": "mixin", "name": folder.name}
    for name, text in ({"spec.yaml": json.dumps(head | spec)} | (files or {})).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder
