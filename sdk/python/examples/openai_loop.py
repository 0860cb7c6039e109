"""Lets a model use a browser, through OpenAI's Responses API, with asyncio.

Usage: OPENAI_API_KEY=... openai_loop.py TASK [URL]
"""

import asyncio
import os
import sys
from typing import Any

import httpx

from hutch import AsyncHutch, AsyncSandbox, HumanHasControlError

API = os.environ.get("OPENAI_BASE_URL", "https://api.openai.com/v1") + "/responses"
MODEL = os.environ.get("MODEL", "gpt-5.4")
HEADERS = {"Authorization": f"Bearer {os.environ['OPENAI_API_KEY']}"}
TURNS_MAX = 50


async def perform(computer: AsyncSandbox, call: dict[str, Any]) -> dict[str, Any]:
    if call.get("pending_safety_checks"):
        sys.exit(f"Stopping at a safety check: {call['pending_safety_checks']}")
    try:
        result = await computer.call("computer_action", action=call, screenshot=True)
    except HumanHasControlError:
        await computer.wait_for_handback()
        result = await computer.call("computer_screenshot")
    url = f"data:{result['image']['mime_type']};base64,{result['image']['data']}"
    output = {"type": "computer_screenshot", "image_url": url}
    return {"type": "computer_call_output", "call_id": call["call_id"], "output": output}


async def main(task: str, url: str = "about:blank") -> None:
    async with AsyncHutch.browser(live=True, url=url) as browser, httpx.AsyncClient() as http:
        print("Watch or take over:", browser.viewer_url, file=sys.stderr)
        turn: dict[str, Any] = {"input": task}
        for _ in range(TURNS_MAX):
            request = {"model": MODEL, "tools": [{"type": "computer"}], **turn}
            response = await http.post(API, headers=HEADERS, json=request, timeout=600)
            if response.is_error:
                sys.exit(response.text)
            items = response.json()["output"]
            for item in items:
                if item["type"] == "message":
                    print(*(part.get("text", "") for part in item["content"]))
            outputs = [await perform(browser, i) for i in items if i["type"] == "computer_call"]
            if not outputs:
                return
            turn = {"previous_response_id": response.json()["id"], "input": outputs}


asyncio.run(main(*sys.argv[1:3]))
