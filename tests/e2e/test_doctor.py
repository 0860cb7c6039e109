"""`hutch doctor`, on a good machine and on broken ones that the tests make in namespaces."""

import json
import platform
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

# Runs its arguments under a filter like Docker's, where clone() may create no user namespace.
FILTERED = """
import ctypes, os, struct, sys
steps = [(0x20, 0, 0, 0), (0x15, 0, 3, int(sys.argv[1])), (0x20, 0, 0, 16),
         (0x45, 0, 1, 0x10000000), (6, 0, 0, 0x50001), (6, 0, 0, 0x7FFF0000)]
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
assert ctypes.CDLL(None).prctl(22, 2, struct.pack("HP", len(steps), ctypes.addressof(code))) == 0
os.execv(sys.argv[2], sys.argv[2:])
"""
CLONE = {"x86_64": 56, "aarch64": 220}[platform.machine()]

# The kernel gives a process in a chroot no user namespace, with the errno that AppArmor gives.
REFUSING = """
mkdir root; mount --rbind / root; mount -t tmpfs none root/proc/sys/kernel
echo {value} >root/proc/sys/kernel/{setting}; exec chroot root "$@"
"""

BROKEN_MACHINES = {
    "no user namespaces allowed": (
        'echo 0 >/proc/sys/user/max_user_namespaces; exec "$@"',
        "user.max_user_namespaces is 0",
        "sysctl user.max_user_namespaces=",
    ),
    "no network namespaces allowed": (
        'echo 0 >/proc/sys/user/max_net_namespaces; exec "$@"',
        "user.max_net_namespaces is 0",
        "sysctl user.max_net_namespaces=",
    ),
    "switched off": (
        REFUSING.format(setting="unprivileged_userns_clone", value=0),
        "switched off",
        "sysctl kernel.unprivileged_userns_clone=1",
    ),
    "apparmor": (
        REFUSING.format(setting="apparmor_restrict_unprivileged_userns", value=1),
        "AppArmor",
        "apparmor/setup.sh' install",
    ),
    "seccomp": (
        f"exec {sys.executable} -c '{FILTERED}' {CLONE} \"$@\"",
        "seccomp filter",
        "seccomp=unconfined",
    ),
    "covered proc": (
        'mount --bind /dev/null /proc/uptime; exec "$@"',
        "/proc are covered",
        "systempaths=unconfined",
    ),
}


def on_machine(hutch, folder, script, *args):
    """Runs `hutch` as "$@" of a script that is root of new user and mount namespaces."""
    folder.mkdir(exist_ok=True)
    command = ["unshare", "--map-root-user", "--mount", "sh", "-ec", script, "sh", hutch.program]
    result = subprocess.run(
        [*command, *args, "--json"], cwd=folder, env=hutch.env, stdout=subprocess.PIPE, timeout=60
    )
    return result.returncode, json.loads(result.stdout)


def check(report, name):
    (found,) = (each for each in report["checks"] if each["name"] == name)
    return found


@pytest.mark.subordinate
@pytest.mark.parametrize("ids", ["single", pytest.param("range", marks=pytest.mark.root)])
def test_a_good_machine_passes_and_keeps_nothing(hutch, ids):
    report = hutch.json("doctor")
    # Whether limits can be had depends on the caller: see test_limits.py.
    needed = [each for each in report["checks"] if each["name"] != "limits"]
    assert report["ok"] and {each["status"] for each in needed} == {"ok"}
    assert report["isolation"]["ids"] == ids and ids in check(report, "ids")["detail"]
    assert platform.release() in check(report, "kernel")["detail"]
    assert str(hutch.home) in check(report, "state")["detail"]
    assert "chrom" in check(report, "chromium")["detail"]
    assert not hutch.processes() and not hutch.home.exists()

    text = hutch.run("doctor").stdout
    assert [line.split()[:2] for line in text.splitlines() if line[0] != " "] == [
        [each["status"], each["name"]] for each in report["checks"]
    ]


@pytest.mark.parametrize("machine", BROKEN_MACHINES)
def test_doctor_and_start_name_the_cause_and_the_remedy(hutch, tmp_path, machine):
    script, cause, remedy = BROKEN_MACHINES[machine]
    status, report = on_machine(hutch, tmp_path / "doctor", script, "doctor")
    found = check(report, "sandbox")
    assert (status, report["ok"], found["status"]) == (1, False, "failed")
    assert cause in found["detail"] and remedy in found["hint"]

    status, answer = on_machine(hutch, tmp_path / "start", script, "start", "box")
    assert status == 1
    assert cause in answer["error"]["message"] and remedy in answer["error"]["hint"]
    assert hutch.json("ls") == []


def test_the_apparmor_remedy_is_a_profile_for_this_install(hutch, tmp_path):
    _, report = on_machine(hutch, tmp_path, BROKEN_MACHINES["apparmor"][0], "doctor")
    sudo, setup, action = shlex.split(report["error"]["hint"])
    assert (sudo, action) == ("sudo", "install")
    profile = subprocess.check_output([setup, "print"], text=True)
    programs = hutch.program.resolve().parents[1] / "libexec/hutch"
    name = ".".join(programs.parts[1:])
    assert f'profile {name} "{programs}/hutch-{{guest,image}}" ' in profile
    assert "userns," in profile


def test_a_guest_without_the_rest_of_an_install_gives_the_profile_itself(hutch, tmp_path):
    prefix = hutch.program.resolve().parents[1]
    script = f"mount -t tmpfs none {prefix}/share\n" + BROKEN_MACHINES["apparmor"][0]
    _, report = on_machine(hutch, tmp_path, script, "doctor")
    assert f'profile "{prefix}/libexec/hutch/hutch-guest" ' in report["error"]["hint"]


def test_an_unusable_state_folder_fails(hutch):
    report = hutch.json("doctor", env={"HUTCH_HOME": "/usr/share/hutch-state/x"}, status=1)
    found = check(report, "state")
    assert found["status"] == "failed" and "HUTCH_HOME" in found["hint"]
    assert check(report, "sandbox")["status"] == "ok"


@pytest.mark.parametrize(
    ("content", "mode", "cause"),
    [('#!/bin/sh\nexec /snap/bin/chromium "$@"\n', 0o755, "snap"), ("", 0o644, "no Chromium")],
)
def test_a_missing_or_snap_chromium_is_a_warning(hutch, tmp_path, content, mode, cause):
    (tmp_path / "stand-in").write_text(content)
    (tmp_path / "stand-in").chmod(mode)
    installed = [*Path("/usr/bin").glob("*chrom*"), *Path("/opt").glob("google/*/*chrome")]
    covers = "".join(f"mount --bind stand-in {path}; " for path in installed)
    hutch.env.pop("HUTCH_CHROMIUM", None)
    status, report = on_machine(hutch, tmp_path, covers + 'exec "$@"', "doctor")
    found = check(report, "chromium")
    assert (status, found["status"]) == (0, "warning")
    assert cause in found["detail"] and "Chrome" in found["hint"]
