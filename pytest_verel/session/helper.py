"""The process that runs the static graders while the tests run.

A process, because threads of ours would be seen by the tests: they would share their mocks and
their working directory, and make `fork` unsafe. It is no child of theirs either, or a test's
`os.wait()` would get it. It lives until its stdin says otherwise.
"""

import json
import os
import pickle
import sys
import threading
from collections.abc import Sequence
from pathlib import Path

from pytest_verel.bus.models import Report
from pytest_verel.bus.prose import last_lines
from pytest_verel.errors import ToolError
from pytest_verel.graders.grader import Adapter
from pytest_verel.session.assignment import Assignment
from pytest_verel.session.baseline import Baseline
from pytest_verel.session.grading import errored, grade
from pytest_verel.system.files import write_atomically
from pytest_verel.system.process import Orphan


class Helper:
    """The session's end of that process."""

    def __init__(self, adapters: Sequence[Adapter], assignment: Assignment) -> None:
        self._scratch = assignment.scratch
        self._log, job = assignment.scratch / "helper.log", assignment.scratch / "helper.job"
        job.write_bytes(pickle.dumps((adapters, assignment)))
        with self._log.open("wb") as log:
            command = [sys.executable, "-P", "-m", __name__, str(job)]
            self._process = Orphan(command, assignment.checkout.folder, assignment.environ, log)

    def poll(self, adapter: Adapter) -> Report | None:
        """The grader's report, or None while it is still at work."""
        ended = self._process.has_ended()
        if (file := _report_file(self._scratch, adapter)).exists():
            return Report.model_validate(json.loads(file.read_bytes()))
        if not ended:
            return None
        said = last_lines(self._log.read_text("utf-8", "replace")) if self._log.exists() else ""
        return errored(adapter, ToolError(f"the process that ran it died\n{said}"))

    def close(self) -> None:
        self._process.dismiss()


def _report_file(scratch: Path, adapter: Adapter) -> Path:
    return scratch / f"{adapter.name}.json"


def _main(job: Path) -> None:
    adapters, assignment = pickle.loads(job.read_bytes())  # nosec B301
    job.unlink()  # it holds the environment
    baseline = Baseline(assignment, assignment.scratch / "helper.d")

    def deliver(adapter: Adapter) -> None:
        report = json.dumps(grade(adapter, assignment, baseline).model_dump())
        write_atomically(_report_file(assignment.scratch, adapter), report.encode())

    def die(failure: threading.ExceptHookArgs) -> None:
        print(repr(failure.exc_value), file=sys.stderr, flush=True)
        os._exit(1)

    threading.excepthook = die
    for adapter in adapters:
        threading.Thread(target=deliver, args=[adapter], daemon=True).start()
    os.read(0, 1)
    os._exit(0)  # which takes the tools down too


if __name__ == "__main__":
    _main(Path(sys.argv[1]))
