"""A workload that deletes or locks the folders that Hutch relies on."""

import pytest

from harness.images import import_tiny, with_one_id

FOLDERS = "/home/agent /workspace /tmp/.hutch/ /run/user/1000 /tmp"
DAMAGE = {
    "deleted": f"rm -rf {FOLDERS} /home /run/* /tmp/.hutch",
    "locked": f"chmod 000 {FOLDERS} /home /run /dev/shm",
    "replaced": "for f in /home/agent /workspace /tmp/.hutch; do rm -rf $f; echo mine > $f; done",
}
USE = "touch ~/a b /tmp/c /dev/shm/d $XDG_RUNTIME_DIR/e && cat $SSL_CERT_FILE | wc -c"


def give_secret(hutch):
    options = ["--sandbox=box", "--host=api.test", "--env=TOKEN"]
    hutch.run("secret", "set", "api", *options, input="value")


@pytest.mark.parametrize(
    "kind",
    ["host", "one id", "image", pytest.param("root's image", marks=pytest.mark.root)],
)
def test_commands_and_tools_go_on(hutch, tmp_path, kind):
    if kind != "host":
        import_tiny(hutch, preexec_fn=with_one_id if kind == "one id" else None)
    give_secret(hutch)
    box = hutch.start("box", "--template", "host" if kind == "host" else "tiny")
    bundle = box.sh(USE)
    assert int(bundle) > 100
    (tmp_path / "sent").write_text("sent")
    for name, damage in DAMAGE.items():
        box.exec("sh", "-c", damage, flags=["--user", "root"], status=None)
        assert box.sh(USE) == bundle, name
        box.exec("sh", "-c", damage, flags=["--user", "root"], status=None)
        box.call("file_write", path="~/note", content=name)
        hutch.run("cp", tmp_path / "sent", "box:")
        assert box.call("shell_exec", command="cat ~/note sent")["stdout"] == name + "sent"
    if kind != "host":
        assert box.sh("cat /workspace.moved-* | uniq") == "mine\n"


@pytest.mark.parametrize("place", ["/home/agent", "/workspace"])
def test_a_mounted_folder_keeps_its_mode(hutch, tmp_path, place):
    folder = tmp_path / "own"
    folder.mkdir(0o500)
    hutch.run("run", "--mount", f"{folder}:{place}:rw", "--", "true")
    assert folder.stat().st_mode & 0o777 == 0o500


def test_a_display_outlasts_the_emptying_of_tmp_and_the_home(hutch):
    start = ["browser", "start", "--session-id", "box", "--live", "--size", "640x480"]
    box = hutch.start("box")
    hutch.run(*start)
    empty = "find /tmp /home/agent /workspace /run -mindepth 1 -delete; chmod 000 ~ /tmp"
    for _ in range(2):
        box.sh(empty)
        box.sh("test -S /tmp/.hutch/run/vnc.sock")
        box.call("browser_navigate", url="data:text/html,<p>still here")
        assert box.call("computer_screenshot")["image"]["width"] == 640
        assert "still here" in box.call("browser_read", format="text")["text"]
        hutch.run("browser", "stop", "box")
        box.sh(empty)
        hutch.run(*start)


def test_an_overlay_that_was_once_volatile_is_mounted_again(hutch):
    import_tiny(hutch, preexec_fn=with_one_id)
    box = hutch.start("box", "--template", "tiny")
    box.sh("echo work > note")
    hutch.run("stop", "box")
    work = box.folder / "local/work/work"
    work.chmod(0o700)
    (work / "incompat/volatile").mkdir(parents=True)
    (work / "incompat/volatile/dirty").touch()
    assert hutch.start("box").sh("cat note") == "work\n"
