"""Run the static graders, each in a thread of the process that `linter_process.py` starts."""

import json
import os
import pickle
import sys
import threading
from contextlib import suppress
from pathlib import Path

from pytest_verel.engine.baseline import Baseline
from pytest_verel.engine.linter_process import JOB, report_file
from pytest_verel.engine.run_grader import grade
from pytest_verel.graders.registry import python_tools
from pytest_verel.graders.spec import GraderSpec
from pytest_verel.system.files import write_atomically

#: A type checker takes longest, and would start late if it shared the interpreter's lock with all.
_HEAD_START_SECONDS = 0.1


def get_ready() -> None:
    """Import what every job needs, while the session still works out this one."""
    with suppress(ImportError):  # which the grader will report
        python_tools()


def start(scratch: Path) -> bool:
    """Return False if there is no job."""
    if not (job := scratch / JOB).exists():
        return False
    graders, workspaces = pickle.loads(job.read_bytes())  # nosec B301
    job.unlink()  # it holds the environment
    baseline = Baseline(workspaces, workspaces.scratch / "linters.d")

    def deliver(grader: GraderSpec) -> None:
        report = json.dumps(grade(grader, workspaces, baseline).model_dump())
        write_atomically(report_file(workspaces.scratch, grader.name), report.encode())

    def die(failure: threading.ExceptHookArgs) -> None:
        print(repr(failure.exc_value), file=sys.stderr, flush=True)
        os._exit(1)

    threading.excepthook = die
    for grader in sorted(graders, key=lambda grader: grader.job != "types"):
        (thread := threading.Thread(target=deliver, args=[grader], daemon=True)).start()
        if grader.job == "types":
            thread.join(_HEAD_START_SECONDS)
    return True
