"""Types, by the project's ty."""

import re
from collections.abc import Sequence

from pytest_verel.bus.models import Issue
from pytest_verel.bus.vocabulary import IssueKind, Severity
from pytest_verel.graders.project_tool import ProjectTool
from pytest_verel.graders.tool import (
    TYPE_IGNORE,
    SuppressionComment,
    ToolOutput,
    failing_on_warnings,
    no_result,
    refusal,
)
from pytest_verel.graders.tool_call import Call
from pytest_verel.system.interpreters import project_python

_FINDING = re.compile(
    r"(?m)^(?:(.+?)(?::cell \d+:\d+:\d+|:(\d+):\d+)?: )?(error|warning|fatal)\[([\w-]+)\]:? (.*)"
)
_CHECKED = re.compile(r"DEBUG Checking file '(.+)'")
_LOG_LINE = re.compile(r"(?m)^\S+ \S+ (DEBUG|INFO|WARN) .*\n")


class Ty(ProjectTool):
    invoked_as = ("ty", "check")
    signs = ("ty.toml", "pyproject.toml:tool.ty")
    _KEPT_WITH_VALUE = (
        r"-c|--(project|typeshed|extra-search-path|python-(version|platform)|config(-file)?"
        r"|error|warn|ignore|exclude|baseline)"
    )
    kept_options = (
        rf"{_KEPT_WITH_VALUE}|--(error-on-warning|exit-zero-on-warning|exclude-scripts"
        r"|(no-)?(force-exclude|respect-ignore-files))"
    )
    options_with_value = rf"{_KEPT_WITH_VALUE}|--(python|venv|output-format|color)"
    arguments = (
        "--output-format=concise",
        "--color=never",
        "-vv",  # the log alone says which files were checked
    )
    settings_files = ("ty.toml", "pyproject.toml", ".ignore")
    neutral_settings = ("environment",)
    dependency_rules = ("unresolved-import", "import-not-found")
    prefers_stubs = True
    suppression_comments = (
        SuppressionComment(r"ty:\s*ignore(?:\s*\[(?P<codes>[^\]]*)\])?", covers_file_at_top=True),
        TYPE_IGNORE,
    )
    suppression_decorator = "no_type_check"
    narrow_suppression = "# ty: ignore[{}]"

    def targets(self, call: Call) -> Sequence[str] | None:
        return call.invocation.targets

    def check_files(self, call: Call, names: list[str]) -> ToolOutput:
        python = project_python(call.workspace.environ)
        finished = call.run([*self.arguments_of(call), "--python", python, *names])
        status, said = finished.returncode, finished.stdout + _LOG_LINE.sub("", finished.stderr)
        issues = [
            Issue(
                kind=IssueKind.SYNTAX_ERROR if rule == "invalid-syntax" else IssueKind.TYPE_ERROR,
                rule=rule,
                severity=Severity.WARNING if level == "warning" else Severity.ERROR,
                message=message.strip(),
                path=call.locate(path) if path else None,
                line=int(line) if line else None,
            )
            for path, line, level, rule, message in _FINDING.findall(finished.stdout)
        ]
        if status == 2:
            raise refusal(said)
        if status not in ((0, 1) if issues else (0,)):
            raise no_result(status, said)
        checked = [*map(call.locate, _CHECKED.findall(finished.stderr))]
        return ToolOutput(failing_on_warnings(issues, status), checked)
