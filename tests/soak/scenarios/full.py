"""Each command that writes, with no room in the state folder, then more until it works."""

import itertools
import json
from collections import Counter

from ..trial import expect
from ..world import OPERATIONS, World

DISK = {"blocks": 16384, "inodes": 1024}
EVERY_ROOM_UP_TO = 24
# These are the ways to make room, or need none.
NEED_NO_ROOM = [World.stop, World.rm, World.secret_rm, World.image_rm]


def rooms(trial):
    """Small amounts one by one, as each fails at another step, then ever larger leaps."""
    random, room = trial.fork_random(), trial.count(EVERY_ROOM_UP_TO)
    yield from range(room)
    while room < DISK["blocks"] // 2:
        yield room
        room += random.randint(1, 2 * room)


def attempt(trial, world, kind, room, resource):
    """Returns whether the command worked."""
    operation, before = world.prepare(kind)
    with trial.disk.leaving(room, resource):
        result = world.perform(operation, status=None)
        states = world.states()
    if worked := result.returncode == 0:
        if operation.state:
            expect(states.get(operation.sandbox), operation.state)
    else:
        assert kind not in NEED_NO_ROOM, f"it must work without room, but {result}"
        message = json.loads(result.stdout)["error"]["message"]
        assert "No space left on device" in message, f"its error hides the cause: {message}"
        if "the change is stored" not in message:
            expect(world.facts(), before)
        if not operation.from_stopped:
            expect(states["box"], "running")
    world.complete(operation, before, worked)
    return worked


def run(trial):
    outcomes = Counter()
    pairs = list(itertools.product(OPERATIONS, DISK))
    with World(trial) as world:
        for kind, resource in trial.random.sample(pairs, min(trial.count(len(pairs)), len(pairs))):
            worked = False
            for room in rooms(trial):
                with trial.step(f"{kind.__name__} with {room} free {resource}", world.renew):
                    worked = attempt(trial, world, kind, room, resource)
                    outcomes[worked] += 1
                if worked:
                    break
            else:
                trial.fault(f"{kind.__name__} never worked, however many {resource}")
    trial.notes.append(
        f"{outcomes[False]} commands refused for lack of room, {outcomes[True]} worked"
    )
