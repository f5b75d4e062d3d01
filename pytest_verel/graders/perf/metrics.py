"""One measurement of one copy of the project."""

import json
import math
import sys
from collections.abc import Collection, Iterator
from typing import Any

from pytest_verel.errors import ToolError
from pytest_verel.graders import external_programs
from pytest_verel.graders.tool import from_json, no_result
from pytest_verel.graders.workspace import Workspace
from pytest_verel.messages.child_options import METRICS_FILE
from pytest_verel.messages.text import last_lines
from pytest_verel.system import documents
from pytest_verel.system.process import describe_exit

_PYTEST = """\
import os, sys, pytest
os.environ.pop("PYTEST_XDIST_WORKER", None)  # pytest-benchmark would switch itself off
sys.path.append(os.getcwd())
sys.exit(pytest.console_main())
"""
_NO_TESTS = 5
#: Several tests may measure under one name.
_Metrics = dict[str, list[float]]


def measure(workspace: Workspace, wanted: Collection[str]) -> _Metrics:
    """The tests are asked for whatever the command does not give."""
    metrics = _of_command(workspace) if "run" in workspace.terms else {}
    rest = [name for name in wanted if name not in metrics]
    return (_of_tests(workspace, rest) if rest else {}) | metrics


def _of_command(workspace: Workspace) -> _Metrics:
    given, output = workspace.terms["run"], workspace.scratch / "metrics.json"
    output.unlink(missing_ok=True)
    finished = workspace.run(
        external_programs.command_of(given, workspace.folder, workspace.environ, output=output)
    )
    text = documents.read(output) if output.exists() else finished.stdout.strip()
    # A build tool may have spoken first.
    attempts = (from_json(dict[str, Any], part) for part in (text, text.rpartition("\n")[2]))
    if finished.returncode or not (document := next(filter(None, attempts), None)):
        raise no_result(finished.returncode, finished.stdout + finished.stderr)
    metrics: _Metrics = {}
    for name, number in _numbers(document, ""):
        metrics.setdefault(name, []).append(number)
    return metrics


def _numbers(value: object, name: str) -> Iterator[tuple[str, float]]:
    match value:
        case {"benchmarks": [*benchmarks], "machine_info": _}:  # pytest-benchmark's
            for each in benchmarks:
                yield from _numbers(each["stats"]["median"], each["name"])
        case dict():
            for key, inner in value.items():
                yield from _numbers(inner, f"{name}.{key}" if name else key)
        case int() | float() if not isinstance(value, bool) and math.isfinite(value):
            yield name, value


def _of_tests(workspace: Workspace, wanted: Collection[str]) -> _Metrics:
    """In a pytest of their own, where no other test, tool or coverage slows them."""
    (order := workspace.scratch / "order.json").write_text(json.dumps([*wanted]), encoding="ascii")
    arguments = [
        "-p",
        "pytest_verel.session.plugins.measure",
        "--no-verel",
        "-q",
        "-o",
        f"cache_dir={workspace.scratch}",
    ]
    command = [sys.executable, "-P", "-c", _PYTEST, *arguments]
    finished = workspace.run(command, env={METRICS_FILE: str(order)})
    metrics = from_json(_Metrics, order.read_text("ascii"))
    if finished.returncode not in (0, _NO_TESTS) or metrics is None:
        said = last_lines(finished.stdout + finished.stderr, 5)
        raise ToolError(f"the pytest that measures {describe_exit(finished.returncode)}:\n{said}")
    return metrics
