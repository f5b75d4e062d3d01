"""One measurement of one copy of the project."""

import json
import math
from collections.abc import Collection, Iterator
from typing import Any

from pytest_verel.errors import ToolError
from pytest_verel.execution.launcher import LOG, PytestLauncher
from pytest_verel.graders import external_programs
from pytest_verel.graders.tool import from_json, no_result
from pytest_verel.graders.workspace import Workspace, timed_out
from pytest_verel.messages.child_options import METRICS_FILE
from pytest_verel.system import input_limits, text_files
from pytest_verel.system.process import describe_exit, last_words

#: The project folder comes last on the path, so that no file of it can pose as pytest.
_PYTEST = "import os, sys, pytest; sys.path.append(os.getcwd()); sys.exit(pytest.console_main())"
_PLUGIN = "pytest_verel.session.plugins.run_benchmarks"
_NO_TESTS = 5
#: Several tests may measure under one name.
_Metrics = dict[str, list[float]]


def measure(workspace: Workspace, wanted: Collection[str]) -> _Metrics:
    """Take metrics from the `run` command, and from the tests for those that it lacks."""
    metrics = _of_command(workspace) if "run" in workspace.table else {}
    rest = [name for name in wanted if name not in metrics]
    return (_of_tests(workspace, rest) if rest else {}) | metrics


def _of_command(workspace: Workspace) -> _Metrics:
    given, output = workspace.table["run"], workspace.scratch / "metrics.json"
    output.unlink(missing_ok=True)
    finished = workspace.run(
        external_programs.command_of(given, workspace.folder, workspace.environ, output=output)
    )
    text = finished.stdout.strip()
    if output.exists():
        text = text_files.decode(input_limits.TOOL_OUTPUT.read(output))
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
    """Run the measuring tests in a new pytest, where no other test or tool slows them."""
    file, log = workspace.scratch / "request.json", workspace.scratch / LOG
    file.write_text(json.dumps([*wanted]), encoding="ascii")
    environ = {**workspace.environ, METRICS_FILE: str(file)}
    environ.pop("PYTEST_XDIST_WORKER", None)  # pytest-benchmark would switch itself off
    options = ["--no-verel", "-q", "-o", f"cache_dir={workspace.scratch}"]
    launcher = PytestLauncher(options, workspace.folder, environ, program=["-c", _PYTEST])
    with launcher.started(["-p", _PLUGIN], log, None) as child:
        if (status := child.wait(workspace.seconds_left)) is None:
            raise timed_out(workspace.timeout)
    metrics = from_json(_Metrics, file.read_text("ascii"))
    if status not in (0, _NO_TESTS) or metrics is None:
        raise ToolError(f"the pytest that measures {describe_exit(status)}:\n{last_words(log, 5)}")
    return metrics
