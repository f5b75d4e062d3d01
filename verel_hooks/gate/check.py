"""Run the gate on a project, and return a report whatever happens."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import IO

from pytest_verel.outputs.report_json import ReportJson
from verel_hooks.gate.pytest_process import Watch, run_gate
from verel_hooks.project.errors import as_report, existing


def check(
    repo: Path, arguments: Sequence[str], output: IO[bytes] | None, watch: Watch | None = None
) -> ReportJson:
    return as_report(lambda: run_gate(existing(repo), arguments, os.environ, output, watch))


def gate_flags(stage: str | None, base: str | None, *, lint: bool = True) -> list[str]:
    flags = {"--verel-stage": stage, "--verel-base": base, "--verel-skip": None if lint else "ruff"}
    return [f"{flag}={value}" for flag, value in flags.items() if value is not None]
