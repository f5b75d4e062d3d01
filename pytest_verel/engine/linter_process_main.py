"""The process that runs the static graders. `linter_process.py` says why there is one."""

import json
import os
import pickle
import sys
import threading
from pathlib import Path

from pytest_verel.engine.baseline import Baseline
from pytest_verel.engine.linter_process import JOB, report_file
from pytest_verel.engine.run_grader import grade
from pytest_verel.graders.spec import GraderSpec
from pytest_verel.system.files import write_atomically


def _start_graders(job: Path) -> None:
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
    for grader in graders:
        threading.Thread(target=deliver, args=[grader], daemon=True).start()


if __name__ == "__main__":
    if os.read(0, 1) and Path(sys.argv[1], JOB).exists():
        _start_graders(Path(sys.argv[1], JOB))
        os.read(0, 1)
    os._exit(0)  # which takes the tools down too
