"""The helper process itself. `helper.py` says why there is one."""

import json
import os
import pickle
import sys
import threading
from pathlib import Path

from pytest_verel.graders.grader import Adapter
from pytest_verel.session.baseline import Baseline
from pytest_verel.session.grading import grade
from pytest_verel.session.helper import JOB, report_file
from pytest_verel.system.files import write_atomically


def _start_graders(job: Path) -> None:
    adapters, assignment = pickle.loads(job.read_bytes())  # nosec B301
    job.unlink()  # it holds the environment
    baseline = Baseline(assignment, assignment.scratch / "helper.d")

    def deliver(adapter: Adapter) -> None:
        report = json.dumps(grade(adapter, assignment, baseline).model_dump())
        write_atomically(report_file(assignment.scratch, adapter.name), report.encode())

    def die(failure: threading.ExceptHookArgs) -> None:
        print(repr(failure.exc_value), file=sys.stderr, flush=True)
        os._exit(1)

    threading.excepthook = die
    for adapter in adapters:
        threading.Thread(target=deliver, args=[adapter], daemon=True).start()


if __name__ == "__main__":
    if os.read(0, 1) and Path(sys.argv[1], JOB).exists():
        _start_graders(Path(sys.argv[1], JOB))
        os.read(0, 1)
    os._exit(0)  # which takes the tools down too
