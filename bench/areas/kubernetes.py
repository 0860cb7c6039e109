"""A command in a running pod. bench/run starts the cluster, and runs this area in it as root."""

from collections.abc import Iterator
from pathlib import Path

from ..programs import hutch, hutch_json, timed
from ..report import Ratio, Row
from ..timing import medians


def measure(scratch: Path) -> Iterator[Row]:
    timed("kubectl", "create", "serviceaccount", "default")
    box = hutch_json("start", "box", "--on=k8s:///default", "--template=localhost/host:1")
    ours, theirs = medians(
        lambda: hutch("exec", "box", "--", "true"),
        lambda: timed("kubectl", "exec", box["isolation"]["pod"], "-c", "sandbox", "--", "true"),
        runs=30,
    )
    yield Ratio("hutch exec, in a pod", ours, theirs, "kubectl exec", limit=0.1)
