"""Runs the installed `hutch` as a user would, and cleans up after it."""

import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

from . import processes
from .waiting import wait_until

SANITIZER_REPORT = re.compile(rb"(ERROR|SUMMARY): \w+Sanitizer|:\d+: runtime error: ")


class Result:
    """A finished command: `stdout` and `stderr` are text, `stdout_bytes` is exact."""

    def __init__(self, completed):
        self.args = completed.args
        self.returncode = completed.returncode
        self.stdout_bytes = completed.stdout or b""
        self.stderr_bytes = completed.stderr or b""
        self.stdout = self.stdout_bytes.decode(errors="replace")
        self.stderr = self.stderr_bytes.decode(errors="replace")

    def json(self):
        return json.loads(self.stdout_bytes.decode())

    def __repr__(self):
        return (
            f"{self.args} exited {self.returncode}\n"
            f"stdout: {self.stdout[-2000:]}\nstderr: {self.stderr[-4000:]}"
        )


class Hutch:
    """`hutch` with its state in `home`. Changes to `env` apply to every later call."""

    def __init__(self, folder):
        self.program = Path(shutil.which("hutch"))
        self.home = folder / "state"
        self._reports = folder / "reports"
        self._reports.mkdir()
        self.env = os.environ | {
            "HUTCH_HOME": str(self.home),
            # A small quarantine of freed blocks lets tests of flat memory hold under ASan too.
            "ASAN_OPTIONS": f"log_path={self._reports}/asan:quarantine_size_mb=8",
            "UBSAN_OPTIONS": f"log_path={self._reports}/ubsan:print_stacktrace=1",
        }
        self._background = []
        self._logs = {}
        self._earlier = {process.pid for process in processes.descendants()}

    def run(self, *args, status=0, input=None, env=None, timeout=60, **options):
        """Runs to the end and checks the exit status, unless `status` is None.

        `input` is text or bytes, `env` adds variables (None removes one), and other options go
        to subprocess.run.
        """
        if input is not None:
            options["input"] = input.encode() if isinstance(input, str) else input
        options = self._options(env, options)
        result = Result(subprocess.run(self._argv(args), timeout=timeout, **options))
        self._hold_logs()
        assert not SANITIZER_REPORT.search(result.stderr_bytes), result.stderr
        if status is not None and result.returncode != status:
            raise AssertionError(f"expected exit status {status}, but {result}")
        return result

    def json(self, *args, **options):
        """Runs with --json and returns the value printed."""
        end = args.index("--") if "--" in args else len(args)
        return self.run(*args[:end], "--json", *args[end:], **options).json()

    def error(self, *args, status=1, **options):
        """Runs with --json, expects failure and returns its code, message and hint."""
        return self.json(*args, status=status, **options)["error"]

    def popen(self, *args, env=None, **options):
        """Starts a command, with pipes for its output. It is killed if it outlasts the test."""
        process = subprocess.Popen(self._argv(args), bufsize=0, **self._options(env, options))
        self._background.append(process)
        return process

    def start(self, name, *args, **options):
        """Starts a sandbox."""
        self.run("start", name, *args, **options)
        return Sandbox(self, name)

    def processes(self, name=None):
        """The live processes started since this runner was made, inside sandboxes too."""
        return processes.descendants(name=name, excluding=self._earlier)

    def disregard(self, pid):
        """Lets a process and those below it outlast this runner."""
        self._earlier.add(pid)

    def peak_memory(self):
        """The highest peak of resident bytes among Hutch's own live processes."""
        own = [process for process in self.processes() if process.name.startswith("hutch")]
        return max(processes.peak_memory(process.pid) for process in own)

    def _argv(self, args):
        return [str(self.program), *(arg if isinstance(arg, bytes) else str(arg) for arg in args)]

    def _options(self, env, options):
        variables = self.env | (env or {})
        defaults = {
            "env": {name: str(value) for name, value in variables.items() if value is not None},
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
        }
        if "input" not in options:
            defaults["stdin"] = subprocess.DEVNULL
        return defaults | options

    def _hold_logs(self):
        """Opens each keeper's log, so that it can still be read after `rm`."""
        with contextlib.suppress(FileNotFoundError):
            for path in self.home.glob("sandboxes/*/keeper.log"):
                if (inode := path.stat().st_ino) not in self._logs:
                    self._logs[inode] = path.open("rb")

    def _remove_sandboxes(self):
        for process in self._background:
            with process:
                process.kill()
        self._hold_logs()
        for folder in list(self.home.glob("sandboxes/[!.]*/")):
            # A throwaway sandbox may be removing itself, so only the effect is checked.
            result = self.run("rm", folder.name, "--force", status=None)
            wait_until(lambda folder=folder: not folder.exists(), f"the effect of {result}")

    def _end_leftovers(self):
        with contextlib.suppress(AssertionError):
            wait_until(lambda: not self.processes(), timeout=15)
        leftovers = self.processes()
        for process in leftovers:
            with contextlib.suppress(ProcessLookupError):
                os.kill(process.pid, signal.SIGKILL)
        processes.reap_daemons()
        return leftovers

    def _sanitizer_reports(self):
        texts = [path.read_bytes() for path in self._reports.iterdir()]
        for log in self._logs.values():
            with log:
                texts.append(log.read())
            # pytest shows this only for a test that failed.
            print(f"{log.name}:\n{texts[-1][-4000:].decode(errors='replace')}")
        return [text.decode(errors="replace") for text in texts if SANITIZER_REPORT.search(text)]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        try:
            self._remove_sandboxes()
        finally:
            leftovers = self._end_leftovers()
            reports = self._sanitizer_reports()
        assert not reports, "\n".join(reports)
        assert not leftovers, f"processes were left behind: {leftovers}"


class Sandbox:
    """One sandbox. `flags` are options of `hutch exec`; other keywords go to the runner."""

    def __init__(self, hutch, name):
        self.hutch = hutch
        self.name = name
        self.folder = hutch.home / "sandboxes" / name

    def exec(self, *command, flags=(), **options):
        return self.hutch.run("exec", self.name, *flags, "--", *command, **options)

    def sh(self, script, *args, **options):
        """Runs a shell script, with `args` as $1 and so on, and returns its standard output."""
        return self.exec("sh", "-c", script, "sh", *args, **options).stdout

    def popen(self, *command, flags=(), **options):
        return self.hutch.popen("exec", self.name, *flags, "--", *command, **options)

    def status(self):
        return self.hutch.json("status", self.name)

    def call(self, tool, **arguments):
        return self.hutch.json("call", self.name, tool, "-", input=json.dumps(arguments))

    def refusal(self, tool, **arguments):
        """The error of a tool call that must fail."""
        result = self.hutch.run(
            "--json", "call", self.name, tool, "-", input=json.dumps(arguments), status=None
        )
        assert result.returncode in (1, 2), result.stdout
        return json.loads(result.stdout)["error"]

    def reset_tabs(self):
        """Leaves the browser with one working tab, whatever an earlier test left behind."""
        tabs = self.call("browser_tabs")["tabs"]
        if len(tabs) == 1 and not {"crashed", "dialog"} & tabs[0].keys():
            return
        self.call("browser_tabs", action="new")
        for tab in tabs:
            self.call("browser_tabs", action="close", id=tab["id"])

    def path(self, path):
        """`path` in this sandbox, as `hutch cp` takes it."""
        return f"{self.name}:{path}"
