"""Any tool, from `[tool.verel.commands.NAME]`: a command, and the format of what it says."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

from pytest_verel.bus.models import Issue, Suite
from pytest_verel.bus.vocabulary import IssueKind, Severity
from pytest_verel.errors import ToolError
from pytest_verel.graders import external_programs
from pytest_verel.graders.formats import TestResult, junit, plain_text, sarif, tap
from pytest_verel.graders.grader import Scan
from pytest_verel.graders.tool import Locate, no_result
from pytest_verel.graders.workspace import Workspace
from pytest_verel.messages.text import clip, count, last_lines
from pytest_verel.system import input_limits, text_files
from pytest_verel.system.masking import masked_message
from pytest_verel.system.process import describe_exit

#: What a shell exits with when it cannot run a program.
_NOT_STARTED = (126, 127)


def scan(table: Mapping[str, Any], workspace: Workspace) -> Scan:
    folder, output = workspace.folder / table.get("folder", "."), workspace.scratch / "output"
    if not folder.is_dir():
        raise ToolError(f"there is no folder {table['folder']}")
    command = external_programs.command_of(table["run"], folder, workspace.environ, output=output)
    finished = workspace.run(command, cwd=folder)
    status, said = finished.returncode, finished.stderr
    if status < 0 or status in _NOT_STARTED:
        raise no_result(status, said)
    suite = Suite(tool=table["format"], arguments=[str(table["run"])])
    if table["format"] == "exit":
        words = f"{finished.stdout}\n\n{said}"
        issues = [_exit(status, words)] * bool(status)
        if status and table.get("debt"):
            issues = [*_line_by_line(status, words, workspace, folder)]
        return Scan(issues, (), (), suite, summary=f"exit status {status}")

    text = finished.stdout.removeprefix("\ufeff")
    if "{output}" in str(table["run"]):
        text = text_files.decode(input_limits.TOOL_OUTPUT.read(output)) if output.is_file() else ""
    try:
        issues, summary = _read(table["format"], text, partial(workspace.locate, cwd=folder))
    except ToolError as error:
        raise ToolError(f"{error}\n{last_lines(said)}") from None
    issues = _explaining(status, issues, said) if status else issues
    issues = [_without_secrets(issue, workspace.environ) for issue in issues]
    scanned = {issue.path for issue in issues if issue.path} & {*workspace.inputs}
    return Scan(issues, scanned, scanned, suite, summary=summary)


def _explaining(status: int, issues: list[Issue], said: str) -> list[Issue]:
    """With no error to explain a failing status, it fails for its lesser findings."""
    if not issues:
        raise ToolError(f"it {describe_exit(status)}, but named no failure\n{last_lines(said)}")
    if any(issue.severity is Severity.ERROR for issue in issues):
        return issues
    return [issue.model_copy(update={"severity": Severity.ERROR}) for issue in issues]


def _exit(status: int, output: str) -> Issue:
    return Issue(message=f"it {describe_exit(status)}", detail=last_lines(output, 20) or None)


def _line_by_line(status: int, output: str, workspace: Workspace, folder: Path) -> Iterator[Issue]:
    """Make an issue of each complaint, so that only those which the base has too are debt."""
    inputs, is_base = {*workspace.inputs}, workspace.is_copy

    @cache
    def find_file(word: str) -> str | None:
        spellings = (word, word.removeprefix("a/").removeprefix("b/")) if "/" in word else [word]
        paths = (workspace.locate(each, cwd) for each in spellings for cwd in (folder, root))
        return next((path for path in paths if path in inputs), None)

    def covered(number: int) -> range:
        """A count or a status on the base excuses a lower one too."""
        return range(1 if is_base else number, number + 1)

    root = workspace.root
    text = output.replace(f"{root}{os.sep}", f".{os.sep}").replace(str(root), ".")
    complaints = [*plain_text.read(masked_message(text, workspace.environ), find_file)]
    if complaints or not is_base:  # nothing shows that two silent failures are the same
        yield from (_exit(each, output) for each in covered(status))
    for complaint in complaints:
        numbers = covered(complaint.number) if complaint.number else ()
        for message in [f"its count of `{complaint.text}` is {n}" for n in numbers] or [
            complaint.text
        ]:
            detail = None if complaint.said.endswith(message) else clip(complaint.said)
            yield Issue(message=message, detail=detail, path=complaint.path, line=complaint.line)


def _read(form: str, text: str, locate: Locate) -> tuple[list[Issue], str]:
    if not text.strip():
        raise ToolError("it gave no output")
    if form == "sarif":
        return (issues := sarif.read(text, locate)), count(len(issues), "finding")
    results = (tap if form == "tap" else junit).read(text)
    if all(result.outcome == "skipped" for result in results):
        raise ToolError("it ran no test")
    return [_failure(each, locate) for each in results if each.outcome == "failed"], _tally(results)


def _without_secrets(issue: Issue, environ: Mapping[str, str]) -> Issue:
    """Mask secrets before fingerprinting, so that a waiver survives a change of token."""
    texts = {"message": issue.message, "detail": issue.detail}
    return issue.model_copy(
        update={k: text and masked_message(text, environ) for k, text in texts.items()}
    )


def _tally(results: Sequence[TestResult]) -> str:
    outcomes = Counter(result.outcome for result in results)
    return ", ".join(f"{number} {outcome}" for outcome, number in sorted(outcomes.items()))


def _failure(result: TestResult, locate: Locate) -> Issue:
    """Make an issue whose message is only the test's name, so its fingerprint is stable."""
    path = locate(result.file) if result.file else None
    return Issue(
        kind=IssueKind.TEST_FAILURE,
        message=f"{clip(result.name, 300)} failed",
        detail=clip(result.message, 2000) or None,
        path=path,
        line=result.line if path else None,
    )
