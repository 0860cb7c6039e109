"""scripts/install-packages, with the real apt and dpkg on a root and packages of its own."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

SCRIPTS = Path(__file__).parents[2] / "scripts"
ENABLES = "deb-systemd-helper enable 'server.service' >/dev/null || true"
APT_CONFIG = """
Dir "{root}";
Dir::State::status "{root}/var/lib/dpkg/status";
DPkg::Options {{ "--force-not-root"; "--force-script-chrootless"; }};
DPkg::Options {{ "--root={root}"; "--log=/dev/null"; }};
"""
FOLDERS = [
    "etc/apt/preferences.d",
    "var/cache/apt/archives/partial",
    "var/lib/apt/lists/partial",
    "var/lib/dpkg/updates",
    "var/log/apt",
]


class Machine:
    def __init__(self, folder):
        self.root, self.pool = folder / "root", folder / "pool"
        self.scripts = shutil.copytree(SCRIPTS, folder / "a check'out/scripts")
        for path in [self.pool, folder / "bin", *(self.root / name for name in FOLDERS)]:
            path.mkdir(parents=True)
        (self.root / "var/lib/dpkg/status").touch()
        (self.root / "etc/apt/sources.list").write_text(f"deb [trusted=yes] file:{self.pool} ./\n")
        (folder / "apt.conf").write_text(APT_CONFIG.format(root=self.root))
        (folder / "bin/sudo").write_text('#!/bin/sh\nexec "$@"\n')
        (folder / "bin/sudo").chmod(0o755)
        self.env = os.environ | {
            "APT_CONFIG": str(folder / "apt.conf"),
            "DPKG_ADMINDIR": str(self.root / "var/lib/dpkg"),
            "PATH": f"{folder}/bin:{os.environ['PATH']}",
        }

    def run(self, *command, **options):
        return subprocess.run(
            command, env=self.env, capture_output=True, text=True, timeout=60, **options
        )

    def offer(self, name, postinst="", **fields):
        """Its script only notes that it ran, and how."""
        fields = {"Package": name, "Version": 1, "Architecture": "all", "Description": "x"} | fields
        control = self.pool.with_name(name) / "DEBIAN"
        control.mkdir(parents=True, exist_ok=True)
        (control / "control").write_text("".join(f"{k}: {v}\n" for k, v in fields.items()))
        note = f'echo "{name} $SYSTEMD_OFFLINE" >>{self.root}/ran'
        (control / "postinst").write_text(f"#!/bin/sh\n{note}\nexit\n{postinst}\n")
        (control / "postinst").chmod(0o755)
        self.run("dpkg-deb", "--build", control.parent, self.pool / f"{name}.deb", check=True)
        index = self.run("dpkg-scanpackages", ".", cwd=self.pool, check=True).stdout
        (self.pool / "Packages").write_text(index)

    def have(self, *names):
        """As the user would install them."""
        self.run("apt-get", "update", check=True)
        self.run("apt-get", "install", "--yes", *names, check=True)

    def install(self, *lines):
        (self.scripts / "packages/own.txt").write_text("".join(f"{line}\n" for line in lines))
        return self.run("bash", self.scripts / "install-packages", "own")

    def installed(self):
        listed = self.run("dpkg-query", "--show", "-f", "${Package} ${db:Status-Status}\n").stdout
        return re.findall(r"(\S+) installed", listed)


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


def test_nothing_is_removed(machine):
    machine.offer("containerd.io", Conflicts="runc")
    machine.offer("runc")
    machine.offer("tool")
    machine.have("containerd.io")
    assert machine.install("tool", "runc").returncode == 1
    assert machine.installed() == ["containerd.io"]
    assert machine.install("tool", "runc unless=containerd.io").returncode == 0
    assert machine.installed() == ["containerd.io", "tool"]


def test_no_service_comes_with_a_package(machine):
    machine.offer("server", ENABLES)
    machine.offer("tool", Depends="server")
    refused = machine.install("tool")
    assert (refused.returncode, "enable a service: server" in refused.stderr) == (1, True)
    assert machine.installed() == []
    assert not (machine.root / "ran").exists()


def test_the_users_own_service_is_not_restarted_by_an_upgrade(machine):
    machine.offer("server", ENABLES)
    machine.have("server")
    machine.offer("server", ENABLES, Version=22)
    machine.offer("tool", Depends="server (>= 22)")
    assert machine.install("tool").returncode == 0
    assert (machine.root / "ran").read_text().splitlines() == ["server ", "server 1", "tool 1"]


def test_no_list_names_a_package_with_a_service():
    """By the scripts of those that this machine has, which is all that the tests need."""
    lines = [line for file in SCRIPTS.glob("packages/*") for line in file.read_text().splitlines()]
    names = {line.split()[0] for line in lines if line[:1].isalnum()}
    assert not names & set((SCRIPTS / "unpacked-packages.txt").read_text().split())
    scripts = [
        path for name in names for path in Path("/var/lib/dpkg/info").glob(f"{name}.postinst")
    ]
    enabling = re.compile(r"deb-systemd-helper .*enable .*\.(service|socket)")
    assert scripts
    assert [path for path in scripts if enabling.search(path.read_text())] == []
