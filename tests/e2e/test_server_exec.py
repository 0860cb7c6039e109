"""Commands over REST: streams, input, terminals, and what ends them."""

import base64
import json
import random
from concurrent.futures import ThreadPoolExecutor

from harness.waiting import wait_until

EXEC = "/v1/sandboxes/box/exec"


class Command:
    def __init__(self, response):
        assert response.status == 200, response.read()
        self.response = response
        self.first = json.loads(response.readline())
        self.path = f"{EXEC}/{self.first['id']}"
        self.output = {"stdout": bytearray(), "stderr": bytearray()}

    def read(self):
        line = json.loads(self.response.readline())
        for name in self.output.keys() & line.keys():
            self.output[name] += base64.b64decode(line.pop(name))
        return line

    def expect(self, text):
        while text not in self.output["stdout"]:
            assert not self.read(), self.output

    def finish(self):
        while not (last := self.read()):
            pass
        assert self.response.read() == b""
        return last


def start(served, **arguments):
    return Command(served.open("POST", EXEC, arguments))


def is_alive(served, command):
    return start(served, command=f"kill -0 {command.first['pid']}").finish()["exit_code"] == 0


def test_output_status_and_failures(served):
    command = start(
        served, command="cat; echo $A $PWD; echo no >&2; exit 3", env={"A": "b"}, cwd="/tmp"
    )
    assert command.finish() == {"exit_code": 3}
    assert command.output == {"stdout": b"b /tmp\n", "stderr": b"no\n"}
    missing = start(served, argv=["no-such-program"]).finish()
    assert missing["exit_code"] == 127 and "no-such-program" in missing["error"]["message"]
    late = start(served, argv=["sleep", "300"], timeout_ms=50).finish()
    assert late["exit_code"] == 124 and late["timed_out"]
    assert "either" in served.error("POST", EXEC, {}, status=400)["message"]
    assert (
        "/nowhere"
        in served.error("POST", EXEC, {"argv": ["true"], "cwd": "/nowhere"}, status=404)["message"]
    )
    assert (
        "no running command"
        in served.error("POST", command.path + "/stdin", b"x", status=404)["message"]
    )


def test_bulk_input_comes_back_past_a_stalled_reader(served):
    stalled = start(served, argv=["yes"])
    data = random.Random(1).randbytes(8 << 20)
    command = start(served, argv=["cat"], stdin=True)
    with ThreadPoolExecutor() as pool:
        sent = pool.submit(served.json, "POST", command.path + "/stdin?end=true", data)
        assert command.finish() == {"exit_code": 0}
        sent.result()
    assert command.output["stdout"] == data
    assert "closed" in served.error("POST", stalled.path + "/stdin", b"x", status=400)["message"]
    stalled.response.close()
    wait_until(lambda: not is_alive(served, stalled))


def test_terminal_is_resized_and_signalled(served):
    script = "stty size; read; stty size; read"
    command = start(served, command=script, tty=True, rows=40, columns=120, stdin=True)
    command.expect(b"40 120")
    served.json("POST", command.path + "/resize", {"rows": 10, "columns": 50})
    served.json("POST", command.path + "/stdin", b"\n")
    command.expect(b"10 50")
    served.json("POST", command.path + "/signal", {"signal": 9})
    assert command.finish() == {"exit_code": 137, "signal": 9}


def test_commands_outlive_the_server_and_a_detached_one_its_caller(served):
    detached = start(served, argv=["cat"], stdin=True, detach=True, tag="detached")
    detached.response.close()
    plain = start(served, argv=["cat"], stdin=True, tag="plain")
    served.kill()
    served.start()
    listed = {entry.get("tag"): entry["pid"] for entry in served.json("GET", EXEC)}
    assert listed == {"detached": detached.first["pid"], "plain": plain.first["pid"]}
    for command in detached, plain:
        readers = [Command(served.open("GET", command.path)) for _ in range(2)]
        served.json("POST", command.path + "/stdin?end=true", b"still here")
        for reader in readers:
            assert reader.finish() == {"exit_code": 0}
            assert reader.output["stdout"] == b"still here"
