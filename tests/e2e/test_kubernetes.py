"""Sandboxes as pods of a real node. What they share with others is in test_placements.py."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import Sandbox, read_until, wait_until
from harness.on_kubernetes import IMAGE, NAMESPACE, OPTIONS, placed, the_cluster
from harness.server import Server

pytestmark = pytest.mark.root
BREAK_THE_GUEST = "cd ~/.cache/hutch/*/libexec/hutch && ln -sf /bin/false hutch-guest"


@pytest.fixture
def cluster(hutch, tmp_path):
    """Afterwards, removing the sandboxes must leave nothing in it."""
    with placed(hutch, tmp_path):
        yield the_cluster()
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda box: hutch.run("rm", box["name"]), hutch.json("ls")))
    assert the_cluster().objects() == []


def test_a_pod_is_confined_and_keeps_its_files_until_it_is_deleted(hutch, cluster, tmp_path):
    handler = {"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "handler": "runc"}
    handler["metadata"] = {"name": "strict"}
    cluster.kubectl("create", "--filename=-", input=json.dumps(handler))
    limits = ["--memory=1G", "--cpus=1", "--ttl=1h", "--runtime-class=strict"]
    box = hutch.start("my_box.1", *OPTIONS, *limits)

    pod, policy = cluster.objects()
    assert "activeDeadlineSeconds" not in pod["spec"]  # it would take the files
    assert pod["spec"]["runtimeClassName"] == "strict"
    assert pod["spec"]["containers"][0]["resources"]["limits"] == {
        "cpu": "1",
        "memory": str(1 << 30),
    }
    selector = {"hutch/pod": pod["metadata"]["labels"]["hutch/pod"]}
    closed = {"podSelector": {"matchLabels": selector}, "policyTypes": ["Ingress", "Egress"]}
    assert policy["spec"] == closed
    isolation = box.status()["isolation"]
    assert (isolation["pod"], isolation["network"]) == (pod["metadata"]["name"], "network-policy")
    inside = box.sh("echo kept >note; stat -c %u . ~; cat /proc/self/status /proc/mounts")
    assert inside.startswith("1000\n1000\n")
    for fact in ["Uid:\t1000", "CapBnd:\t0000000000000000", "NoNewPrivs:\t1", "Seccomp:\t2"]:
        assert fact in inside
    assert "serviceaccount" not in inside

    hutch.run("stop", box.name)
    (tmp_path / "switched").write_text(json.dumps(cluster.settings | {"current-context": "other"}))
    hutch.start(box.name, env={"KUBECONFIG": tmp_path / "switched"})
    command = box.popen("sh", "-c", "cat note; sleep 300")
    read_until(command.stdout, b"kept\n")
    cluster.kubectl("delete", "pod", isolation["pod"], "--wait=false")
    _, errors = command.communicate(timeout=60)
    assert command.returncode == 125, errors
    assert b"is gone: its pod was deleted" in errors or b"unreachable" in errors
    status = wait_for_the_end(box)
    assert (status["state"], status["detail"]) == ("gone", "its pod was deleted")
    assert "is gone: its pod was deleted" in hutch.error("start", box.name)["message"]


def wait_for_the_end(box):
    """On a busy machine the first question to the cluster can time out."""
    return wait_until(lambda: (status := box.status())["state"] == "gone" and status, "its end")


def test_a_failed_start_gives_the_clusters_reason_and_leaves_nothing(hutch, cluster):
    cases = {
        "failed to pull": ["--on", f"k8s://test/{NAMESPACE}", "--template=localhost/absent:1"],
        "Unschedulable: 0/1 nodes are available: 1 Insufficient cpu": [*OPTIONS, "--cpus=1000"],
        'RuntimeClass "absent" not found': [*OPTIONS, "--runtime-class=absent"],
        "is forbidden": ["--on=k8s:///default", "--template", IMAGE],
        "elsewhere": ["--on", f"k8s://elsewhere/{NAMESPACE}", "--template", IMAGE],
        "is not [CONTEXT]/NAMESPACE": ["--on=k8s://test", "--template", IMAGE],
        "a pod needs an image": OPTIONS[:2],
        "--pids cannot be enforced": [*OPTIONS, "--pids=100"],
        "--mount cannot be enforced": [*OPTIONS, "--mount=/usr"],
        "--runtime-class cannot be enforced": ["--runtime-class=strict"],
    }
    with ThreadPoolExecutor(len(cases)) as pool:
        errors = pool.map(lambda case: hutch.error("start", *case, status=None), cases.values())
    for reason, error in zip(cases, errors, strict=True):
        assert reason in error["message"]
    assert hutch.json("ls") == []


def test_a_server_makes_a_pod_for_each_sandbox_and_reports_an_eviction(hutch, cluster):
    with Server(hutch, *OPTIONS) as server, ThreadPoolExecutor() as pool:

        def make(name):
            server.json("POST", "/v1/sandboxes", {"name": name})
            return Sandbox(hutch, name)

        boxes = list(pool.map(make, ["one", "two", "three"]))
        pods = [box.sh("uname -n").strip() for box in boxes]
        assert (
            sorted(pods)
            == cluster.kubectl("get", "pods", "--output=name").replace("pod/", "").split()
        )

        # The finalizer keeps the pod, and its reason, for as long as Hutch may take to look.
        cluster.kubectl(
            "patch", "pod", pods[0], '--patch={"metadata": {"finalizers": ["hutch/test"]}}'
        )
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pods[0]}}
        path = f"/api/v1/namespaces/{NAMESPACE}/pods/{pods[0]}/eviction"
        cluster.kubectl("create", "--raw", path, "--filename=-", input=json.dumps(eviction))
        detail = wait_for_the_end(boxes[0])["detail"]
        cluster.kubectl("patch", "pod", pods[0], '--patch={"metadata": {"finalizers": null}}')
        assert "EvictionByEvictionAPI" in detail
        assert boxes[1].status()["state"] == "running"
        boxes[1].sh(BREAK_THE_GUEST)


def test_a_throwaway_pod_goes_without_its_guests_help(hutch, cluster):
    hutch.run("run", *OPTIONS, "--", "sh", "-c", BREAK_THE_GUEST)
    assert cluster.objects() == []
