"""Lint, by the project's pylint."""

import re
from collections.abc import Sequence

from pydantic import BaseModel

from pytest_verel.bus.models import Issue
from pytest_verel.bus.vocabulary import IssueKind, Severity
from pytest_verel.graders.project_tool import ProjectTool
from pytest_verel.graders.tool import SuppressionComment, ToolOutput, from_json, no_result, refusal
from pytest_verel.graders.tool_call import Call

_OWN_FILES = ("pylintrc", ".pylintrc", "pylintrc.toml", ".pylintrc.toml")
_PROGRESS = re.compile(r"(?m)^(.+) \(\d+ of \d+\)$")
_REPORT = re.compile(r"(?ms)^\[(\]|$.*^\])")
_CODES = r"\s*=\s*(?P<codes>[\w-]+(?:\s*,\s*[\w-]+)*)"
#: pylint reports these at whichever module it read last.
_BETWEEN_MODULES = ("duplicate-code", "cyclic-import")
_USAGE_ERROR = 32


class _Message(BaseModel):
    type: str
    symbol: str
    message: str
    path: str
    line: int | None


class Pylint(ProjectTool):
    invoked_as = ("pylint",)
    signs = (*_OWN_FILES, "pyproject.toml:tool.pylint", "setup.cfg:pylint", "tox.ini:pylint")
    kept_options = r"(?!-[fv]|--(output|verbose|exit-zero|generate|list|from-stdin|msg-template)).+"
    options_with_value = r"-[defjrs]|--(?!errors-only|exit-zero|verbose|enable-all-extensions).+"
    arguments = ("--persistent=n", "--output-format=json", "--verbose")
    settings_files = (*_OWN_FILES, "pyproject.toml", "setup.cfg", "tox.ini")
    neutral_settings = ("py-version", "source-roots", "init-hook")
    dependency_rules = ("import-error", "no-name-in-module", "c-extension-no-member")
    suppression_comments = (
        SuppressionComment(r"pylint\s*:\s*(?:skip-file|disable-all)", "file"),
        SuppressionComment(rf"pylint\s*:\s*disable-next{_CODES}", "block"),
        SuppressionComment(rf"pylint\s*:\s*disable{_CODES}", "block", covers_file_at_top=True),
    )
    narrow_suppression = "# pylint: disable={}"

    def rules_named(self, codes: str) -> list[str]:
        """`all`, or a letter for a whole category, makes a blanket."""
        named = super().rules_named(codes)
        return [] if any(name == "all" or len(name) == 1 for name in named) else named

    def targets(self, call: Call) -> Sequence[str]:
        return call.invocation.targets or call.entries

    def check_files(self, call: Call, names: list[str]) -> ToolOutput:
        walk = [] if call.invocation.targets else ["--recursive=y"]
        finished = call.run([*self.arguments_of(call), *walk, *names])
        status, said = finished.returncode, finished.stdout[:500] + finished.stderr
        report = _REPORT.search(finished.stdout)
        if status in (2, _USAGE_ERROR) and not report:
            raise refusal(said)
        messages = from_json(list[_Message], report[0]) if report else None
        if messages is None or status < 0 or (status and not messages):
            raise no_result(status, said)
        # With a score above `fail-under`, the project accepts what was found.
        issues = [_issue(each, call, fails=bool(status)) for each in messages]
        # Old versions, and parallel runs, do not name the files.
        named = [*map(call.locate, _PROGRESS.findall(finished.stdout))]
        return ToolOutput(issues, named or [path for path in call.files if path.endswith(".py")])


def _issue(found: _Message, call: Call, *, fails: bool) -> Issue:
    message, _, detail = found.message.partition("\n")
    is_placed = found.symbol not in _BETWEEN_MODULES and (call.cwd / found.path).exists()
    if modules := re.findall(r"(?m)^==(.+?):\[?\d", detail):
        message += f": {', '.join(sorted(modules))}"
    kinds = {"syntax-error": IssueKind.SYNTAX_ERROR, "fatal": IssueKind.TOOL_ERROR}
    severity = Severity.ERROR if fails else Severity.WARNING
    return Issue(
        kind=kinds.get(found.symbol) or kinds.get(found.type, IssueKind.LINT),
        rule=found.symbol,
        severity=Severity.INFO if found.type == "info" else severity,
        message=message,
        detail=detail or None,
        path=call.locate(found.path) if is_placed else None,
        line=found.line or None if is_placed else None,
    )
