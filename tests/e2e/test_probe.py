"""`hutch probe`: it passes on every kind of computer, fails on a broken one, and tidies up."""

import contextlib
import json
import shutil
import signal
import tempfile
from pathlib import Path

import pytest

from harness import wait_until
from harness.computers import KINDS, running

on_one_kind = pytest.mark.parametrize("computer", list(KINDS)[:1], indirect=True)


@pytest.fixture(scope="module", params=KINDS)
def computer(request, module_hutch):
    with running(module_hutch, request.param, "--net", "none") as started:
        yield started


@pytest.fixture(autouse=True)
def tidy(request):
    """However a probe ends, the tabs are as they were, and no key or button is down."""
    if "computer" not in request.fixturenames:
        yield
        return
    computer = request.getfixturevalue("computer")
    computer.evaluate("onmousemove = (e) => (held = [e.buttons, e.shiftKey, e.ctrlKey]); held = 0")
    before = computer.tabs()
    yield
    assert computer.tabs() == before
    computer.call("computer_pointer_move", x=401, y=400)
    computer.call("computer_pointer_move", x=400, y=400)
    assert wait_until(lambda: computer.evaluate("held")) == [0, False, False]


@contextlib.contextmanager
def in_the_probes_page(computer, script):
    """Runs `hutch` from a copy of the install, in which the probe's page has one more script."""
    installed = computer.hutch.program
    with tempfile.TemporaryDirectory() as prefix:
        copy, assets = Path(prefix, "bin/hutch"), Path(prefix, "share/hutch/probe")
        copy.parent.mkdir()
        shutil.copy(installed, copy)
        shutil.copytree(installed.parents[1] / "share/hutch/probe", assets)
        with (assets / "page.html").open("a") as page:
            page.write(f"<script>{script}</script>")
        computer.hutch.program = copy
        try:
            yield
        finally:
            computer.hutch.program = installed


def test_every_check_passes(computer):
    report = computer.hutch.json("probe", computer.name, status=None, timeout=120)
    assert "checks" in report, report
    assert [check for check in report["checks"] if not check["passed"]] == []
    assert len(report["checks"]) >= 30
    assert report["ok"]


@on_one_kind
def test_a_swallowed_event_fails_its_check(computer):
    swallow = "addEventListener('dblclick', (event) => event.stopImmediatePropagation(), true)"
    # The checks that follow the next one would only repeat test_every_check_passes.
    end_early = """Object.defineProperty(globalThis, "probe", {configurable: true, set(value) {
        const { check } = value;
        let ended = false;
        value.check = (name, ...rest) => {
            if (!ended) check(name, ...rest);
            ended ||= name === "click: triple";
        };
        Object.defineProperty(globalThis, "probe", { value });
    }})"""
    with in_the_probes_page(computer, f"{swallow}; {end_early}"):
        result = computer.hutch.run("probe", computer.name, status=1, timeout=120)
    lines = result.stdout.splitlines()
    assert "FAIL  click: double" in lines, result
    at = lines.index("FAIL  click: double")
    expected, got = (json.loads(line.partition(":")[2]) for line in lines[at + 1 : at + 3])
    assert [event["type"] for event in expected] == ["click", "click", "dblclick"]
    assert got == expected[:2]
    assert "click: triple" in lines[at + 3]
    assert lines[-1] == f"{len(lines) - 4} passed, 1 failed"


@on_one_kind
def test_an_interrupted_probe_tidies_up(computer):
    # The page stalls while a check holds Shift, until the test has sent its signal.
    stall = """addEventListener("keydown", (event) => {
        if (event.key !== "A" || !event.shiftKey || field.value) return;
        const next = probe.next;
        probe.next = () => new Promise((resolve) => (globalThis.go = () => resolve(next())));
    })"""
    with in_the_probes_page(computer, stall):
        probe = computer.hutch.popen("--json", "probe", computer.name)
        wait_until(lambda: computer.evaluate("'go' in globalThis"), "the stall", timeout=60)
        probe.send_signal(signal.SIGINT)
        computer.evaluate("void setTimeout(go)")
        assert probe.wait(30) == 1
    assert "interrupted" in json.load(probe.stdout)["error"]["message"]


@on_one_kind
def test_the_page_gets_only_screen_tools(computer):
    step = {"tool": "shell_exec", "arguments": {"command": "touch /workspace/ran"}}
    impostor = f"""const fake = {{ check() {{}}, next: () => ({json.dumps(step)}) }};
        Object.defineProperty(globalThis, "probe", {{ get: () => fake, set() {{}} }})"""
    with in_the_probes_page(computer, impostor):
        assert computer.hutch.error("probe", computer.name)["code"] == "denied"
    assert computer.sh("ls /workspace") == ""


def test_a_sandbox_without_a_browser(hutch, sandbox):
    error = hutch.error("probe", sandbox.name)
    assert error["code"] == "unavailable"
    assert "browser start" in error["hint"]
