"""E2B's control plane, through the unmodified SDK with only its three variables."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.images import import_tiny
from harness.node import run_node
from harness.server import Server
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


@pytest.mark.parametrize("scenario", ["copies", "network", "stopped", "links"])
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


def test_no_field_is_passed_over(hutch, server):
    made = server.json("POST", "/sandboxes", {"secure": True, "mcp": None}, 201)
    own = f"/sandboxes/{made['sandboxID']}"
    token = {"E2b-Sandbox-Id": made["sandboxID"], "X-Access-Token": made["envdAccessToken"]}
    for method, path, body, cause in [
        ("POST", "/sandboxes", {"allowInternetAccess": False}, "allowInternetAccess"),
        ("POST", "/sandboxes", {"network": {"deny_out": ["0.0.0.0/0"]}}, "deny_out"),
        ("POST", "/sandboxes", {"network": {"denyOut": "0.0.0.0/0"}}, "denyOut"),
        ("POST", "/sandboxes?timeout=5", {}, "timeout"),
        ("GET", "/v2/sandboxes?state=asleep", None, "asleep"),
        ("GET", "/v2/sandboxes?order=up", None, "order"),
        ("GET", "/v2/sandboxes?limit=1&limit=2", None, "twice"),
        ("POST", f"{own}/fork", {"count": "2"}, "count"),
        ("POST", f"{own}/snapshots", {"name": 7}, "name"),
        ("POST", f"{own}/pause", {"timeout": 5}, "timeout"),
        ("POST", "/filesystem.Filesystem/ListDir", {"depth": "deep"}, "depth"),
        ("POST", "/filesystem.Filesystem/Remove", {"path": "a", "recursive": False}, "recursive"),
        ("POST", "/process.Process/CloseStdin", {"process": {"pid": 1, "tag": "a"}}, "not both"),
        ("POST", "/files?path=a&user=root", b"text", "user"),
    ]:
        headers = {"Content-Type": "application/json"} | ({} if "/sandboxes" in path else token)
        assert cause in server.json(method, path, body, 400, headers=headers)["message"], path
    server.json("POST", "/sandboxes", {"autoResume": {"enabled": True}}, 501)
    assert [status["state"] for status in hutch.json("ls")] == ["running"]


def test_a_refused_change_of_rules_changes_none(hutch):
    with Server(hutch, "--deny", "fixed.example") as server:
        name = server.json("POST", "/sandboxes", {}, 201)["sandboxID"]
        server.json("PUT", f"/sandboxes/{name}/network", {"denyOut": ["a.example"]}, 403)
    assert hutch.json("net", "ls", name)["deny"] == ["fixed.example"]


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


def test_a_connect_that_meets_a_kill_makes_no_new_sandbox(hutch):
    """That one would have no lease, and none of the operator's limits."""
    with Server(hutch, "--net", "none") as server, ThreadPoolExecutor() as pool:

        def status_of(method, path):
            with server.open(method, path) as response:
                return response.status

        for lead in range(24):
            name = server.json("POST", "/sandboxes", {"timeout": 3600}, 201)["sandboxID"]
            hutch.run("stop", name)
            connect = pool.submit(status_of, "POST", f"/sandboxes/{name}/connect")
            for _ in range(lead % 6):  # Each round, the kill comes at another step of the connect.
                status_of("GET", "/sandboxes/none")
            assert status_of("DELETE", f"/sandboxes/{name}") == 204
            assert connect.result() != 400
            assert hutch.json("ls") == []


def test_a_list_takes_its_states_joined_or_repeated(hutch, server):
    names = [server.json("POST", "/sandboxes", {}, 201)["sandboxID"] for _ in range(2)]
    hutch.run("pause", names[0])
    for query in "state=running,paused", "state=running&state=paused":
        listed = server.json("GET", f"/v2/sandboxes?{query}")
        assert {each["sandboxID"] for each in listed} == set(names)
    server.json("GET", "/v2/sandboxes?state=running&state=gone", status=400)
