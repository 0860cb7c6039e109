"""--memory, --cpus and --pids. Only root has cgroups here, and Hutch makes them below its own."""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

from harness import processes, read_until, wait_until
from harness.images import import_tiny

MIB = 1 << 20
LIMITS = ["--memory", "96M", "--cpus", "1.5", "--pids", "20"]

# Forks at most 50 times, says how often that worked, and keeps the children.
FORKER = """
import os, time
made = 0
try:
    while made < 50:
        if os.fork() == 0:
            time.sleep(300)
            os._exit(0)
        made += 1
except BlockingIOError:
    pass
print("made", made, "in all", flush=True)
time.sleep(300)
"""

# Stands in for a machine that systemd has booted. $1 becomes systemd-run; the rest is the command.
UNDER_SYSTEMD = """
printf systemd >/proc/self/comm
mount -t tmpfs none /run && mkdir -p /run/systemd/system
mount -t tmpfs none /usr/local/bin && install "$1" /usr/local/bin/systemd-run
shift
"$@"
exit $?
"""


def groups(box):
    record = json.loads((box.folder / "local/cgroups.json").read_text())
    return [Path(group) for group in record["groups"]]


def usage(box):
    """A guest that is slow to answer is left out of the status, so this may ask again."""
    return wait_until(lambda: box.status().get("usage"), "the use")


def sizes(box):
    lines = box.exec("stat", "-f", "-c", "%b %S", "/tmp", "/dev/shm", "/var/tmp", "/run").stdout
    return [int(line.split()[0]) * int(line.split()[1]) for line in lines.splitlines()]


@pytest.mark.root
def test_processes_are_held_to_the_limit_and_exec_still_answers(hutch):
    box = hutch.start("box", "--pids", "20")
    forker = box.popen("python3", "-c", FORKER)
    assert b"made 19 in all" in read_until(forker.stdout, b"in all")
    assert usage(box)["pids"] == 20
    assert box.exec("echo", "here").stdout == "here\n"
    box.call("file_write", path="note", content="kept")
    assert "fork" in box.exec("sh", "-c", "true | true", status=2).stderr
    box.sh("kill -KILL -1")
    wait_until(lambda: usage(box)["pids"] == 0, "the processes to go")
    assert box.sh("cat note | cat") == "kept"


@pytest.mark.root
def test_a_command_is_killed_for_memory_and_the_next_one_works(hutch):
    box, other = hutch.start("box", "--memory", "96M"), hutch.start("other", "--memory", "96M")
    bystander = other.popen("sh", "-c", "echo ready; exec sleep 300")
    read_until(bystander.stdout, b"ready\n")
    greedy = ["dd", "if=/dev/zero", "of=/dev/null", "bs=200M", "count=1"]
    assert "lack of memory" in box.exec(*greedy, status=137).stderr
    box.exec("dd", "if=/dev/zero", "of=/dev/null", "bs=40M", "count=1")

    other.sh("kill -KILL $(pidof sleep)")
    assert bystander.wait(60) == 137 and b"memory" not in bystander.stderr.read()


@pytest.mark.root
def test_files_in_memory_leave_room_to_delete_them(hutch):
    box = hutch.start("box", *LIMITS)
    assert sizes(box) == [36 * MIB, 24 * MIB, 6 * MIB, 3 * MIB]
    files = ["/tmp/a", "/dev/shm/a", "/var/tmp/a", "/run/user/1000/a"]
    for file in files:
        assert "No space" in box.exec("fallocate", "-l", "100M", file, status=1).stderr
        box.exec("dd", "if=/dev/zero", f"of={file}", "bs=1M", "count=100", status=1)
    assert 69 * MIB <= usage(box)["memory"] <= 96 * MIB
    box.exec("rm", *files)


@pytest.mark.root
def test_root_on_an_image_is_limited_too(hutch):
    import_tiny(hutch)
    options = ["--template", "tiny", "--user", "root", *LIMITS]
    greedy = ["dd", "if=/dev/zero", "of=/dev/null", "bs=200M", "count=1"]
    assert "lack of memory" in hutch.run("run", *options, "--", *greedy, status=137).stderr


@pytest.mark.root
def test_cpu_time_is_held_to_the_limit(hutch):
    box = hutch.start("box", "--cpus", "0.2")
    # 0.3 s of CPU time needs 15 periods' quotas, and a busy machine can only add to that.
    spin = "import time as t; a, b = t.time(), t.process_time()\n"
    spin += "while t.process_time() < b + 0.3: pass\nprint(t.time() - a)"
    assert float(box.exec("python3", "-c", spin).stdout) > 1


@pytest.mark.root
@pytest.mark.parametrize("end", ["stop", "rm", "killed while paused"])
def test_hutch_stays_outside_and_no_cgroup_is_left(hutch, end):
    box = hutch.start("box", *LIMITS)
    assert box.status()["limits"] == {"memory": 96 * MIB, "cpus": 1.5, "pids": 20}
    box.exec("sleep", "300", flags=["--detach"])
    made = groups(box)
    assert made and all(group.is_dir() for group in made)
    limited = {
        process.name
        for process in hutch.processes()
        if made[0].name in Path(f"/proc/{process.pid}/cgroup").read_text()
    }
    assert limited == {"sleep", "hutch-subreaper"}
    assert box.sh("ls /proc/$$/fd").split() == ["0", "1", "2"]

    if end in ("stop", "rm"):
        hutch.run(end, "box")
    else:
        hutch.run("pause", "box")
        for name in "hutch-monitor", "hutch-keeper", "hutch-guest":
            for process in hutch.processes(name):
                os.kill(process.pid, signal.SIGKILL)
                wait_until(lambda pid=process.pid: not processes.alive(pid), f"the end of {name}")
        hutch.run("start", "box")
        box.exec("true")
    assert not any(group.exists() for group in made)


@pytest.mark.root
def test_under_systemd_the_guest_runs_in_a_scope_or_says_why_not(hutch, tmp_path):
    def run(stand_in):
        (tmp_path / "systemd-run").write_text(f"#!/bin/sh\n{stand_in}\n")
        machine = ["unshare", "--pid", "--fork", "--mount-proc", "sh", "-c", UNDER_SYSTEMD, "sh"]
        command = [hutch.program, "run", "--pids", "1", "--", "sh", "-c", "true | true"]
        argv = [*machine, tmp_path / "systemd-run", *command]
        return subprocess.run(argv, env=hutch.env, capture_output=True, text=True, timeout=60)

    asked = tmp_path / "asked"
    result = run(f'echo "$@" >{asked}; while [ "$1" != -- ]; do shift; done; shift; exec "$@"')
    assert result.returncode == 2 and "fork" in result.stderr, result.stderr
    needed = {"--scope", "--property=Delegate=yes", "--property=TasksMax=infinity"}
    assert needed <= set(asked.read_text().split())

    complaint = "Failed to connect to bus: No such file or directory"
    result = run(f"echo {complaint} >&2; exit 1")
    assert result.returncode == 125 and complaint in result.stderr


@pytest.mark.parametrize("status", ["warning", pytest.param("ok", marks=pytest.mark.root)])
def test_doctor_tries_the_limits(hutch, status):
    (found,) = (each for each in hutch.json("doctor")["checks"] if each["name"] == "limits")
    assert found["status"] == status and "--memory" in found["detail"]


def test_a_sandbox_without_limits_shows_its_use_and_has_stated_sizes(sandbox):
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE")
    assert sizes(sandbox) == pytest.approx([memory * n / 96 for n in (12, 8, 2, 1)], rel=0.01)
    script = "import time; a = b'x' * (30 << 20)\nwhile time.process_time() < 0.1: pass\n"
    holder = sandbox.popen("python3", "-c", script + "print('ready', flush=True); time.sleep(300)")
    read_until(holder.stdout, b"ready\n")
    used = usage(sandbox)
    assert 28 * MIB < used["memory"] < 200 * MIB and used["cpu_ms"] >= 50 and used["pids"] >= 2
    assert not (sandbox.folder / "local/cgroups.json").exists()
