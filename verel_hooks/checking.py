"""Run the gate on a project, and return a report whatever happens."""

from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any

from pytest_verel.bus.vocabulary import REPORT_SCHEMA
from pytest_verel.errors import VerelError
from verel_hooks.child import run_gate


def check(
    repo: Path,
    stage: str | None,
    base: str | None,
    lint: bool,
    pytest_args: Sequence[str],
    *,
    output: IO[bytes] | None,
) -> dict[str, Any]:
    flags = {"--verel-stage": stage, "--verel-base": base, "--verel-skip": None if lint else "ruff"}
    arguments = [f"{flag}={value}" for flag, value in flags.items() if value is not None]
    try:
        return run_gate(repo, [*arguments, *pytest_args], output)
    except VerelError as error:
        return without_verdict(str(error))


def without_verdict(error: str) -> dict[str, Any]:
    """In the shape of a report, so that a caller who reads only `verdict` is not misled."""
    return {
        "schema": REPORT_SCHEMA,
        "verdict": "fail",
        "reasons": [error],
        "error": error,
        "stage": None,
        "complete": False,
        "base": None,
        "reports": [],
    }
