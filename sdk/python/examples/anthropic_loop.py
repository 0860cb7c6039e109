"""Lets Claude use a browser, through Anthropic's Messages API.

Usage: ANTHROPIC_API_KEY=... anthropic_loop.py TASK [URL]
"""

import os
import sys
from typing import Any

import httpx

from hutch import HumanHasControlError, Hutch, HutchError, Sandbox

API = os.environ.get("ANTHROPIC_BASE_URL", "https://api.anthropic.com") + "/v1/messages"
MODEL = os.environ.get("MODEL", "claude-opus-4-6")
HEADERS = {
    "x-api-key": os.environ["ANTHROPIC_API_KEY"],
    "anthropic-version": "2023-06-01",
    "anthropic-beta": "computer-use-2025-11-24",
}
TOOL = {
    "type": "computer_20251124",
    "name": "computer",
    "display_width_px": 1280,
    "display_height_px": 800,
}
TURNS_MAX = 50


def perform(computer: Sandbox, use: dict[str, Any]) -> dict[str, Any]:
    answer = {"type": "tool_result", "tool_use_id": use["id"]}
    try:
        image = computer.call("computer_action", action=use["input"], screenshot=True)["image"]
    except HumanHasControlError:
        computer.wait_for_handback()
        return answer | {"content": "A person took over for a while. Take a screenshot."}
    except HutchError as error:
        return answer | {"content": str(error), "is_error": True}
    source = {"type": "base64", "media_type": image["mime_type"], "data": image["data"]}
    return answer | {"content": [{"type": "image", "source": source}]}


with Hutch.browser(live=True, url=sys.argv[2] if sys.argv[2:] else "about:blank") as browser:
    print("Watch or take over:", browser.viewer_url, file=sys.stderr)
    messages: list[dict[str, Any]] = [{"role": "user", "content": sys.argv[1]}]
    for _ in range(TURNS_MAX):
        request = {"model": MODEL, "max_tokens": 4096, "tools": [TOOL], "messages": messages}
        response = httpx.post(API, headers=HEADERS, json=request, timeout=600)
        if response.is_error:
            sys.exit(response.text)
        blocks = response.json()["content"]
        print(*(block["text"] for block in blocks if block["type"] == "text"))
        results = [perform(browser, block) for block in blocks if block["type"] == "tool_use"]
        if not results:
            break
        messages += [{"role": "assistant", "content": blocks}, {"role": "user", "content": results}]
