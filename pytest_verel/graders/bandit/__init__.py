"""Security, by bandit. Medium severity with medium confidence gates; the rest is advisory."""

import json
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from pytest_verel.bus.models import Issue
from pytest_verel.bus.prose import count, last_lines
from pytest_verel.bus.vocabulary import Confidence, IssueKind, Severity
from pytest_verel.errors import ToolError, ToolRefusedError
from pytest_verel.graders.bandit.settings import Settings, read_settings
from pytest_verel.graders.cache import FileResult, ResultCache, hits
from pytest_verel.graders.grader import Scan
from pytest_verel.graders.project import Workspace
from pytest_verel.graders.tool import Tool, batches
from pytest_verel.system import source
from pytest_verel.system.environment import installed
from pytest_verel.system.paths import is_test

BANDIT = Tool("bandit")
# We choose the files: bandit's own excludes match substrings, even of files that it is given.
_ARGUMENTS = ["--exclude", "", "--quiet", "--format", "json"]
_QUOTES_A_SECRET = frozenset({"B105", "B106", "B107"})
_ERROR_LINE = re.compile(r"^\[\w+\]\s+ERROR\s+(.*)$", re.MULTILINE)
_CRASHED_CHECK = re.compile(r"internal error running: (\w+) on file (.+?) at line (\d+)")


def scan(workspace: Workspace) -> Scan:
    settings = read_settings(workspace)
    scope = [path for path in workspace.files if settings.covers(workspace.local(path))]
    setup = [BANDIT.version, sys.version, [p.name for p in installed()], settings.meaning]
    cache = ResultCache(workspace, scope, setup)
    results = dict(_check(workspace, settings, cache.unknown))
    cache.keep({path: result for path, result in results.items() if _was_scanned(result)})
    results |= cache.known

    suppressed = sum(result.suppressed for result in results.values())
    notes = [f"{count(suppressed, 'finding')} suppressed by `# nosec`"] if suppressed else []
    return Scan(
        [issue for result in results.values() for issue in result.issues],
        [path for path, result in results.items() if _was_scanned(result)],
        scope,
        BANDIT.suite(_ARGUMENTS, workspace.digests(settings.files)),
        notes + hits(len(cache.known)),
    )


def _check(
    workspace: Workspace, settings: Settings, paths: list[str]
) -> Iterator[tuple[str, FileResult]]:
    for targets in batches([workspace.local(path) for path in paths]):
        output, log = _run(workspace, settings, targets)
        by_path = defaultdict(list)
        for issue in [
            *_findings(workspace, output["results"]),
            *(_unread(workspace, error) for error in output["errors"]),
            *_crashed_checks(workspace, log),
        ]:
            by_path[issue.path].append(issue)
        del output["metrics"]["_totals"]
        opened = {workspace.locate(name): seen for name, seen in output["metrics"].items()}
        for path in {*opened, *by_path}:
            hidden = sum(opened.get(path, {}).get(key, 0) for key in ("nosec", "skipped_tests"))
            yield path or "", FileResult(by_path[path], suppressed=hidden)


def _was_scanned(result: FileResult) -> bool:
    return all(issue.kind is IssueKind.SECURITY for issue in result.issues)


def _run(workspace: Workspace, settings: Settings, targets: list[str]) -> tuple[Any, str]:
    result = workspace.scratch / "result.json"  # on stdout, a progress bar may come first
    result.unlink(missing_ok=True)
    arguments = [*_ARGUMENTS, *settings.arguments, "--output", str(result), *targets]
    finished = BANDIT.run(workspace, arguments)
    if finished.returncode == 2 and (complaints := _ERROR_LINE.findall(finished.stderr)):
        said = last_lines("\n".join(complaints))
        raise ToolRefusedError(f"it cannot use its configuration: {said}")
    try:
        output = json.loads(result.read_bytes())
    except (OSError, ValueError):
        output = None
    if finished.returncode not in (0, 1) or not isinstance(output, dict):
        raise BANDIT.failure(finished.returncode, finished.stdout + finished.stderr)
    return output, finished.stderr


def _findings(workspace: Workspace, results: list[dict[str, Any]]) -> Iterator[Issue]:
    for result in results:
        rule, message = result["test_id"], result["issue_text"]
        path = workspace.locate(result["filename"])
        if rule == "B101" and is_test(result["filename"]):  # "assert used"
            continue
        confidence = Confidence(result["issue_confidence"].lower().replace("undefined", "low"))
        if result["issue_severity"] not in ("MEDIUM", "HIGH"):
            severity = Severity.INFO
        else:
            severity = Severity.WARNING if confidence is Confidence.LOW else Severity.ERROR
        yield Issue(
            kind=IssueKind.SECURITY,
            rule=rule,
            severity=severity,
            confidence=confidence,
            message="Possible hardcoded password" if rule in _QUOTES_A_SECRET else message,
            path=path,
            line=result["line_number"],
        )


def _unread(workspace: Workspace, error: dict[str, str]) -> Issue:
    """bandit exits 0 for a file that it cannot read, and does not say at which line."""
    syntax = source.syntax_error(workspace.folder / error["filename"])
    return Issue(
        kind=IssueKind.SYNTAX_ERROR if syntax else IssueKind.TOOL_ERROR,
        rule="not-scanned",
        message=f"bandit cannot scan this file: {syntax.msg if syntax else error['reason']}",
        path=workspace.locate(error["filename"]),
        line=(syntax.lineno or None) if syntax else None,
    )


def _crashed_checks(workspace: Workspace, log: str) -> Iterator[Issue]:
    for line in _ERROR_LINE.findall(log):
        if crash := _CRASHED_CHECK.search(line):
            check, filename, number = crash.groups()
            yield Issue(
                kind=IssueKind.TOOL_ERROR,
                rule="crashed-check",
                message=f"bandit's check {check} crashed on this line",
                path=workspace.locate(filename),
                line=int(number),
            )
        elif not re.search("Exception occurred when executing tests|--debug", line):  # in `errors`
            raise ToolError(f"bandit logged an error: {line}")
