"""A remote end that is slow with a profile holds up only the browser."""

import json
import threading


class HeldAnswers(dict):
    """For `StandIn.far`: each `open_profile` and `close_profile` waits for its turn."""

    def __init__(self):
        super().__init__(open_profile=json.dumps({"path": "/profile"}).encode())
        self.asked, self.turns = threading.Semaphore(0), threading.Semaphore(0)

    def get(self, operation, otherwise):
        if operation in ("open_profile", "close_profile"):
            self.asked.release()
            self.turns.acquire(timeout=60)
        return super().get(operation, otherwise)


def test_commands_and_status_go_on_while_a_profile_is_opened_and_closed(hutch, guest):
    box = guest.start("--on", guest.remote)
    guest.far = held = HeldAnswers()
    steps = [
        (["start", "--session-id", "box", "--profile-id", "work"], "starting"),
        (["stop", "box"], "stopped"),
    ]
    for words, meanwhile in steps:
        client = hutch.popen("browser", *words)
        assert held.asked.acquire(timeout=60)
        box.exec("true")
        assert box.status()["services"]["browser"]["status"] == meanwhile
        assert client.poll() is None
        held.turns.release()
        client.communicate(timeout=60)
        assert client.returncode == 0
    guest.far = {}
