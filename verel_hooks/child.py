"""The only code that starts the gate as a child process, and reads its result."""

import json
import os
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any

from pytest_verel.bus.prose import last_lines
from pytest_verel.errors import VerelError
from pytest_verel.system.git import without_repository
from pytest_verel.system.process import Child, describe_exit, written

#: How long pytest gets to tear its fixtures down after Ctrl-C.
_TEARDOWN_SECONDS = 10


class NoVerdictError(VerelError):
    """pytest ended without a result that can be believed."""


def run_gate(folder: Path, arguments: Sequence[str], output: IO[bytes] | None) -> dict[str, Any]:
    """Return the run's report. pytest's output is dropped unless there is an `output` for it."""
    if not folder.is_dir():
        raise VerelError(f"{folder} is not a folder")
    with tempfile.TemporaryDirectory(prefix="verel-") as scratch, tempfile.TemporaryFile() as log:
        result = Path(scratch, "report.json")
        # Without -P, a `pytest.py` in the project would run in pytest's place.
        command = [sys.executable, "-P", "-m", "pytest", "--verel", f"--verel-result-file={result}"]
        status = _run([*command, *arguments], folder, output or log)
        if not result.exists():
            said = last_lines(written(log))
            raise NoVerdictError(
                f"pytest {describe_exit(status)} and gave no verdict\n{said}".strip()
            )
        report: dict[str, Any] = json.loads(result.read_bytes())
    if report["verdict"] != "fail" and status != report["exit_status"]:
        raise NoVerdictError(f"the gate had not failed, but then pytest {describe_exit(status)}")
    return report


def _run(command: Sequence[str], folder: Path, output: IO[bytes]) -> int:
    environ = without_repository(os.environ)
    with Child(command, cwd=folder, env=environ, stdout=output, stderr=output) as child:
        try:
            status = child.wait(None)
        except KeyboardInterrupt:
            child.interrupt()
            child.wait(_TEARDOWN_SECONDS)
            raise
    assert status is not None
    return status
