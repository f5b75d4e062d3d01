"""Turn an expected error into a failing report."""

import os
from collections.abc import Callable
from pathlib import Path

from pytest_verel.errors import VerelError
from pytest_verel.outputs.report_json import ReportJson, failing_report
from pytest_verel.system.masking import redacted


class RefusedError(VerelError):
    """The request was understood, and is declined. This is an answer, and not a malfunction."""


def without_verdict(problem: Exception) -> ReportJson:
    """Return a failing report, so that a caller who reads only `verdict` is not misled."""
    why = redacted(str(problem), os.environ)  # it may quote pytest's output
    return failing_report(why, None if isinstance(problem, RefusedError) else why)


def as_report(run: Callable[[], ReportJson]) -> ReportJson:
    """Return the run's report, or a failing one if the run raises an expected error."""
    try:
        return run()
    except (VerelError, OSError) as error:
        return without_verdict(error)


def existing(repo: Path) -> Path:
    if not repo.is_dir():
        raise VerelError(f"{repo} is not a folder")
    return repo
