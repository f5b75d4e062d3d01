"""The process that runs the static graders while the tests run.

A process, because threads of ours would be seen by the tests: they would share their mocks and
their working directory, and make `fork` unsafe.
"""

import json
import pickle
import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from pytest_verel.bus.models import Report
from pytest_verel.bus.prose import last_lines
from pytest_verel.errors import ToolError
from pytest_verel.graders.grader import Adapter
from pytest_verel.session.assignment import Assignment
from pytest_verel.session.baseline import Baseline
from pytest_verel.session.grading import errored, grade
from pytest_verel.system.files import write_atomically
from pytest_verel.system.process import Child, describe_exit


class Helper:
    """The session's end of that process."""

    def __init__(self, adapters: Sequence[Adapter], assignment: Assignment) -> None:
        self._scratch = assignment.scratch
        self._log = assignment.scratch / "helper.log"
        # The job holds the environment, so it goes in a file that has no name.
        with tempfile.TemporaryFile() as job, self._log.open("wb") as log:
            pickle.dump((adapters, assignment), job)
            job.seek(0)
            self._child = Child(
                [sys.executable, "-P", "-m", __name__],
                cwd=assignment.checkout.folder,
                env=assignment.environ,
                stdin=job,
                stdout=log,
                stderr=log,
            )

    def poll(self, adapter: Adapter) -> Report | None:
        """The grader's report, or None while it is still at work."""
        status = self._child.wait(0)
        if (file := _report_file(self._scratch, adapter)).exists():
            return Report.model_validate(json.loads(file.read_bytes()))
        if status is None:
            return None
        said = last_lines(self._log.read_text("utf-8", "replace"))
        return errored(adapter, ToolError(f"its process {describe_exit(status)}\n{said}"))

    def close(self) -> None:
        self._child.close()


def _report_file(scratch: Path, adapter: Adapter) -> Path:
    return scratch / f"{adapter.name}.json"


def _main() -> None:
    adapters, assignment = pickle.load(sys.stdin.buffer)  # nosec B301
    baseline = Baseline(assignment, assignment.scratch / "helper.d")

    def deliver(adapter: Adapter) -> None:
        report = json.dumps(grade(adapter, assignment, baseline).model_dump())
        write_atomically(_report_file(assignment.scratch, adapter), report.encode())

    with ThreadPoolExecutor(len(adapters)) as pool:
        list(pool.map(deliver, adapters))


if __name__ == "__main__":
    _main()
