"""SIGKILL at a random moment of each command that writes, for each process with a part in it."""

import itertools
import json
import signal
import subprocess
import time
from collections import Counter

from harness import wait_until

from .. import victims
from ..trial import expect
from ..world import OPERATIONS, World

KILLS = 200
TRIES = 4  # For one command and victim, each sooner than the last.
MISSES_MAX = 50  # In a row, of such pairs.
ANSWER_SECONDS = 60
VICTIMS = [
    ("cli",),
    ("cli",),
    ("keeper",),
    ("monitor",),
    ("monitor", "keeper"),
    ("guest",),
    ("cli", "monitor", "keeper", "guest"),
]
KEEPERLESS = [World.image_import, World.image_rm]


def finish(command):
    """Also waits for the children that have its output."""
    try:
        return command.communicate(timeout=ANSWER_SECONDS)[0]
    except subprocess.TimeoutExpired:
        command.kill()
        raise AssertionError(f"it still ran after {ANSWER_SECONDS} s") from None


def duration(world, kind):
    operation, before = world.prepare(kind)
    command = world.popen(operation)
    began = time.monotonic()
    output = finish(command)
    seconds = time.monotonic() - began
    assert command.returncode == 0, f"undisturbed, it failed: {output}"
    world.complete(operation, before, acknowledged=True)
    return seconds


def strike(world, operation, command, roles):
    """Waits for victims that are yet to be born. Returns whether it hit."""
    others = [role for role in roles if role != "cli"]
    deadline = time.monotonic() + ANSWER_SECONDS
    while command.poll() is None and time.monotonic() < deadline:
        pids = victims.find(world.hutch.home, operation.sandbox, *others) if others else []
        if pids is not None:
            return victims.kill([command.pid] * ("cli" in roles) + pids, command)
        time.sleep(0.0001)
    return False


def check_answer(world, operation, roles):
    """What was acknowledged has happened, as far as the kill has not undone it by right."""
    is_kept = "guest" not in roles and not {"monitor", "keeper"} <= set(roles)
    if operation.state == "stopped" or (operation.state and is_kept):
        what = f"{operation.sandbox} to be {operation.state}"
        wait_until(lambda: world.states().get(operation.sandbox) == operation.state, what)
    if operation.control and "guest" not in roles:
        expect(world.hutch.json("start", operation.sandbox)["control"], operation.control)


def attempt(world, kind, roles, delay):
    """Returns whether the kill hit, and whether the command reported success nonetheless."""
    if not victims.find(world.hutch.home, "box", "monitor"):  # An earlier victim.
        world.hutch.run("stop", "box")
        world.hutch.run("start", "box")
    operation, before = world.prepare(kind)
    command = world.popen(operation)
    time.sleep(delay)
    hit = strike(world, operation, command, roles)
    output = finish(command)
    if acknowledged := command.returncode == 0:
        check_answer(world, operation, roles)
    elif command.returncode != -signal.SIGKILL:
        assert command.returncode > 0, f"it died of signal {-command.returncode}"
        assert output, f"it exited with {command.returncode}, and did not say why"
        answer = json.loads(output)
        assert answer.get("exit_code") or answer["error"]["message"], answer
    world.complete(operation, before, acknowledged)
    return hit and ("cli" not in roles or command.returncode == -signal.SIGKILL), acknowledged


def plan(trial):
    """Every pair of a command and its victims, in a new order each time round."""
    pairs = itertools.product(OPERATIONS, VICTIMS)
    pairs = [(kind, roles) for kind, roles in pairs if kind not in KEEPERLESS or roles == ("cli",)]
    while True:
        yield from trial.random.sample(pairs, len(pairs))


def run(trial):
    hits, durations, survived, misses = Counter(), {}, 0, 0
    with World(trial) as world:
        for kind, roles in plan(trial):
            if hits.total() == trial.count(KILLS):
                break
            assert (misses := misses + 1) < MISSES_MAX, "the kills do not hit"
            moment = trial.random.random()
            with trial.step(f"{kind.__name__}, killing {'+'.join(roles)}", world.renew):
                if kind not in durations:
                    durations[kind] = duration(world, kind)
                for number in range(TRIES):
                    delay = durations[kind] * moment / 3**number
                    hit, acknowledged = attempt(world, kind, roles, delay)
                    if hit:
                        hits["all" if len(roles) > 2 else "+".join(roles)] += 1
                        survived, misses = survived + acknowledged, 0
                        break
    shares = ", ".join(f"{number} {who}" for who, number in hits.most_common())
    trial.notes += [
        f"{hits.total()} kills mid-command ({shares})",
        f"{survived} commands succeeded regardless",
    ]
