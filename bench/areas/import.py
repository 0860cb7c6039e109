"""Importing an OCI archive of three gzip layers, made from this machine's own files."""

import hashlib
import json
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path

from ..programs import DEADLINE_SECONDS, hutch, locate, timed
from ..report import Ratio, Row
from ..timing import medians

LAYERS = [sysconfig.get_path("stdlib").lstrip("/"), "usr/include/linux", "usr/include/openssl"]
OCI = "application/vnd.oci.image"


def write_archive(layout: Path, archive: Path) -> None:
    blobs = layout / "blobs/sha256"
    blobs.mkdir(parents=True)

    def add(kind: str, data: bytes) -> dict[str, str | int]:
        digest = hashlib.sha256(data).hexdigest()
        (blobs / digest).write_bytes(data)
        return {"mediaType": f"{OCI}.{kind}", "digest": f"sha256:{digest}", "size": len(data)}

    layers, diff_ids = [], []
    for folder in LAYERS:
        tar = subprocess.check_output(["tar", "-C", "/", "--owner=0", "--group=0", "-c", folder])
        diff_ids.append(f"sha256:{hashlib.sha256(tar).hexdigest()}")
        layers.append(add("layer.v1.tar+gzip", subprocess.check_output(["gzip", "-1"], input=tar)))
    config = {"os": "linux", "rootfs": {"type": "layers", "diff_ids": diff_ids}}
    described = add("config.v1+json", json.dumps(config).encode())
    manifest = {"schemaVersion": 2, "config": described, "layers": layers}
    index = {
        "schemaVersion": 2,
        "manifests": [add("manifest.v1+json", json.dumps(manifest).encode())],
    }
    (layout / "index.json").write_text(json.dumps(index))
    (layout / "oci-layout").write_text(json.dumps({"imageLayoutVersion": "1.0.0"}))
    timed("tar", "-C", layout, "-cf", archive, ".")
    shutil.rmtree(layout)


def measure(scratch: Path) -> Iterator[Row]:
    archive = scratch / "image.tar"
    storage = [f"--root={scratch}/podman", f"--runroot={scratch}/run", f"--tmpdir={scratch}/tmp"]
    options = [*storage, "--storage-driver=overlay", "--events-backend=none"]
    command = [locate("podman"), *options, "images"]
    probe = subprocess.run(
        command, capture_output=True, text=True, timeout=DEADLINE_SECONDS, check=False
    )
    if probe.returncode != 0:
        print(
            f"import: skipped, as podman cannot run here: {probe.stderr.strip()}", file=sys.stderr
        )
        return
    write_archive(scratch / "layout", archive)

    def ours() -> float:
        seconds = hutch("image", "import", archive, "bench")
        hutch("image", "rm", "bench")
        return seconds

    def theirs() -> float:
        seconds = timed("podman", *options, "load", "--quiet", "--input", archive)
        timed("podman", *options, "rmi", "--all")
        return seconds

    imported, loaded = medians(ours, theirs, runs=3)
    size = archive.stat().st_size >> 20
    yield Ratio(f"hutch image import of {size} MiB", imported, loaded, "podman load", limit=1)
