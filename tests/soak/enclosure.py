"""Runs a scenario in a child, with this process as the init of all that it starts.

Orphans are reaped here at once, so a zombie that the census finds is one that Hutch has neglected.
"""

import contextlib
import json
import os
import signal
import tempfile
import traceback

from harness import processes, wait_until

from . import cgroups


def _work(trial, scenario, groups, report):
    try:
        for group in groups:
            (group / "cgroup.procs").write_text("0")
        trial.perform(scenario)
    except BaseException:
        trial.fault(traceback.format_exc())
    json.dump([trial.notes, trial.faults], report)
    report.flush()


def _has_no_children():
    for process in processes.descendants():
        with contextlib.suppress(ProcessLookupError):
            os.kill(process.pid, signal.SIGKILL)
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return True
    return False


def run(trial, scenario):
    """Returns its notes and its number of faults. No process or cgroup outlasts the call."""
    processes.adopt_orphans()
    with cgroups.private_groups() as groups, tempfile.TemporaryFile("w+") as report:
        if (worker := os.fork()) == 0:
            try:
                _work(trial, scenario, groups, report)
            finally:
                os._exit(0)
        try:
            while os.wait()[0] != worker:
                pass
        finally:
            wait_until(_has_no_children, "the end of what the scenario left")
        report.seek(0)
        return json.loads(report.read() or '[["it was killed"], 1]')
