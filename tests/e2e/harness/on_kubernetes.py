"""One real Kubernetes node for all of a run's tests. It needs root."""

import atexit
import contextlib
import functools
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from . import processes
from .tools import needs
from .waiting import read_until

NAMESPACE = "hutch-sandboxes"
IMAGE = "localhost/host:1"
OPTIONS = ["--on", f"k8s:///{NAMESPACE}", "--template", IMAGE]


class Cluster:
    """`env` lets a program of the tests' network use it, as the account of packaging/kubernetes."""

    def __init__(self):
        needs("kubernetes")
        folder = Path(tempfile.mkdtemp())
        path = f"/tmp/kubernetes/bin:{os.environ['PATH']}"
        self._admin = folder / "admin"
        script = 'kubectl config view --flatten >"$0" && echo ready && exec cat'
        self.process = subprocess.Popen(
            ["bash", "scripts/one-node-kubernetes", "sh", "-c", script, self._admin],
            env=os.environ | {"PATH": path},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        atexit.register(self.process.communicate, timeout=60)
        read_until(self.process.stdout, b"ready\n", timeout=150)

        (kubelet,) = processes.descendants(name="kubelet")
        self._kubectl = folder / "kubectl"
        self._kubectl.write_text(
            f"#!/bin/sh\nexec nsenter --net=/proc/{kubelet.pid}/ns/net "
            f'{shutil.which("kubectl", path=path)} "$@"\n'
        )
        self._kubectl.chmod(0o755)

        self.kubectl("create", "--filename=packaging/kubernetes/sandboxes.yaml", namespace="")
        self.kubectl("create", "serviceaccount", "default")
        token = self.kubectl("create", "token", "hutch", namespace="hutch")
        self.settings = json.loads(self.kubectl("config", "view", "--raw", "--output=json"))
        self.settings["users"][0]["user"] = {"token": token.strip()}
        (folder / "hutch").write_text(json.dumps(self.settings))
        self.env = {"KUBECONFIG": str(folder / "hutch"), "PATH": f"{folder}:{os.environ['PATH']}"}

    def kubectl(self, *args, namespace=NAMESPACE, input=None):
        """Runs it as the administrator, and returns what it printed."""
        command = [self._kubectl, f"--kubeconfig={self._admin}", f"--namespace={namespace}", *args]
        return subprocess.check_output(command, input=input, text=True, timeout=60)

    def objects(self):
        """The pods and policies of sandboxes."""
        return json.loads(self.kubectl("get", "pods,networkpolicies", "--output=json"))["items"]


the_cluster = functools.cache(Cluster)


@contextlib.contextmanager
def placed(hutch, folder):
    """Yields the options of `hutch start`."""
    cluster = the_cluster()
    hutch.env |= cluster.env
    hutch.disregard(cluster.process.pid)
    yield OPTIONS
