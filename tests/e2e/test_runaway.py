"""A careless workload in a sandbox with no limits. Every workload here is small and bounded."""

import errno
import os
import resource
import subprocess
from pathlib import Path

import pytest

from harness import read_until

CALLERS = pytest.mark.parametrize("caller", ["user", pytest.param("root", marks=pytest.mark.root)])
OWN_PROCESSES = 4000
CAP = OWN_PROCESSES // 4

# Starts threads, which count as processes, until that fails; then keeps them.
TAKER = """
import _thread, time
_thread.stack_size(1 << 16)
made = 0
try:
    while made < 1300:
        _thread.start_new_thread(time.sleep, (300,))
        made += 1
except RuntimeError:
    pass
print(made, "made", flush=True)
time.sleep(300)
"""

# Takes all its descriptors, with connections to the proxy, and keeps four processes spinning.
HOG = """
import os, socket
for _ in range(3):
    if os.fork() == 0:
        while True: pass
held = []
try:
    while True:
        held.append(socket.create_connection(("127.0.0.1", 3128)))
except OSError:
    print("hogging", flush=True)
while True: pass
"""

# A segment takes no memory until it is touched.
SEGMENTS = """
import ctypes, sys
libc = ctypes.CDLL(None, use_errno=True)
for _ in range(2):
    made = libc.shmget(0, ctypes.c_size_t(int(sys.argv[1])), 0o600) >= 0
    print(0 if made else ctypes.get_errno())
"""


def with_few_processes():
    resource.setrlimit(resource.RLIMIT_NPROC, (OWN_PROCESSES, OWN_PROCESSES))


def take_all(box, *flags):
    taker = box.popen("python3", "-c", TAKER, flags=flags)
    return taker, int(read_until(taker.stdout, b"made\n").split()[0])


@CALLERS
@pytest.mark.parametrize("user", ["agent", "root"])
def test_processes_are_capped_and_a_rescue_still_runs(hutch, caller, user):
    box = hutch.start("box", preexec_fn=with_few_processes)
    other = hutch.start("other", preexec_fn=with_few_processes)
    assert box.status()["isolation"]["caps"]["processes"] == CAP
    assert f"{CAP} processes" in hutch.run("status", "box").stdout
    assert "not permitted" in box.exec("bash", "-c", f"ulimit -u {CAP + 1}", status=1).stderr

    taker, made = take_all(box, "--user", user)
    assert CAP - 10 < made < CAP
    assert other.sh("echo fine | cat") == "fine\n"
    box.call("file_write", path="note", content="kept")
    box.exec("sh", "-c", "pidof python3 | xargs kill", flags=["--user", user])
    assert taker.wait(30) == 143
    assert box.sh("cat note | cat") == "kept"


def test_it_cannot_block_a_takeover_a_deny_rule_or_a_stop(hutch):
    start = ["browser", "start", "--session-id", "box", "--live", "--size", "640x480"]
    hutch.run(*start, preexec_fn=with_few_processes)
    box = hutch.start("box")
    box.sh("echo work > note")
    hog = box.popen("python3", "-c", HOG)
    read_until(hog.stdout, b"hogging\n")
    assert take_all(box)[1] < CAP

    box.call("browser_tabs", action="new")
    assert box.call("computer_screenshot")["image"]["width"] == 640
    hutch.run("control", "box", "human")
    assert box.refusal("computer_click", x=1, y=1)["code"] == "human_has_control"
    hutch.run("net", "deny", "box", "site.test")
    assert "403" in box.exec("curl", "-sSf", "http://site.test", status=22).stderr
    hutch.run("stop", "box")
    assert hutch.start("box").sh("cat note") == "work\n"


@CALLERS
def test_the_workload_is_first_to_be_killed_and_last_to_run(hutch, sandbox, caller):
    caps = sandbox.status()["isolation"]["caps"]
    assert (caps["oom_score_adj"], caps["nice"]) == (1000, 10)
    score, nice = sandbox.sh("cat /proc/self/oom_score_adj; nice").split()
    assert (int(score), int(nice)) == (1000, min(os.nice(0) + 10, 19))
    ours = Path("/proc/self/oom_score_adj").read_text()
    for name in "hutch-guest", "hutch-keeper", "hutch-monitor":
        (process,) = hutch.processes(name)
        assert Path(f"/proc/{process.pid}/oom_score_adj").read_text() == ours


@CALLERS
def test_what_outlasts_its_process_has_a_modest_share_of_memory(sandbox, caller):
    caps = sandbox.status()["isolation"]["caps"]
    sizes = sandbox.sh("df -B1 --output=size /tmp /dev/shm /var/tmp /run | tail -n +2").split()
    assert sum(map(int, sizes)) == pytest.approx(caps["memory_folders"], rel=0.001)
    machine = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE")
    assert caps["memory_folders"] + caps.get("system_v_memory", 0) < 0.3 * machine

    sizing = ["unshare", "--map-root-user", "--ipc", "sh", "-c", "echo 9 >/proc/sys/kernel/shmall"]
    if subprocess.run(sizing, user=os.geteuid() or 65534).returncode != 0:
        assert "system_v_memory" not in caps
        pytest.skip("this kernel does not let a user namespace size System V memory")
    most = caps["system_v_memory"] * 2 // 3
    assert sandbox.exec("python3", "-c", SEGMENTS, most).stdout.split() == ["0", str(errno.ENOSPC)]


@pytest.mark.root
def test_the_caps_stay_below_the_limits_of_the_callers_cgroup(hutch):
    stand_in = """mount -t tmpfs none /sys/fs/cgroup && cd /sys/fs/cgroup
    echo 400 > pids.max && echo $((320 << 20)) > memory.max && exec "$0" start box"""
    subprocess.run(
        ["unshare", "-m", "sh", "-c", stand_in, hutch.program], env=hutch.env, check=True
    )
    caps = hutch.json("status", "box")["isolation"]["caps"]
    assert (caps["processes"], caps["memory_folders"]) == (300, 230 << 20)
