"""What a person typed to sign in is not kept by Chromium, for the agent to look at."""

import base64
import io
import json

import pytest
from PIL import Image

from harness import wait_until
from harness.browser import Browser

FORM = """<form method=post action=/in><input name=user autofocus>
    <input name=password type=password><button>Go</button></form>"""
BLUE = (0, 0, 255)


@pytest.mark.parametrize("profile", ["fresh", "existing"])
def test_chromium_offers_to_save_nothing(hutch, http_server, profile):
    site = http_server({"/": FORM, "/in": "<title>in</title><body bgcolor=blue>"})
    options = ["--live", "--size", "800x600", "--url", site.url]
    box = hutch.start("web", "--host-port", site.port)
    if profile == "existing":
        options += ["--profile-id", "work"]
        Browser(hutch, "web", "--profile-id", "work")
        hutch.run("browser", "stop", "web")
        file = hutch.home / "profiles/work/data/Default/Preferences"
        old = {"credentials_enable_service": True, "intl": {"accept_languages": "fi"}}
        file.write_text(json.dumps(json.loads(file.read_text()) | old))
    Browser(hutch, "web", *options)

    def evaluate(expression):
        return box.call("browser_evaluate", expression=expression)["value"]

    assert evaluate("document.hasFocus()")
    box.call("computer_type", text="ada\tHunter2!x\n")
    wait_until(lambda: any(b"Hunter2" in each.body for each in site.requests), "the login")
    wait_until(lambda: evaluate("document.title + document.readyState") == "incomplete")
    image = box.call("computer_wait", ms=0, screenshot=True)["image"]
    page = Image.open(io.BytesIO(base64.b64decode(image["data"]))).convert("RGB")
    assert [colour for _, colour in page.crop((0, 100, 800, 550)).getcolors(1 << 24)] == [BLUE]
    assert (evaluate("navigator.languages[0]") == "fi") == (profile == "existing")

    box.call("browser_navigate", url="chrome://prefs-internals")
    settings = json.loads(evaluate("document.body.innerText"))
    assert settings["credentials_enable_service"]["value"] is False
    for name in "profile_enabled", "credit_card_enabled":
        assert settings["autofill"][name]["value"] is False
