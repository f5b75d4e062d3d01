"""Formatting, by the project's `ruff format` or black. With `--diff`, neither writes a file."""

import re
from collections.abc import Iterator
from subprocess import CompletedProcess

from pytest_verel.bus.models import Issue
from pytest_verel.bus.vocabulary import IssueKind
from pytest_verel.graders.project_tool import ProjectTool
from pytest_verel.graders.tool import Locate, SuppressionComment, ToolOutput, no_result, refusal
from pytest_verel.graders.tool_call import Call

_HUNK = re.compile(r"@@ -(\d+)(?:,(\d+))? ")
_LOG_LINE = re.compile(r"(?m)^\[[^\n]*\[(DEBUG|INFO)\].*\n")


class _Formatter(ProjectTool):
    """Each line that it would rewrite is a finding, so old ones are debt and hide no new one."""

    #: What it says of a file that it has read, and of one that it cannot format.
    checked: re.Pattern[str]
    failed: re.Pattern[str]

    only_files_matter = True
    suppression_comments = (
        SuppressionComment(r"fmt\s*:\s*(?P<codes>skip)"),
        SuppressionComment(r"(?:fmt|yapf)\s*:\s*(?P<codes>off|disable)", "block"),
    )

    def read_output(self, finished: CompletedProcess[str], locate: Locate) -> ToolOutput:
        status, log, command = finished.returncode, finished.stderr, " ".join(self.invoked_as)
        issues = [
            Issue(
                kind=IssueKind.LINT,
                rule="unformatted",
                message=f"`{command}` would reformat this",
                path=locate(path),
                line=line,
            )
            for path, line in dict.fromkeys(_rewritten(finished.stdout))
        ]
        broken = [
            Issue(
                kind=IssueKind.SYNTAX_ERROR,
                rule="invalid-syntax",
                message=f"`{command}` cannot read this file",
                path=locate(path),
            )
            for path in self.failed.findall(log)
        ]
        if status < 0 or (status != bool(issues) and not broken):
            said = _LOG_LINE.sub("", log)
            is_refusal = status > 0 and "Traceback" not in said and said.strip()
            raise refusal(said) if is_refusal else no_result(status, said)
        return ToolOutput([*issues, *broken], [*map(locate, self.checked.findall(log))])


class RuffFormat(_Formatter):
    invoked_as = ("ruff", "format")
    signs = ("pyproject.toml:tool.ruff.format", "ruff.toml:format", ".ruff.toml:format")
    _KEPT_WITH_VALUE = r"--(config|(extend-)?exclude|line-length|target-version|extension)"
    kept_options = rf"{_KEPT_WITH_VALUE}|--(isolated|(no-)?(preview|respect-gitignore))"
    options_with_value = rf"{_KEPT_WITH_VALUE}|--(cache-dir|output-format|color)"
    arguments = ("--diff", "--no-cache", "--force-exclude", "--verbose")
    is_brought = True
    checked = re.compile(r"(?m)format_path; path=(.+)$")
    failed = re.compile(r"(?m)Failed to (?:parse|read|format) (.+?)(?::cell \d+)?(?::\d+:\d+)?: ")
    settings_files = ("pyproject.toml", "ruff.toml", ".ruff.toml", ".ignore")
    other_tables = ("ruff",)
    include_setting = "extend"


class Black(_Formatter):
    invoked_as = ("black",)
    signs = ("pyproject.toml:tool.black",)
    _KEPT_WITH_VALUE = (
        r"-[lt]|--(config|(extend-|force-)?exclude|include|line-length|target-version"
        r"|enable-unstable-feature|required-version)"
    )
    kept_options = rf"{_KEPT_WITH_VALUE}|-[SCx]+|-[lt]\w+|--(skip-[\w-]+|preview|unstable|pyi|fast)"
    options_with_value = rf"{_KEPT_WITH_VALUE}|-W|--(workers|cache-dir)"
    arguments = ("--check", "--diff", "--no-color", "--verbose")
    is_per_file = True
    checked = re.compile(r"(?m)^(.+) already well formatted")
    failed = re.compile(r"(?m)^error: cannot (?:format|parse):? (.+?)(?::\d+:\d+$|: )")
    settings_files = ("pyproject.toml",)

    def check_files(self, call: Call, names: list[str]) -> ToolOutput:
        env = {"BLACK_CACHE_DIR": str(call.workspace.scratch)}  # its own trusts a file's time
        return self.read_output(call.run([*self.arguments_of(call), *names], env), call.locate)


def _rewritten(diff: str) -> Iterator[tuple[str, int | None]]:
    """Yield each line that a unified diff replaces. A change of spacing counts for the next."""
    path, is_notebook, number, end, is_pending = "", False, 0, 0, False
    previous = ""
    for line in [*diff.split("\n"), ""]:
        sign = line[:1]
        if number < end and sign in ("-", " "):
            is_pending = is_pending or sign == "-"
            if is_pending and (line[1:].strip() or number + 1 == end):
                yield path, None if is_notebook else number
                is_pending = False
            number += 1
        elif sign == "+" and not (number >= end and line.startswith("+++ ")):
            is_pending = is_pending or previous not in ("-", "+")
        elif sign != "\\":
            if is_pending:
                yield path, None if is_notebook else max(number - 1, 1)
            is_pending = False
            if line.startswith("--- "):
                path, cell, _ = line[4:].rstrip("\r").partition("\t")[0].partition(":cell")
                is_notebook = bool(cell)
            elif hunk := _HUNK.match(line):
                number = int(hunk[1])
                end = number + int(hunk[2] or 1)
        previous = previous if sign == "\\" else sign
