"""Start the gate as a child process, and read its result."""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from pytest_verel.errors import VerelError
from pytest_verel.execution.launcher import PytestLauncher
from pytest_verel.messages.text import last_lines
from pytest_verel.outputs.report_json import ReportJson
from pytest_verel.system.files import REDIRECTIONS, redirections
from pytest_verel.system.git import without_repository
from pytest_verel.system.interpreters import PROJECT_PYTHON, python_for_pytest
from pytest_verel.system.process import describe_exit, last_words, scratch_folder
from pytest_verel.system.pytest_settings import misread
from verel_hooks.gate.environment import check_can_run_tests, environment_for
from verel_hooks.project.errors import as_report, existing
from verel_hooks.project.locate import project_at

if TYPE_CHECKING:
    from pytest_verel.execution.confined_run import ConfinedRun
    from pytest_verel.execution.sandbox.running import Sandbox

#: Called often with pytest's last line of output. It can end the run by raising.
Watch = Callable[[str], None]

_WATCH_SECONDS = 0.25
#: How long pytest gets to tear its fixtures down after Ctrl-C.
_TEARDOWN_SECONDS = 1.5
# Some projects need `python -m pytest`, for the working directory to be importable. Here it comes
# last, or a `pytest.py` in the project would run in pytest's place.
_PYTEST = """\
import os, runpy, sys
sys.path.append(os.getcwd())
runpy.run_module("pytest", run_name="__main__", alter_sys=True)
"""


class NoVerdictError(VerelError):
    """pytest ended, and left no report that can be believed."""


def check(
    repo: Path,
    arguments: Sequence[str],
    output: IO[bytes] | None,
    watch: Watch | None = None,
    python: str | os.PathLike[str] | None = None,
) -> ReportJson:
    """Run the gate on a project, and return a report whatever happens."""

    def run() -> ReportJson:
        named = {PROJECT_PYTHON: os.fspath(python)} if python else {}
        with environment_for(project_at(repo), {**os.environ, **named}) as environ:
            return run_gate(existing(repo), arguments, environ, output, watch)

    return as_report(run)


def gate_flags(
    stage: str | None,
    base: str | None,
    *,
    lint: bool = True,
    approve: bool = False,
    affected: bool = False,
) -> list[str]:
    flags = {"--verel-stage": stage, "--verel-base": base}
    given = [f"{flag}={value}" for flag, value in flags.items() if value is not None]
    if not lint:
        from pytest_verel.graders.registry import BUILT_IN

        given += (f"--verel-skip={name}" for name, each in BUILT_IN.items() if each.job == "lint")
    return given + ["--verel-approve"] * approve + ["--verel-affected"] * affected


def run_gate(
    folder: Path,
    arguments: Sequence[str],
    environ: Mapping[str, str],
    output: IO[bytes] | None,
    watch: Watch | None = None,
    run: "ConfinedRun | None" = None,
) -> ReportJson:
    """Return the run's report. pytest's output is dropped unless there is an `output` for it."""
    status, report, said = _pytest(
        folder, "--verel-result-file", ["--verel", *arguments], environ, output, watch, run
    )
    return _believed(report, status, [said, *misread(folder).values()] if report is None else [])


def run_gate_inside(
    sandbox: "Sandbox", arguments: Sequence[str], scratch: Path, output: IO[bytes] | None
) -> ReportJson:
    """Run the gate in the sandbox, where `scratch` is the only real folder that it can write."""
    result = scratch / "result.json"
    ours = ["--verel", f"--verel-result-file={result}", "--override-ini=cache_dir=/tmp/.pytest"]
    command = [*python_for_pytest(sandbox.variables), "-c", _PYTEST, *ours, *arguments]
    finished = sandbox.run(command, writable=[scratch], echo=output)
    if finished.status is None:
        raise VerelError(f"pytest {finished}")
    # We are about to read them, and a link would lead us to what the sandbox could not see.
    if odd := [file.name for file in scratch.rglob("*") if not _is_plain(file)]:
        raise VerelError(f"the run left {odd[0]!r}, which is no plain file")
    report = json.loads(result.read_bytes()) if result.is_file() else None
    return _believed(report, finished.status, [last_lines(finished.stdout + finished.stderr)])


def _is_plain(file: Path) -> bool:
    return not file.is_symlink() and (file.is_file() or file.is_dir())


def _believed(report: ReportJson | None, status: int, said: Sequence[str]) -> ReportJson:
    if report is None:
        lines = [f"pytest {describe_exit(status)} and gave no verdict", *said]
        raise NoVerdictError("\n".join(filter(None, lines)))
    if report["verdict"] != "fail" and status != report["exit_status"]:
        raise NoVerdictError(f"the gate had not failed, but then pytest {describe_exit(status)}")
    return report


def collect(folder: Path, environ: Mapping[str, str], *, canaries: bool) -> tuple[Path, list[str]]:
    """Return the rootdir, and the id of every test that plain `pytest` would run."""
    arguments = ["-p", "pytest_verel.session.plugins.list_tests", "--collect-only", "-qq"]
    arguments += ["--verel-canaries"] if canaries else []
    environ = {name: value for name, value in environ.items() if name != "PYTEST_ADDOPTS"}
    status, listed, said = _pytest(folder, "--verel-list-tests", arguments, environ, None)
    if listed is None or status not in (0, 5):  # 5: there are no tests
        raise VerelError(f"pytest {describe_exit(status)} while collecting the suite:\n{said}")
    return Path(listed["rootdir"]), listed["ids"]


def launcher_in(
    folder: Path, environ: Mapping[str, str], arguments: Sequence[str]
) -> PytestLauncher:
    return PytestLauncher(arguments, folder, environ, program=["-c", _PYTEST])


def _pytest(
    folder: Path,
    result_option: str,
    arguments: Sequence[str],
    environ: Mapping[str, str],
    output: IO[bytes] | None,
    watch: Watch | None = None,
    run: "ConfinedRun | None" = None,
) -> tuple[int, Any, str]:
    """Run pytest. Return its exit status, its JSON result and the end of its output."""
    check_can_run_tests(environ)
    with scratch_folder() as scratch:
        result = (Path(run.rules.folder) if run else scratch) / "result.json"
        env = without_repository(environ) | {REDIRECTIONS: " ".join(redirections())}
        launcher = launcher_in(folder, env, arguments)
        with launcher.started(
            [f"{result_option}={result}"], output or scratch / "log", run
        ) as child:
            try:
                while watch and child.wait(_WATCH_SECONDS) is None:
                    watch(last_words(scratch / "log", 1))
                status = child.wait(None)
            except (KeyboardInterrupt, VerelError):
                child.interrupt()
                child.wait(_TEARDOWN_SECONDS)
                raise
        assert status is not None
        answer = json.loads(result.read_bytes()) if result.exists() else None
        return status, answer, last_words(scratch / "log")
