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


def linger(lease_ms):
    box = Hutch.sandbox(name="box", lease_ms=int(lease_ms))
    print("ready", flush=True)
    for line in sys.stdin:
        print(box.exec(line).stdout, end="", flush=True)


scenario = globals()[sys.argv[1]](*sys.argv[2:])
if scenario:
    asyncio.run(scenario)
