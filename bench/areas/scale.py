"""Each path at a usual size and at ten times that, to find what grows faster than its job."""

import contextlib
import json
import os
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

from ..processes import wait_for_end
from ..programs import hutch, locate, timed
from ..report import Ratio, Row
from ..timing import medians
from .cdp import serve
from .network import PEER, PROXY_PORT, client

MIB = 1 << 20
# Work that grows with the square of its size would give up to 100. Caches account for some over 10.
IN_STEP = 15
NO_GROWTH = 1.5

Trial = Callable[[], float]


def tenfold(
    work: str, usual: int, prepare: Callable[[int], Trial], runs: int = 5, limit: float = IN_STEP
) -> Ratio:
    """`work` has a place for the size, and `prepare` gives the trial of one."""
    large, small = medians(prepare(10 * usual), prepare(usual), runs=runs)
    return Ratio(work.format(f"{10 * usual:,}"), large, small, f"{usual:,}", limit)


def run_with(*options: str) -> float:
    seconds = hutch("run", *options, "--", "true")
    wait_for_end("hutch")
    return seconds


def starts(scratch: Path) -> Iterator[Row]:
    def mounts(count: int) -> Trial:
        return lambda: run_with(*(f"--mount={scratch}:/mnt/{n}" for n in range(count)))

    def rules(count: int) -> Trial:
        return lambda: run_with(*(f"--allow=host{n}.test" for n in range(count)))

    def variables(count: int) -> Trial:
        return lambda: run_with(*(f"--env=NAME{n}=value" for n in range(count)))

    yield tenfold("run with {} mounts", 10, mounts)
    yield tenfold("run with {} network rules", 100, rules)
    yield tenfold("run with {} variables", 100, variables)


def commands() -> Iterator[Row]:
    def arguments(count: int) -> Trial:
        return lambda: hutch("exec", "box", "--", "true", *map(str, range(count)))

    def output(size: int) -> Trial:
        return lambda: hutch("exec", "box", "--", "head", "-c", f"{size}M", "/dev/zero")

    def at_once(count: int) -> Trial:
        return lambda: timed("sh", "-c", f"seq {count} | xargs -P0 -n1 hutch exec box -- true")

    def beside_jobs(count: int) -> Trial:
        hutch("start", f"jobs-{count}")
        for _ in range(count):
            hutch("exec", f"jobs-{count}", "--detach", "--", "sleep", "600")
        return lambda: hutch("exec", f"jobs-{count}", "--", "true")

    yield tenfold("exec with {} arguments", 5000, arguments)
    yield tenfold("exec that prints {} MiB", 100, output)
    yield tenfold("{} execs at once", 50, at_once)
    yield tenfold("exec beside {} detached commands", 20, beside_jobs, runs=100, limit=NO_GROWTH)
    for count in 20, 200:
        hutch("rm", f"jobs-{count}")


def copies(scratch: Path) -> Iterator[Row]:
    def there_and_back(source: Path) -> Trial:
        def trial() -> float:
            back = scratch / "back"
            seconds = hutch("cp", source, "box:copy/") + hutch("cp", "box:copy", back)
            hutch("exec", "box", "--", "rm", "-r", "copy")
            shutil.rmtree(back)
            return seconds

        return trial

    def file(size: int) -> Trial:
        with (scratch / f"file-{size}").open("wb") as out:
            out.writelines([os.urandom(MIB)] * size)
        return there_and_back(scratch / f"file-{size}")

    def folder(count: int) -> Trial:
        (top := scratch / f"folder-{count}").mkdir()
        for number in range(count):
            (top / str(number)).write_text("text")
        return there_and_back(top)

    yield tenfold("cp of {} MiB, in and out", 100, file, runs=3)
    yield tenfold("cp of a folder of {} files, in and out", 2000, folder, runs=3)


def connections() -> Iterator[Row]:
    with contextlib.ExitStack() as stack:
        site = "http://site.test:" + serve(stack, r"port (\d+)", "python3", "-c", PEER, "server")
        order = client(stack, locate("hutch"), "exec", "box", "--")

        def download(size: int) -> Trial:
            return lambda: order(f"get {PROXY_PORT} {site} {size * MIB}")

        def held(count: int) -> Trial:
            def trial() -> float:
                order(f"get {PROXY_PORT} {site} 1")  # The server lets go of the last trial's.
                return order(f"hold {PROXY_PORT} {site} {count}")

            return trial

        yield tenfold("Download of {} MiB", 400, download, runs=3)
        yield tenfold("{} connections at once", 100, held)


def screens(scratch: Path) -> Iterator[Row]:
    def screenshot(*service: str) -> Callable[[int], Trial]:
        def prepare(megapixels: int) -> Trial:
            name, height = f"screen-{megapixels}", round((megapixels * 1e6 / 1.6) ** 0.5)
            hutch(*service, "--session-id", name, "--size", f"{round(height * 1.6)}x{height}")

            def trial() -> float:
                # Another request displaces the picture that the driver keeps of a still screen.
                hutch("call", name, "computer_screenshot", json.dumps({"region": [0, 0, 1, 1]}))
                return hutch("screenshot", name, "-o", scratch / "screen.png")

            return trial

        return prepare

    def outline(count: int) -> Trial:
        name, page = f"page-{count}", f"'<p><button>Go</button>'.repeat({count})"
        hutch("browser", "start", "--session-id", name)
        script = {"expression": f"void (document.body.innerHTML = {page})"}
        hutch("call", name, "browser_evaluate", json.dumps(script))
        return lambda: hutch("call", name, "browser_read")

    for kind in "browser", "desktop":
        yield tenfold(f"PNG of {{}} megapixels, {kind}", 1, screenshot(kind, "start"))
        for megapixels in 1, 10:
            hutch("rm", f"screen-{megapixels}")
    yield tenfold("browser_read of {} buttons", 500, outline)
    for count in 500, 5000:
        hutch("rm", f"page-{count}")


def neighbours(scratch: Path) -> Iterator[Row]:
    """The two sizes have a state folder each, so they show what Hutch adds, and not the kernel."""

    def in_home(count: int, *args: str) -> Trial:
        return lambda: timed("env", f"HUTCH_HOME={scratch}/{count}", "hutch", *args)

    names = [(count, f"box-{number}") for count in (20, 200) for number in range(count)]
    for count, name in names:
        in_home(count, "start", name)()
    yield tenfold("ls of {} sandboxes", 20, lambda count: in_home(count, "ls"))
    yield tenfold(
        "run beside {} sandboxes",
        20,
        lambda count: in_home(count, "run", "--", "true"),
        runs=50,
        limit=NO_GROWTH,
    )
    for count, name in names:
        in_home(count, "rm", name)()


def measure(scratch: Path) -> Iterator[Row]:
    yield from starts(scratch)
    hutch("start", "box", "--add-host", "site.test:127.0.0.1")
    yield from commands()
    yield from copies(scratch)
    yield from connections()
    yield from screens(scratch)
    yield from neighbours(scratch)
