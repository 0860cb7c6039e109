"""Sandboxes made, used and removed, beside a server and a sandbox that must not grow meanwhile."""

import hashlib
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import MockServer
from harness.images import import_tiny
from harness.server import Server

from .. import census, stored, victims
from ..trial import expect

LIFECYCLES = 2000
BATCH = 20
AT_ONCE = 4
GROWTH_MAX_KIB = 512


class Lives:
    """Each kind of life takes a name and its own source of choices."""

    def __init__(self, trial, server, site):
        self.hutch, self.limits, self.server, self.site = trial.hutch, trial.limits, server, site

    def throwaway(self, name, random, *options):
        status = random.randrange(100)
        command = ["sh", "-c", f"sleep 600 >&- 2>&- & cat; exit {status}"]
        result = self.hutch.run(
            "run", *self.limits, *options, "--", *command, input=name, status=status
        )
        expect(result.stdout, name)

    def throwaway_on_image(self, name, random):
        self.throwaway(name, random, "--template", "tiny")

    def lasting(self, name, random, *options):
        box = self.hutch.start(name, *self.limits, *options)
        data = random.randbytes(random.randrange(1 << 18))
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "in").write_bytes(data)
            self.hutch.run("cp", Path(folder, "in"), box.path("a/b"))
            box.exec("sleep", "600", flags=["--detach"])
            if random.random() < 0.3:
                self.hutch.run("pause", name)
            expect(self.hutch.json("stop", name)["state"], "stopped")
            self.hutch.start(name)
            self.hutch.run("cp", box.path("a/b"), Path(folder, "out"))
            assert Path(folder, "out").read_bytes() == data, "a file changed over a stop"
        stored.check_log(self.hutch.home, name)
        self.hutch.run("rm", name)

    def lasting_on_image(self, name, random):
        self.lasting(name, random, "--template", "tiny")

    def copied(self, name, random):
        self.hutch.start(name, *self.limits).sh("echo $1 >mark", name)
        self.hutch.run("fork", name, f"{name}-fork")
        self.hutch.run("rm", name)
        expect(self.hutch.run("exec", f"{name}-fork", "--", "cat", "mark").stdout, f"{name}\n")
        self.hutch.run("rm", f"{name}-fork")

    def served(self, name, random):
        path, text = f"/v1/sandboxes/{name}", random.randbytes(random.randrange(1, 1 << 16))
        self.server.json("POST", "/v1/sandboxes", {"name": name})
        self.server.json("PUT", f"{path}/files?path=/workspace/f", text)
        answer = self.server.json("POST", f"{path}/tools/shell_exec", {"command": "sha256sum f"})
        assert hashlib.sha256(text).hexdigest() in str(answer), answer
        stored.check_log(self.hutch.home, name)
        self.server.json("DELETE", path)

    def visit_resident(self, name):
        """A command, a connection out, and a file through the server."""
        fetch = ["busybox", "wget", "-qO-", f"http://site.test:{self.site.port}/"]
        expect(self.hutch.run("exec", "resident", "--", *fetch).stdout, "hello")
        self.server.json("PUT", "/v1/sandboxes/resident/files?path=/workspace/f", name.encode())


WEIGHTS = {
    Lives.throwaway: 6,
    Lives.throwaway_on_image: 2,
    Lives.lasting: 5,
    Lives.lasting_on_image: 2,
    Lives.copied: 1,
    Lives.served: 4,
}


def live(trial, lives, kinds, at_once):
    def one(kind, random):
        name = f"s{random.getrandbits(48):x}"
        with trial.step(f"{kind.__name__} {name}"):
            kind(lives, name, random)
            lives.visit_resident(name)

    with ThreadPoolExecutor(at_once) as pool:
        list(pool.map(one, kinds, [trial.fork_random() for _ in kinds]))


def memory(residents):
    return {name: census.status_figure(pid, "RssAnon") for name, pid in residents.items()}


def churn(trial, lives, residents):
    live(trial, lives, list(WEIGHTS), AT_ONCE)  # First uses open modules and grow tables.
    kinds = trial.random.choices(list(WEIGHTS), list(WEIGHTS.values()), k=trial.count(LIFECYCLES))
    done = Counter()
    with trial.census():
        before = memory(residents)
        for start in range(0, len(kinds), BATCH):
            at_once = trial.random.choice([1, AT_ONCE])
            live(trial, lives, batch := kinds[start : start + BATCH], at_once)
            done[at_once] += len(batch)
    served = kinds.count(Lives.served)
    trial.notes.append(f"{len(kinds)} lifecycles, {done[AT_ONCE]} in parallel and {served} served")
    growth = {name: now - before[name] for name, now in memory(residents).items()}
    trial.notes.append("KiB gained: " + ", ".join(f"{name} {kib}" for name, kib in growth.items()))
    if max(growth.values()) > GROWTH_MAX_KIB:
        trial.fault(f"memory grew by over {GROWTH_MAX_KIB} KiB: {growth}")


def run(trial):
    hutch = trial.hutch
    import_tiny(hutch)
    with MockServer({"/": "hello"}) as site, Server(hutch, "--trust", *trial.limits) as server:
        network = ["--add-host", "site.test:127.0.0.1", "--allow", f"site.test:{site.port}"]
        keeper = hutch.start("resident", *network, *trial.limits).status()["keeper_pid"]
        (guest,) = victims.find(hutch.home, "resident", "guest")
        residents = {"server": server.process.pid, "keeper": keeper, "guest": guest}
        churn(trial, Lives(trial, server, site), residents)
        stored.check(hutch.home)
        hutch.run("rm", "resident")
    hutch.run("image", "rm", "tiny")
