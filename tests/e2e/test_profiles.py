"""Persistent profiles: what they keep, their one user at a time, and `hutch profile`."""

import json
import os
import signal
import stat

import pytest

from harness import MockServer, Response, processes, read_until, wait_until
from harness.browser import Browser, Cdp

on_both_engines = pytest.mark.parametrize("engine", ["shell", "full"])


@pytest.fixture
def site():
    routes = {
        "/": lambda request: f"<body>{request.headers.get('Cookie', '')}",
        "/login": Response("ok", headers={"Set-Cookie": "session=1; HttpOnly; SameSite=Strict"}),
    }
    with MockServer(routes) as server:
        yield server


def start(hutch, name, *args, engine="shell"):
    return Browser(hutch, name, "--profile-id", "work", "--engine", engine, *args)


def users(hutch):
    return {each["id"]: each["in_use_by"] for each in hutch.json("profile", "ls")}


@on_both_engines
def test_state_set_just_before_a_stop_is_there_in_another_sandbox(hutch, site, engine):
    options = ["--host-port", site.port, "--url", site.url]
    first = start(hutch, "first", *options, engine=engine)
    with Cdp(first.cdp_url) as cdp:
        cdp.evaluate("""fetch("/login").then(() => {
            document.cookie = "lasting=2; max-age=3600";
            localStorage.note = "kept"; })""")
        cdp.call("Target.createTarget", url=f"{site.url}/?old-tab")
    hutch.run("browser", "stop", "first")
    assert not first.folder.exists()

    second = start(hutch, "second", *options, "--profile-mode", "persistent", engine=engine)
    with Cdp(second.cdp_url) as cdp:
        assert [tab["url"] for tab in cdp.tabs()] == [f"{site.url}/"]
        sent = cdp.evaluate("document.body.innerText")
        assert sorted(sent.split("; ")) == ["lasting=2", "session=1"]
        assert cdp.evaluate("[localStorage.note, document.cookie]") == ["kept", "lasting=2"]
        cookies = {each["name"]: each for each in cdp.call("Storage.getCookies")["cookies"]}
        assert (cookies["session"]["session"], cookies["session"]["sameSite"]) == (True, "Strict")


def test_one_user_at_a_time_through_a_keepers_crash(hutch):
    box = hutch.start("research")
    browser = start(hutch, "research")
    browser.kill_keeper()
    refusal = {
        "code": "unavailable",
        "message": 'profile "work" is in use by sandbox "research"',
        "hint": "hutch browser stop research",
    }
    assert hutch.error("browser", "start", "--profile-id", "work") == refusal
    assert hutch.error("profile", "rm", "work") == refusal
    assert users(hutch) == {"work": "research"}
    assert "research" in hutch.run("profile", "ls").stdout

    hutch.run("browser", "stop", "research")
    assert box.sh("ls -A /.hutch/profile") == ""
    assert users(hutch) == {"work": None}
    start(hutch, "other")
    hutch.run("stop", "other")
    hutch.run("profile", "rm", "work")
    assert not list((hutch.home / "profiles").iterdir())
    assert hutch.error("profile", "rm", "work")["code"] == "not_found"


def test_it_stays_in_use_while_a_process_has_the_folder_open(hutch):
    box = hutch.start("box")
    start(hutch, "box")
    squatter = box.popen("sh", "-c", "cd /.hutch/profile && echo in && exec sleep 300")
    read_until(squatter.stdout, b"in\n")
    assert "a process still uses" in hutch.error("browser", "stop", "box")["message"]
    assert users(hutch) == {"work": "box"}
    squatter.terminate()
    squatter.wait(15)
    hutch.run("browser", "stop", "box")
    assert users(hutch) == {"work": None}


@on_both_engines
def test_one_left_by_a_killed_sandbox_opens(hutch, engine):
    start(hutch, "killed", engine=engine)
    guests = hutch.processes("hutch-guest")
    for guest in guests:
        os.kill(guest.pid, signal.SIGKILL)
    wait_until(lambda: not any(processes.alive(guest.pid) for guest in guests))
    # With no --engine, a profile gets the full one.
    choice = [] if engine == "full" else ["--engine", engine]
    browser = Browser(hutch, "next", "--profile-id", "work", *choice)
    assert (browser.service()["engine"], browser.service()["profile_id"]) == (engine, "work")
    with Cdp(browser.cdp_url) as cdp:
        assert [tab["url"] for tab in cdp.tabs()] == ["about:blank"]


@pytest.mark.parametrize(
    "options",
    [
        ["--profile-mode", "persistent"],
        ["--profile-mode", "ephemeral", "--profile-id", "work"],
        ["--profile-id", "../work"],
    ],
)
def test_bad_options_leave_nothing(hutch, options):
    error = hutch.error("browser", "start", *options, status=None)
    assert error["code"] == "invalid_argument"
    assert "--profile-id" in error["message"]
    assert hutch.json("ls") == hutch.json("profile", "ls") == []


def test_a_record_from_a_newer_hutch_is_refused_and_kept(hutch):
    folder = hutch.home / "profiles/work"
    (folder / "data").mkdir(parents=True)
    (folder / "data/precious").touch()
    (folder / "profile.json").write_text(json.dumps({"version": 2}))
    assert 'profile "work"' in hutch.error("browser", "start", "--profile-id", "work")["message"]
    assert hutch.json("profile", "ls")[0]["detail"]
    assert (folder / "data/precious").exists()


@pytest.mark.parametrize("caller", ["ordinary", pytest.param("root", marks=pytest.mark.root)])
def test_what_a_workload_leaves_is_harmless_on_the_host(hutch, tmp_path, caller):
    (tmp_path / "precious").touch()
    browser = start(hutch, "box")
    for user in ["agent", "root"]:
        plant = f"""cd /.hutch/profile; cp /bin/true {user}; chown 0:0 {user}; chmod 6755 {user}
            ln -s {tmp_path} link-{user}; mkdir -m 0 shut-{user}"""
        browser.sh(plant, flags=("--user", user))
    hutch.run("browser", "stop", "box")
    folder = hutch.home / "profiles/work"
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    for name in ["agent", "root"]:
        info = (folder / "data" / name).stat()
        assert 0 not in (info.st_uid, info.st_gid)
    hutch.run("profile", "rm", "work")
    assert not folder.exists()
    assert (tmp_path / "precious").exists()


def test_links_left_in_a_profile_do_not_reach_the_next_sandboxs_files(hutch):
    start(hutch, "first").sh("""cd /.hutch/profile; mkdir shut; ln -s /workspace shut/link
        chmod 500 shut; ln -s /workspace/precious hutch-session-cookies.json""")
    hutch.run("browser", "stop", "first")
    box = hutch.start("second")
    box.sh("echo mine >precious")
    assert start(hutch, "second").sh("ls -A /.hutch/profile/shut") == ""
    hutch.run("browser", "stop", "second")
    assert box.sh("cat precious") == "mine\n"
