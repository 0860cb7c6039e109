"""E2B's control plane, through the unmodified SDK with only its three variables."""

import pytest

from harness.images import import_tiny
from harness.node import run_node
from harness.waiting import wait_until


def play(server, scenario):
    variables = {
        "E2B_API_URL": server.url,
        "E2B_SANDBOX_URL": server.url,
        "E2B_API_KEY": server.key,
    }
    return run_node("e2b_control.js", scenario, env=server.hutch.env | variables)


def test_a_sandbox_goes_when_killed_or_out_of_time(hutch, server):
    play(server, "lifecycle")
    wait_until(lambda: hutch.json("ls") == [])


@pytest.mark.parametrize("scenario", ["copies", "network", "links"])
def test_scenario(server, scenario):
    play(server, scenario)


def test_a_host_name_does_not_lead_to_the_debugging_port(hutch, server):
    made = server.json("POST", "/sandboxes", {}, 201)
    name = made["sandboxID"]
    server.json("POST", "/v1/browsers", {"name": name})
    sockets = hutch.run("exec", name, "--", "cat", "/proc/net/tcp").stdout.splitlines()[1:]
    listening = {int(row.split()[1][-4:], 16) for row in sockets if row.split()[3] == "0A"}
    answers = [
        server.json("GET", "/json", status=403, headers={"Host": f"{port}-{name}.{made['domain']}"})
        for port in listening
        if port > 3130
    ]
    assert any("debugging port" in answer["message"] for answer in answers)


def test_an_image_gains_the_home(hutch, server):
    import_tiny(hutch)
    script = "echo hi >/home/user/note && cat /home/agent/note"
    assert hutch.run("exec", play(server, "image"), "--", "sh", "-c", script).stdout == "hi\n"


def test_refusals_name_the_cause_and_change_nothing(hutch, server, sandbox):
    play(server, "refusals")
    assert [status["name"] for status in hutch.json("ls")] == ["box"]


def test_a_token_opens_one_sandbox_also_after_a_restart(server):
    one, other = (server.json("POST", "/sandboxes", {}, 201) for _ in range(2))
    server.kill()
    server.start()
    for sandbox, status in ((one, 204), (other, 401)):
        headers = {
            "Authorization": None,
            "E2b-Sandbox-Id": sandbox["sandboxID"],
            "X-Access-Token": one["envdAccessToken"],
        }
        with server.open("GET", "/health", headers=headers) as response:
            assert response.status == status
