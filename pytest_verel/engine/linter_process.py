"""The session's end of the process that runs the static graders while the tests run.

A process, because threads of ours would be seen by the tests: they would share their mocks and
their working directory, and make `fork` unsafe. It is no child of theirs either, or a test's
`os.wait()` would get it. The first line on its stdin sets it to work, and the next one ends it.
"""

import pickle
from collections.abc import Mapping
from pathlib import Path

from pytest_verel.errors import ToolError
from pytest_verel.system.interpreters import safe_python
from pytest_verel.system.process import Orphan, last_words

JOB = "linters.job"


class LinterProcess:
    def __init__(self, scratch: Path, cwd: Path, environ: Mapping[str, str]) -> None:
        self._scratch, self._cwd, self.environ = scratch, cwd, environ
        self._log = scratch / "linters.log"
        self._process: Orphan | None = None

    def warm_up(self) -> Orphan:
        """Let it do its imports before there is a job."""
        if self._process is None:
            command = [*safe_python(), "-m", f"{__name__}_main", str(self._scratch)]
            with self._log.open("wb") as log:
                self._process = Orphan(command, self._cwd, self.environ, log)
        return self._process

    def assign(self, job: object) -> None:
        (self._scratch / JOB).write_bytes(pickle.dumps(job))
        self.warm_up().nudge()

    def poll(self, grader: str) -> bytes | None:
        """The grader's report as JSON, or None while it is still at work."""
        ended = self.warm_up().has_ended()
        if (file := report_file(self._scratch, grader)).exists():
            return file.read_bytes()
        if not ended:
            return None
        raise ToolError(f"the process that ran it died\n{last_words(self._log)}")

    def close(self) -> None:
        if self._process:
            self._process.dismiss()


def report_file(scratch: Path, grader: str) -> Path:
    return scratch / f"{grader}.json"
