"""Expected failures, as values in the shape that the caller was waiting for."""

import os
from pathlib import Path
from typing import Any

from pytest_verel.bus.vocabulary import REPORT_SCHEMA, TAXONOMY_VERSION
from pytest_verel.errors import VerelError
from pytest_verel.system.masking import redacted


class RefusedError(VerelError):
    """Nothing is broken, but the answer is no."""


def without_verdict(problem: Exception) -> dict[str, Any]:
    """A failing report, so that a caller who reads only `verdict` is not misled."""
    why = redacted(str(problem), os.environ)  # it may quote pytest's last words
    return {
        "schema": REPORT_SCHEMA,
        "taxonomy": TAXONOMY_VERSION,
        "verdict": "fail",
        "reasons": [why],
        "error": None if isinstance(problem, RefusedError) else why,
        "complete": False,
        **dict.fromkeys(["stage", "exit_status", "base", "base_origin", "tests"]),
        **{name: [] for name in ("failing", "changed", "shortfalls", "adjustments", "reports")},
    }


def existing(repo: Path) -> Path:
    if not repo.is_dir():
        raise VerelError(f"{repo} is not a folder")
    return repo
