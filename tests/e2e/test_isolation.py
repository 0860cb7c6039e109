"""What a sandbox can and cannot see or do, for an ordinary caller and for root."""

import errno
import json
import os
import platform
import signal
import socket
import stat
import subprocess
from pathlib import Path

import pytest

from harness import wait_until

RANGE_BASE = 0x70000000
CAP_NET_ADMIN, CAP_SYS_PTRACE, CAP_SYS_ADMIN = 12, 19, 21
CALL_NUMBERS = {"io_uring_setup": 425, "clone3": 435, "fchmodat2": 452} | {
    "x86_64": {"keyctl": 250, "bpf": 321, "perf_event_open": 298, "userfaultfd": 323, "ioctl": 16},
    "aarch64": {"keyctl": 219, "bpf": 280, "perf_event_open": 241, "userfaultfd": 282, "ioctl": 29},
}[platform.machine()]

# Prints the errno of each statement in its arguments, or 0.
ATTEMPT = """
import ctypes, json, os, socket, sys
libc = ctypes.CDLL(None, use_errno=True)
def call(*arguments):
    if libc.syscall(*(ctypes.c_long(a) if isinstance(a, int) else a for a in arguments)) < 0:
        raise OSError(ctypes.get_errno(), "")
def attempt(statement):
    try:
        exec(statement)
        return 0
    except OSError as error:
        return error.errno
print(json.dumps([attempt(statement) for statement in sys.argv[1:]]))
"""

CALLERS = ["ordinary", pytest.param("root", marks=pytest.mark.root)]
for_both_callers = pytest.mark.parametrize("caller", CALLERS)
for_both_users = pytest.mark.parametrize("user", ["agent", "root"])


def attempt(sandbox, *statements, user="agent"):
    command = ("python3", "-c", ATTEMPT, *statements)
    return json.loads(sandbox.exec(*command, flags=("--user", user)).stdout)


@pytest.fixture(scope="module", params=CALLERS)
def box(module_hutch):
    """One sandbox for the tests that only look."""
    return module_hutch.start("box", env={"HOST_ONLY": "host-secret"})


@pytest.fixture
def folder(tmp_path):
    path = tmp_path / "data"
    path.mkdir()
    (path / "note").write_text("from the host")
    return path


def test_status_reports_the_isolation_that_is_in_force(box):
    report = box.status()["isolation"]
    inside, outside, count = map(int, box.sh("cat /proc/self/uid_map").split())
    if os.geteuid() == 0:
        assert (report["ids"], inside, outside, count) == ("range", 0, RANGE_BASE, 65536)
    else:
        assert (report["ids"], inside, outside, count) == ("single", 1000, os.geteuid(), 1)
        assert "one user id" in " ".join(report["notes"])
    assert (report["seccomp"], report["nested"], len(report["namespaces"])) == (True, False, 7)
    kinds = ("user", "mnt", "pid", "net", "ipc", "uts", "cgroup")
    links = [f"/proc/self/ns/{kind}" for kind in kinds]
    theirs = box.exec("readlink", *links).stdout.split()
    assert len(theirs) == 7 and not set(theirs) & {os.readlink(link) for link in links}


def test_the_sandbox_is_a_usable_machine(box):
    assert box.sh("id; hostname; cat /etc/hostname").splitlines() == [
        "uid=1000(agent) gid=1000(agent) groups=1000(agent)",
        "box",
        "box",
    ]
    box.sh(
        """set -e
        for d in /home/agent /workspace /tmp /var/tmp /dev/shm /run /run/user/1000; do
            touch $d/probe; rm $d/probe
        done
        getent hosts localhost box; grep -q ^ID= /etc/os-release; echo x >/dev/stdout
        grep -qE '^[0-9a-f]{32}$' /etc/machine-id; awk 'BEGIN {}'; fc-list | grep -q ."""
    )
    assert box.sh("getconf _NPROCESSORS_ONLN") == f"{os.cpu_count()}\n"
    assert box.exec("bash", "-lc", "echo $PATH").stdout == box.sh("echo $PATH")
    assert attempt(
        box,
        "s = socket.create_server(('127.0.0.1', 80)); socket.create_connection(('localhost', 80))",
        "os.openpty()",
        "import ssl; assert ssl.create_default_context().get_ca_certs()",
        "import threading; t = threading.Thread(); t.start(); t.join()",
    ) == [0, 0, 0, 0]


@for_both_users
def test_the_hosts_files_are_out_of_sight(box, user, folder):
    hidden = [folder, Path.home(), box.hutch.home, "/root", "/etc/shadow", "/etc/ssl/private"]
    hidden += ["/sys/class", "/var/log", "/dev/kmsg", "/.hutch/../../tmp/checkout"]
    results = attempt(box, *(f"os.lstat({str(path)!r})" for path in hidden), user=user)
    assert results == [errno.ENOENT] * len(hidden)
    assert box.sh("cut -d: -f1 /etc/passwd").split() == ["root", "agent", "nobody"]


@for_both_users
def test_the_hosts_environment_and_processes_are_out_of_sight(box, user):
    script = "env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline; true"
    seen = box.sh(script, flags=("--user", user))
    assert "hutch-guest" in seen
    for secret in ("host-secret", str(box.hutch.home), "pytest", "hutch-keeper"):
        assert secret not in seen.replace(script, "")
    assert box.exec("sh", "-c", "ls /proc/$$/fd", flags=("--user", user)).stdout == "0\n1\n2\n"


def test_the_hosts_servers_are_out_of_reach(box, host_address):
    with socket.create_server(("0.0.0.0", 0)) as tcp, socket.socket(socket.AF_UNIX) as abstract:
        name = f"\0hutch-test-{os.getpid()}"
        abstract.bind(name)
        abstract.listen()
        port = tcp.getsockname()[1]
        assert attempt(
            box,
            f"socket.create_connection(('127.0.0.1', {port}), 5)",
            f"socket.socket(socket.AF_UNIX).connect({name!r})",
            f"socket.create_connection(({host_address!r}, {port}), 5).recv(1)",
        ) == [errno.ECONNREFUSED, errno.ECONNREFUSED, errno.ECONNRESET]


@for_both_users
def test_only_the_sandboxs_own_filesystems_are_writable(box, user):
    mounts = [line.split() for line in box.sh("cat /proc/self/mountinfo").splitlines()]
    assert {fields[4] for fields in mounts if not fields[5].startswith("ro,")} == {
        *("/home/agent", "/workspace", "/tmp", "/var/tmp", "/run"),
        *("/dev/shm", "/dev/pts", "/proc", "/.hutch/runtime"),
    }
    assert all("nosuid" in fields[5] for fields in mounts)
    paths = ["/usr/x", "/etc/x", "/x", "/dev/x", "/etc/hosts"]
    assert set(attempt(box, *(f"open({p!r}, 'w')" for p in paths), user=user)) == {errno.EROFS}


@for_both_users
def test_the_guest_is_shielded(box, user):
    assert attempt(
        box,
        "open('/proc/1/mem')",
        "open('/proc/1/environ')",
        "os.readlink('/proc/1/fd/2')",
        "os.readlink('/proc/1/exe')",
        user=user,
    ) == [errno.EACCES] * 4  # fmt: skip


def test_the_guest_runs_from_a_read_only_mount(box):
    # Under this name a command is the guest's own program, whatever file that is.
    assert "a part of Hutch" in box.exec("/proc/self/exe", status=2).stderr
    (guest,) = box.hutch.processes("hutch-guest")
    assert os.statvfs(f"/proc/{guest.pid}/exe").f_flag & os.ST_RDONLY


@for_both_users
def test_commands_lack_the_capabilities_that_would_undo_the_isolation(box, user):
    lines = box.sh("cat /proc/self/status", flags=("--user", user)).splitlines()
    status = {name: value.strip() for name, _, value in (line.partition(":") for line in lines)}
    for capability in (CAP_SYS_ADMIN, CAP_NET_ADMIN, CAP_SYS_PTRACE):
        assert not int(status["CapBnd"], 16) >> capability & 1
    assert int(status["CapPrm"], 16) == (int(status["CapBnd"], 16) if user == "root" else 0)
    assert (int(status["CapAmb"], 16), status["NoNewPrivs"], status["Seccomp"]) == (0, "1", "2")


def test_root_inside_can_change_owners_and_users(box):
    script = "id -u; touch owned; chown 12:34 owned; stat -c %u:%g owned; setpriv --reuid 12 id -u"
    expected = ["0", "12:34", "12"] if os.geteuid() == 0 else ["0", "0:0", "0"]
    assert box.sh(script, flags=("--user", "root")).split() == expected


def test_the_filter_refuses_risky_calls(box):
    absent = ("keyctl", "bpf", "perf_event_open", "userfaultfd", "io_uring_setup", "clone3")
    results = attempt(box, *(f"call({CALL_NUMBERS[name]}, 0, 0, 0, 0, 0)" for name in absent))
    assert results == [errno.ENOSYS] * len(absent)

    # The kernel would ignore the upper half of this request, which is TIOCSTI.
    requests = (0x5412, 0x5412 | 1 << 32)
    typing = (f"call({CALL_NUMBERS['ioctl']}, 1, {request}, b'x')" for request in requests)
    assert attempt(box, *typing) == [errno.EPERM] * 2

    families = range(1, 46)
    results = attempt(box, *(f"socket.socket({family}, socket.SOCK_DGRAM)" for family in families))
    allowed = {f for f, result in zip(families, results, strict=True) if result == 0}
    assert allowed - {socket.AF_INET6} == {socket.AF_UNIX, socket.AF_INET, socket.AF_NETLINK}


def test_a_command_can_trace_its_own_children(box):
    script = """
import ctypes, os, signal
if (child := os.fork()) == 0:
    os._exit(1) if ctypes.CDLL(None).ptrace(0, 0, 0, 0) else os.execv("/bin/true", ["true"])
print(os.WSTOPSIG(os.waitpid(child, 0)[1]) == signal.SIGTRAP)
os.kill(child, signal.SIGKILL)
"""
    assert box.exec("python3", "-c", script).stdout == "True\n"


@for_both_users
def test_commands_cannot_create_user_namespaces(box, user):
    result = box.exec("unshare", "--user", "true", flags=("--user", user), status=1)
    assert "not permitted" in result.stderr


@for_both_callers
def test_nested_allows_namespaces_but_not_remounting(hutch, folder, caller):
    sandbox = hutch.start("box", "--nested", "--mount", f"{folder}:/data")
    assert sandbox.status()["isolation"]["nested"]
    script = """
        echo $$; mount -t tmpfs none /mnt && touch /mnt/x && echo mounted
        mount -o remount,bind,rw /data; touch /data/x
        mount -o remount,bind,rw /usr; test -w /usr || echo read-only"""
    nested = ("unshare", "--map-root-user", "--mount", "--pid", "--fork", "--mount-proc")
    assert sandbox.exec(*nested, "sh", "-c", script).stdout.split() == ["1", "mounted", "read-only"]
    assert not (folder / "x").exists()


@for_both_callers
def test_a_mount_is_read_only_unless_asked(hutch, folder, caller):
    folder.chmod(0o700)
    mounts = (folder, f"{folder}:/data:rw", f"{folder}/note:/workspace/deep/er/note")
    sandbox = hutch.start("box", *(word for mount in mounts for word in ("--mount", mount)))
    assert sandbox.sh('cat "$1/note" deep/er/note', folder) == "from the host" * 2
    for user in ("agent", "root"):
        writes = (f"open('{folder}/new', 'w')", "open('deep/er/note', 'w')")
        assert attempt(sandbox, *writes, user=user) == [errno.EROFS] * 2
    sandbox.sh("echo made inside >/data/new; touch deep/er/beside")
    assert (folder / "new").read_text() == "made inside\n"
    assert (folder / "new").stat().st_uid == os.geteuid()


def test_mounts_nest_in_any_order(hutch, folder, tmp_path):
    (tmp_path / "outer/inner").mkdir(parents=True)
    mounts = ("--mount", f"{folder}:/data/inner", "--mount", f"{tmp_path}/outer:/data")
    assert hutch.run("run", *mounts, "--", "cat", "/data/inner/note").stdout == "from the host"


@pytest.mark.root
def test_a_mount_is_read_only_throughout_and_ignores_later_mounts(hutch, folder):
    def mount(*args):
        subprocess.run(["mount", *args], check=True)

    (folder / "early").mkdir()
    (folder / "late").mkdir()
    mount("--bind", "--make-shared", folder, folder)
    try:
        mount("-t", "tmpfs", "none", folder / "early")
        (folder / "early/file").touch()
        sandbox = hutch.start("box", "--mount", f"{folder}:/data")
        mount("-t", "tmpfs", "none", folder / "late")
        (folder / "late/file").touch()
        assert attempt(
            sandbox,
            "open('/data/early/file')",
            "open('/data/early/file', 'w')",
            "open('/data/late/file')",
        ) == [0, errno.EROFS, errno.ENOENT]
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


@pytest.mark.root
def test_roots_writable_mount_keeps_the_owner_and_takes_no_setuid_file(hutch, folder):
    os.chown(folder, 4321, 4322)
    sandbox = hutch.start("box", "--mount", f"{folder}:/data:rw")
    sandbox.sh("touch /data/new; chmod 755 /data/new")
    assert attempt(
        sandbox,
        "os.chmod('/data/new', 0o4755)",
        "os.fchmod(os.open('/data/new', os.O_RDONLY), 0o2755)",
        f"call({CALL_NUMBERS['fchmodat2']}, -100, b'/data/new', 0o4755, 0)",
        "os.open('/data/other', os.O_CREAT, 0o4755)",
        "os.open('/data', os.O_TMPFILE | os.O_WRONLY, 0o4755)",
        "os.mknod('/data/other', 0o104755)",
        "os.setxattr('/data/new', 'security.capability', bytes(20))",
    ) == [*[errno.EPERM] * 6, errno.EOPNOTSUPP]
    made = (folder / "new").stat()
    assert (made.st_uid, made.st_gid, stat.S_IMODE(made.st_mode)) == (4321, 4322, 0o755)
    assert not (folder / "other").exists()
    hutch.run("cp", folder / "note", sandbox.path("/data/copy"))
    assert (folder / "copy").read_text() == "from the host"


@pytest.mark.root
def test_root_is_refused_a_writable_mount_that_cannot_be_idmapped(hutch, folder):
    subprocess.run(["mount", "-t", "ramfs", "none", folder], check=True)
    try:
        (folder / "note").write_text("plain")
        assert "idmapped" in hutch.error("start", "box", "--mount", f"{folder}:/data:rw")["message"]
        result = hutch.run("run", "--mount", f"{folder}:/data", "--", "cat", "/data/note")
        assert result.stdout == "plain"
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def test_root_of_a_user_namespace_gets_one_id(hutch):
    command = ["unshare", "-r", hutch.program, "run", "--", "cat", "/proc/self/uid_map"]
    result = subprocess.run(command, env=hutch.env, capture_output=True, check=True, timeout=60)
    assert result.stdout.split() == [b"1000", b"0", b"1"]


def test_mounts_that_would_let_the_workload_out_are_refused(hutch, tmp_path):
    hutch.start("other")
    (tmp_path / "link").symlink_to(hutch.home)
    os.mkfifo(tmp_path / "pipe")
    state = (hutch.home, hutch.home.parent, hutch.home / "sandboxes", tmp_path / "link")
    for source in ("/", "/run", "/var/run", "/proc", "/sys/kernel", "/dev/shm", *state):
        error = hutch.error("start", "box", "--mount", f"{source}:/data")
        assert error["code"] == "denied" and "must not see" in error["message"], source
        assert error["hint"]
    assert hutch.error("start", "box", "--mount", f"{tmp_path}/pipe:/data")["code"] == "denied"
    assert [each["name"] for each in hutch.json("ls")] == ["other"]


def test_bad_mount_targets_are_refused(hutch, folder):
    reserved = (["/"], ["/proc/x"], ["/dev"], ["/usr"], ["/.hutch/x"], ["/data/../proc"])
    for targets in (*reserved, ["/bin/x"], ["/data", "/data/"]):
        mounts = zip((folder, folder / "note"), targets, strict=False)
        flags = (f"--mount={source}:{target}" for source, target in mounts)
        error = hutch.error("start", "box", *flags, status=None)
        assert error["code"] == "invalid_argument" and error["hint"], targets
    assert hutch.json("ls") == []


@for_both_callers
def test_a_link_left_by_the_workload_does_not_move_a_mount(hutch, folder, tmp_path, caller):
    (tmp_path / "elsewhere").mkdir()
    sandbox = hutch.start("box", "--mount", f"{folder}:/workspace/a/b")
    sandbox.sh('mv a moved; ln -s "$1" a', tmp_path / "elsewhere")
    hutch.run("stop", "box")
    assert "symbolic link" in hutch.error("start", "box", status=None)["message"]
    assert not list((tmp_path / "elsewhere").iterdir())


@for_both_callers
@pytest.mark.parametrize("swapped", ["a", "a/b"])
def test_a_link_left_by_the_workload_does_not_change_what_is_mounted(
    hutch, folder, tmp_path, caller, swapped
):
    (folder / "a/b").mkdir(parents=True)
    (tmp_path / "private/b").mkdir(parents=True)
    sandbox = hutch.start("box", f"--mount={folder}:/outer:rw", f"--mount={folder}/a/b:/inner")
    sandbox.sh('cd /outer; mv "$1" moved; ln -s "$2" "$1"', swapped, tmp_path / "private")
    hutch.run("stop", "box")
    error = hutch.error("start", "box", status=None)
    assert error["code"] == "denied" and "symbolic link" in error["message"] and error["hint"]


@for_both_callers
def test_a_respawned_keeper_lends_a_browsers_folder_read_only(hutch, folder, caller):
    program = folder / "chrome"
    program.write_text("#!/bin/sh\necho the lent program ran >&2; exit 1\n")
    program.chmod(0o700)
    sandbox = hutch.start("box")
    assert attempt(sandbox, f"open('{folder}/note')") == [errno.ENOENT]
    (keeper,) = hutch.processes("hutch-keeper")
    os.kill(keeper.pid, signal.SIGKILL)
    wait_until(lambda: {each.pid for each in hutch.processes("hutch-keeper")} - {keeper.pid})

    for _ in range(2):
        error = hutch.error("browser", "start", "--session-id=box", env={"HUTCH_CHROMIUM": program})
        assert "the lent program ran" in error["message"]
    reads_and_writes = (f"open('{folder}/note')", f"open('{folder}/note', 'w')")
    assert attempt(sandbox, *reads_and_writes) == [0, errno.EROFS]
    assert sandbox.sh("cat /proc/self/mountinfo").count(f" {folder} ro,") == 1
