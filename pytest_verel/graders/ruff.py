"""Lint, by ruff, with the project's own settings."""

import json
import os
import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

from pytest_verel.bus.models import Issue, Suite
from pytest_verel.bus.prose import last_lines
from pytest_verel.bus.vocabulary import IssueKind, Severity
from pytest_verel.errors import ToolError, ToolRefusedError
from pytest_verel.graders.cache import FileResult, ResultCache, hits
from pytest_verel.graders.grader import Scan
from pytest_verel.graders.project import Workspace
from pytest_verel.graders.tool import Tool, batches
from pytest_verel.system.copies import ignored_paths
from pytest_verel.system.source import read_text

RUFF = Tool("ruff")
_ARGUMENTS = [
    "check",
    *("--no-fix", "--no-fix-only"),  # either setting would rewrite files and report nothing
    "--no-cache",  # it passes an edit that keeps a file's size and time
    "--force-exclude",
    *("--extend-select", "E902"),  # else a file that cannot be read is only a warning
    *("--output-format", "json"),
    "--verbose",  # the log alone says which files were linted: --show-files lists more
]
_SETTINGS_FILES = ("pyproject.toml", "ruff.toml", ".ruff.toml")
_EXTENDS = re.compile(r"\bextend[\"']?\s*=")
_LINTED = re.compile(r"\[DEBUG\] Checking: (.+)$", re.MULTILINE)
_GAVE_UP = re.compile(r"(?:Failed to lint|Panicked while linting) (.+?): ")
_LOG_LINE = re.compile(r"^\[[^\n]*\[(DEBUG|INFO|WARN)\].*$", re.MULTILINE)
#: All but pyflakes, bugbear, pylint's errors, and files that cannot be parsed.
_STYLE = re.compile(r"(?!(F|B|PLE)\d|E9)[A-Z]+\d+")
_SEVERITIES = {"info": Severity.INFO, "warning": Severity.WARNING}


def scan(workspace: Workspace) -> Scan:
    settings = [workspace.root / path for path in workspace.files if path.endswith(_SETTINGS_FILES)]
    settings += [
        folder / name for folder in workspace.checkout.upwards() for name in _SETTINGS_FILES
    ]
    suite = RUFF.suite(_ARGUMENTS, workspace.digests(settings))
    cache = ResultCache(workspace, workspace.files, _setup(workspace, suite))
    # ruff's own walk decides what is in scope, since it lints any file that it is given by name.
    scope = cache.earlier_scope()
    named = None if scope is None else [path for path in cache.unknown if path in scope]
    results, missed = _check(workspace, named)
    if not missed:
        cache.keep(dict.fromkeys(cache.unknown, FileResult([], in_scope=False)) | results)

    reused = {p: result for p, result in cache.known.items() if p in (scope or ())}
    results |= reused
    issues = [issue for result in results.values() for issue in result.issues]
    scan = Scan(issues, results.keys() - missed, results.keys(), suite, hits(len(reused)))
    if any(
        p.endswith("ruff.toml") or "tool.ruff" in read_text(workspace.root / p) for p in suite.files
    ):
        return scan
    return replace(scan, unchosen={i.rule for i in issues if _STYLE.fullmatch(i.rule or "")})


def _setup(workspace: Workspace, suite: Suite) -> object:
    """None if a setting could come from where we do not look."""
    texts = [read_text(workspace.root / path) for path in suite.files]
    homes = [workspace.environ.get("XDG_CONFIG_HOME"), "~/.config", "~/Library/Application Support"]
    outside = [*workspace.root.parents, *(Path(h, "ruff").expanduser() for h in homes if h)]
    ignored = ignored_paths(workspace.original)
    strays = (folder / name for folder in outside for name in _SETTINGS_FILES)
    if any(map(_EXTENDS.search, texts)) or any(path.endswith(_SETTINGS_FILES) for path in ignored):
        return None
    # Which files exist decides what is a package, and which imports are the project's own.
    executables = [p for p in workspace.files if os.access(workspace.root / p, os.X_OK)]
    ignore_files = [workspace.root / p for p in workspace.files if p.endswith("ignore")]
    variables = sorted(item for item in workspace.environ.items() if item[0].startswith("RUFF_"))
    return [
        suite.model_dump(),
        [workspace.files, ignored, executables, workspace.digests(ignore_files)],
        [variables, [read_text(file) for file in strays if file.is_file()]],
    ]


def _check(workspace: Workspace, paths: list[str] | None) -> tuple[dict[str, FileResult], set[str]]:
    """The result of each file that it tried, and those that it gave up on. None is all files."""
    findings, log = _lint(workspace, ["."]) if paths is None else ([], "")
    if paths is None:
        named = _passed_over(workspace, _files_in(log, _LINTED, workspace))
    else:
        named = [workspace.local(path) for path in paths]
    for targets in batches(named):
        more_findings, more_log = _lint(workspace, targets)
        findings, log = findings + more_findings, log + more_log

    by_path = defaultdict(list)
    for finding in findings:
        path = workspace.locate(finding["filename"])
        by_path[path].append(_issue(finding, path))
    missed = _files_in(log, _GAVE_UP, workspace)
    missed |= {path for path, issues in by_path.items() if any(i.rule == "E902" for i in issues)}
    tried = _files_in(log, _LINTED, workspace) | missed | by_path.keys()
    # A file that is no input is ignored, or was just written by a running test.
    results = {path: FileResult(by_path[path]) for path in workspace.files if path in tried}
    return results, results.keys() & missed


def _passed_over(workspace: Workspace, linted: set[str | None]) -> list[str]:
    """The committed files that ruff's walk skips, because an ignore file names them."""
    rest = {p for p in workspace.files if p.endswith((".py", ".pyi")) and p not in linted}
    if rest and not linted:  # either its settings exclude them all, or its log has changed
        listed = RUFF.run(workspace, ["check", "--show-files", "."]).stdout.splitlines()
        if not rest.isdisjoint(map(workspace.locate, listed)):
            raise ToolError("its log names no file, so there is no proof that it linted any")
    repository = workspace.original.repository
    if not (rest and repository):
        return []
    ignored = repository.listing("ls-files", "--cached", "--ignored", "--exclude-standard")
    return [workspace.local(path) for path in ignored if path in rest]


def _files_in(log: str, pattern: re.Pattern[str], workspace: Workspace) -> set[str | None]:
    return set(map(workspace.locate, pattern.findall(log)))


def _lint(workspace: Workspace, targets: list[str]) -> tuple[list[dict[str, Any]], str]:
    finished = RUFF.run(workspace, [*_ARGUMENTS, *targets])
    said = _LOG_LINE.sub("", finished.stderr)
    if finished.returncode == 2 and "ruff failed" in said:
        causes = last_lines(said.partition("ruff failed")[2], 20).replace("  Cause: ", "")
        raise ToolRefusedError(f"it cannot use its configuration: {causes}")
    try:
        findings = json.loads(finished.stdout)
    except ValueError:
        findings = None
    consistent = finished.returncode == 0 or (finished.returncode == 1 and findings)
    if not (isinstance(findings, list) and consistent and "[DEBUG]" in finished.stderr):
        raise RUFF.failure(finished.returncode, finished.stdout[:500] + said)
    return findings, finished.stderr


def _issue(finding: dict[str, Any], path: str | None) -> Issue:
    rule = finding["code"] or finding.get("name") or "invalid-syntax"
    message, line = finding["message"], (finding.get("location") or {}).get("row")
    if finding.get("cell"):  # a notebook's rows count from the cell, so no editor could find them
        message, line = f"cell {finding['cell']}, line {line}: {message}", None
    return Issue(
        kind=IssueKind.SYNTAX_ERROR if rule in ("invalid-syntax", "E902") else IssueKind.LINT,
        rule=rule,
        severity=_SEVERITIES.get(finding.get("severity", ""), Severity.ERROR),
        message=message,
        path=path,
        line=line,
    )
