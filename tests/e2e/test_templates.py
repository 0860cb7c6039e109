"""Running images: the overlay, the agent user, the three kinds of ids, and odd images."""

import hashlib
import json
import os
import subprocess
import tarfile
from pathlib import Path

import pytest

from harness import Terminal
from harness.images import busybox_entries, entry, import_tiny, symlink, tar_of, with_one_id

ROOT = ["--user", "root"]
IDS = [
    pytest.param("subordinate", marks=pytest.mark.subordinate),
    "single",
    pytest.param("range", marks=pytest.mark.root),
]


def import_with(hutch, ids, extra=()):
    import_tiny(hutch, extra=extra, preexec_fn=with_one_id if ids == "single" else None)


def import_layers(hutch, name, layers, env=()):
    """Imports lists of entries as a `docker save` archive."""
    tars = [tar_of(layer) for layer in layers]
    sums = [hashlib.sha256(tar).hexdigest() for tar in tars]
    config = {
        "os": "linux",
        "architecture": subprocess.check_output(
            ["dpkg", "--print-architecture"], text=True
        ).strip(),
        "config": {"Env": list(env)},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{digest}" for digest in sums]},
    }
    manifest = [{"Config": "config.json", "Layers": [f"{digest}.tar" for digest in sums]}]
    files = {f"{digest}.tar": tar for digest, tar in zip(sums, tars, strict=True)}
    files |= {"config.json": json.dumps(config), "manifest.json": json.dumps(manifest)}
    hutch.run("image", "import", "-", name, input=tar_of(entry(*file) for file in files.items()))


@pytest.mark.parametrize("ids", IDS)
def test_changes_last_in_one_sandbox_and_reach_no_other(hutch, ids):
    import_with(hutch, ids, [entry("opt/old", "old\n")])
    box = hutch.start("box", "--template", "tiny:latest")
    status = box.status()
    assert (status["template"], status["isolation"]["ids"]) == ("tiny", ids)
    assert box.sh("id -un; id -gn; pwd; echo $HOME $SHELL; hostname; touch ~/a b") == (
        "agent\nagent\n/workspace\n/home/agent /bin/sh\nbox\n"
    )
    install = "rm /opt/old; mkdir -m 0 /opt/new; echo x > /opt/new/f; chown 7:8 /opt/new /opt/new/f"
    box.sh(install, flags=ROOT)
    hutch.run("stop", "box")
    hutch.start("box")
    owner = "0:0" if ids == "single" else "7:8"
    assert box.sh("ls /opt; stat -c %u:%g /opt/new/f; ls ~ .", flags=ROOT, status=None).startswith(
        f"new\n{owner}\n"
    )
    fresh = hutch.run("run", "--template", "tiny", "--", "ls", "/opt", "/workspace")
    assert fresh.stdout.split() == ["/opt:", "old", "/workspace:"]
    hutch.run("rm", "box")
    assert list((hutch.home / "sandboxes").iterdir()) == []


@pytest.mark.parametrize("ids", [IDS[0], IDS[2]])
def test_root_inside_is_apart_from_agent_and_bound_by_the_sandbox(hutch, tmp_path, ids):
    """BusyBox's su, being setuid, stands in for sudo."""
    data = tmp_path / "data"
    data.mkdir()
    su = entry("sbin/su", Path("/bin/busybox").read_bytes(), mode=0o4755)
    import_with(hutch, ids, [su, entry("etc/passwd", "root::0:0::/:/bin/sh\n")])
    box = hutch.start("box", "--template", "tiny", "--mount", f"{data}:/data")
    assert box.exec("touch", "/etc/x", status=1).stderr.endswith("Permission denied\n")
    assert box.exec("/sbin/su", "-c", "id -u; touch /etc/x").stdout == "0\n"
    for attempt in (
        "mount -o remount,rw /data",
        "touch /data/x",
        "umount /proc/sys",
        "ip link set lo down",
        "cat /proc/1/environ",
        "echo x > /.hutch/hutch-guest",
        "mknod /disk b 8 0",
        "unshare -U true",
    ):
        assert box.exec("/sbin/su", "-c", attempt, status=None).returncode != 0, attempt
    assert box.sh("grep -c '^Seccomp:.2' /proc/self/status; ls /proc/self/fd") == "1\n0\n1\n2\n3\n"


def test_a_mounted_folder_is_the_callers_own(hutch, tmp_path):
    import_tiny(hutch)
    hutch.run(
        "run", "--template", "tiny", "--mount", f"{tmp_path}:/a/b:rw", "--", "touch", "/a/b/f"
    )
    assert (tmp_path / "f").stat().st_uid == os.geteuid()


def test_layers_stack_and_the_environment_is_honoured(hutch):
    empty = []
    layers = [
        [*busybox_entries(), entry("d/old", ""), entry("gone", ""), entry("n", "0")],
        empty,
        [entry("d/.wh..wh..opq", ""), entry("d/new", ""), entry(".wh.gone", "")],
        empty,
        *([entry("n", str(number))] for number in range(1, 120)),
        [entry("tools/hello", "#!/bin/sh\necho $WHO $KEPT $HOME", mode=0o755)],
    ]
    env = ["PATH=/tools:/bin", "WHO=image", "KEPT=a=b", "HOME=/root"]
    import_layers(hutch, "deep", layers, env)
    box = hutch.start("box", "--template", "deep", "-e", "WHO=user")
    assert box.sh("hello; ls /d; cat /n; test ! -e /gone") == "user a=b /home/agent\nnew\n119"
    assert box.call("shell_exec", command="echo $0")["stdout"] == "/bin/sh\n"
    with Terminal(hutch, "shell", "box") as terminal:
        terminal.type("echo $((6 * 7))\n")
        terminal.expect("42")


def test_a_musl_image_with_no_shell_and_no_etc(hutch, tmp_path):
    source = "#include <stdio.h>\n#include <pwd.h>\nint main() { puts(getpwuid(1000)->pw_name); }"
    program = tmp_path / "who"
    subprocess.run(["musl-gcc", "-xc", "-", "-o", program], input=source.encode(), check=True)
    (loader,) = Path("/lib").glob("ld-musl-*.so.1")
    files = [(f"lib/{loader.name}", loader), ("who", program)]
    archive = tar_of(entry(name, path.read_bytes(), mode=0o755) for name, path in files)
    hutch.run("image", "import", "-", "bare", input=archive)
    box = hutch.start("box", "--template", "bare")
    assert box.exec("/who").stdout == "agent\n"
    hutch.run("cp", program, box.path("copy"))
    assert box.exec("./copy").stdout == "agent\n"
    assert "/bin/sh" in hutch.run("shell", "box", status=127).stderr


def test_agent_comes_before_the_images_own_user(hutch):
    passwd = "root:x:0:0::/:/bin/sh\nagent:x:5:5::/:/bin/sh\nnode:x:1000:1000::/home/node:/bin/sh"
    import_tiny(hutch, extra=[entry("etc/passwd", passwd), entry("home/agent/kept", "")])
    result = hutch.run("run", "--template", "tiny", "--", "sh", "-c", "id -un; id -u node; ls ~")
    assert result.stdout == "agent\n1000\nkept\n"


def test_a_sandbox_with_broken_accounts_starts_and_can_be_mended(hutch):
    import_tiny(hutch)
    box = hutch.start("box", "--template", "tiny")
    box.sh("echo kept >work; rm /etc/passwd; mkdir /etc/passwd", flags=ROOT)
    hutch.run("stop", "box")
    hutch.start("box")
    assert box.sh("cat work; rmdir /etc/passwd", flags=ROOT) == "kept\n"


@pytest.mark.parametrize("ids", IDS)
def test_links_in_an_image_lead_nowhere_on_the_host(hutch, tmp_path, ids):
    outside = tmp_path / "outside"
    outside.mkdir()
    outside.chmod(0o777)
    (outside / "file").write_text("the host's")
    extra = [symlink(name, str(outside)) for name in ("tmp", "dev", "run", "home", "etc/sudoers.d")]
    extra += [symlink(f"etc/{name}", str(outside / "file")) for name in ("passwd", "resolv.conf")]
    extra += [entry("etc/group", type=tarfile.FIFOTYPE), symlink("workspace", "/proc/self/cwd")]
    import_with(hutch, ids, extra)
    script = "touch /tmp/a ~/b c; id -un; cat /etc/passwd /etc/resolv.conf"
    result = hutch.run("run", "--template", "tiny", "--", "sh", "-c", script)
    assert result.stdout.startswith("agent\n") and "the host's" not in result.stdout
    assert [path.read_text() for path in outside.iterdir()] == ["the host's"]


def test_the_network_works_under_policy(hutch, http_server):
    import_tiny(hutch)
    server = http_server({"/": "hello"})
    pins = ["--add-host", "good.example:127.0.0.1", "--add-host", "bad.example:127.0.0.1"]
    box = hutch.start("box", "--template", "tiny", "--allow", "good.example", *pins)
    for proxy in ("on", "off"):
        assert box.sh(f"wget -Y {proxy} -qO- http://good.example:{server.port}/") == "hello"
        assert box.sh(f"wget -Y {proxy} -qO- http://bad.example:{server.port}/", status=1) == ""


def test_a_sandbox_keeps_its_image_when_the_name_moves_on(hutch):
    import_tiny(hutch, extra=[entry("v", "1")])
    box = hutch.start("box", "--template", "tiny")
    hutch.run("stop", "box")
    import_tiny(hutch, extra=[entry("v", "2")], force=True)
    hutch.start("box", "--template", "tiny")
    assert box.sh("cat /v") == "1"
    assert hutch.run("run", "--template", "tiny", "--", "cat", "/v").stdout == "2"


def test_a_missing_image_says_how_to_get_it(hutch):
    for name, words in [("base", "image build base"), ("registry.example.com/a:1", "image pull")]:
        error = hutch.error("start", "box", "--template", name)
        assert error["code"] == "not_found" and words in error["hint"]
    assert hutch.error("start", "--template", "../x", status=None)["code"] == "invalid_argument"
    assert hutch.json("ls") == []
