"""Uses the installed Python SDK. Usage: sdk_python.py SCENARIO [ARGUMENT...]"""

import asyncio
import os
import signal
import sys
from pathlib import Path

import hutch
from hutch import AsyncHutch, Hutch


def refusal(kind, call, *args, **options):
    try:
        call(*args, **options)
    except kind as error:
        return error
    raise AssertionError(f"no {kind.__name__}")


def commands_and_files(box):
    result = box.exec("echo $A; echo no >&2; exit 3", env={"A": "é"})
    assert (result.exit_code, result.stdout, result.stderr) == (3, "é\n", "no\n")
    data = os.urandom(3 << 20)
    assert box.exec(["cat"], input=data).stdout_bytes == data
    assert box.exec(["true"], input=data).exit_code == 0
    assert box.exec("sleep 300", timeout_ms=100).timed_out
    missing = box.exec(["absent"])
    assert missing.exit_code == 127 and "absent" in missing.stderr

    with box.spawn(
        r"printf 'a\360\237'; read x; printf '\230\200'; sleep 300", stdin=True
    ) as running:
        outputs = iter(running)
        assert next(outputs).text == "a"
        running.write("\n")
        assert next(outputs).text == "😀"
        running.signal(signal.SIGTERM)
        assert running.wait().exit_code == 128 + signal.SIGTERM

    box.files.write("a b/日本&?#.txt", "text\r\n")
    assert box.files.read("/workspace/a b/日本&?#.txt") == "text\r\n"
    Path("up").write_bytes(data)
    box.files.upload("up", "big")
    box.files.download("big", "down")
    assert Path("down").read_bytes() == data
    assert [entry["name"] for entry in box.files.list()["entries"]] == ["a b", "big"]
    assert refusal(hutch.NotFoundError, box.files.download, "absent", "down").code == "not_found"
    assert Path("down").read_bytes() == data
    assert "colour" in str(refusal(hutch.InvalidArgumentError, box.call, "file_list", colour=1))

    assert box.exec(["cat", "big"], max_bytes=len(data)).stdout_bytes == data
    assert box.files.read_bytes("big", max_bytes=len(data)) == data
    refusal(hutch.TooLargeError, box.files.read, "big", max_bytes=len(data) - 1)
    refusal(hutch.TooLargeError, box.exec, "cat big; echo >&2", max_bytes=len(data))
    refusal(hutch.TooLargeError, box.exec, ["yes"], input=data, max_bytes=1000)


def blocking():
    with Hutch() as client:
        commands_and_files(client.sandbox(name="gone"))
        client.sandbox(name="kept", keep=True)
        with client.connect("kept") as again:
            again.files.write("f", "1")
    refusal(hutch.NotFoundError, Hutch.connect, "gone")
    with Hutch.browser(profile_id="work", engine="shell") as browser:
        page = browser.connect_playwright().contexts[0].new_page()
        page.set_content("<button onclick='document.title = 42'>Go</button>")
        page.click("button")
        assert browser.call("browser_evaluate", expression="document.title") == {"value": "42"}
        assert browser.screenshot().startswith(b"\x89PNG")
        browser.control("human")
        refusal(hutch.HumanHasControlError, browser.screenshot)
        refusal(hutch.HutchTimeoutError, browser.wait_for_handback, 50)
    with Hutch() as client:
        assert [profile["id"] for profile in client.profiles()] == ["work"]
        client.remove_profile("work")
        assert client.profiles() == []


async def take_turns(browser):
    while True:
        for who in ("human", "agent"):
            await browser.control(who)


async def concurrent():
    async with AsyncHutch.browser() as browser:
        page = await (await browser.connect_playwright()).contexts[0].new_page()
        assert await page.evaluate("6 * 7") == 42
        results = await asyncio.gather(*(browser.exec(f"echo {n}") for n in range(20)))
        assert [int(result.stdout) for result in results] == list(range(20))
        person = asyncio.create_task(take_turns(browser))
        await browser.wait_for_handback(60_000)
        person.cancel()


def ownership():
    with Hutch() as first:
        box = first.sandbox(name="shared")
        box.files.write("f", "1")
        with Hutch.sandbox(name="shared") as guest:
            assert guest.files.read("f") == "1"
        refusal(hutch.AlreadyExistsError, first.sandbox, name="shared", must_be_new=True)
        refusal(hutch.AlreadyExistsError, first.sandbox, name="shared", keep=True)
        refusal(hutch.InvalidArgumentError, first.sandbox, keep=True, lease_ms=1000)
        stubborn = box.spawn("trap '' TERM HUP; echo up; exec sleep 300", detach=True)
        next(iter(stubborn))
        assert box.stop(timeout_ms=100)["ended"]
        box.start()
        Path("private").touch(0o600)
        box.files.download("f", "private")
        assert (Path("private").read_text(), Path("private").stat().st_mode & 0o777) == ("1", 0o600)
    refusal(hutch.NotFoundError, Hutch.connect, "shared")


def work():
    """Leaves a file in one of two sandboxes, and closes them at the end of its input."""
    with Hutch() as client:
        client.sandbox(name="untouched")
        client.sandbox(name="box").files.write("f", "work")
        print("ready", flush=True)
        sys.stdin.read()


def prune():
    with Hutch() as client:
        assert client.prune(older_than_ms=3600_000, yes=True)["sandboxes"] == []
        assert [sandbox["name"] for sandbox in client.prune()["sandboxes"]] == ["box"]
        assert client.prune(yes=True)["deleted"]


def linger(lease_ms):
    box = Hutch.sandbox(name="box", lease_ms=int(lease_ms))
    box.files.write("f", "goes with the lease that was chosen")
    print("ready", flush=True)
    for line in sys.stdin:
        print(box.exec(line).stdout, end="", flush=True)


scenario = globals()[sys.argv[1]](*sys.argv[2:])
if scenario:
    asyncio.run(scenario)
