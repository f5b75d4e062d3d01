"""Lint, by the project's flake8 and its plugins."""

import re
from collections.abc import Sequence
from subprocess import CompletedProcess

from pytest_verel.bus.models import Issue
from pytest_verel.bus.vocabulary import IssueKind
from pytest_verel.graders.project_tool import ProjectTool
from pytest_verel.graders.tool import Locate, SuppressionComment, ToolOutput, no_result, refusal
from pytest_verel.graders.tool_call import Call

_FINDING = re.compile(r"(?m)^found\t(.+?)\t(\d+)\t(\w+)\t(.*)")
_WALKED = re.compile(r'"(.+\.py)" has not been excluded')
_LOG_LINE = re.compile(r"(?m)^flake8\S* +\S+ +\d+ (DEBUG|INFO|WARNING) .*\n")
_UNCHECKED = ("E902", "E999")


class Flake8(ProjectTool):
    invoked_as = ("flake8",)
    signs = (".flake8", "setup.cfg:flake8", "tox.ini:flake8")
    kept_options = (
        r"(?!-[vq]+$|--(verbose|quiet|count|format|color|output-file|tee|statistics|benchmark"
        r"|exit-zero|show-source|diff|bug-report)$).+"
    )
    options_with_value = (
        r"-j|--((extend-)?(exclude|ignore|select)|(append-)?config|output-file|format|jobs"
        r"|max-[\w-]+|filename|application-import-names)"
    )
    arguments = (
        "--format=found\t%(path)s\t%(row)d\t%(code)s\t%(text)s",
        "-vv",  # the log alone says which files were checked
    )
    is_per_file = True
    settings_files = (".flake8", "setup.cfg", "tox.ini", "pyproject.toml")
    suppression_comments = (
        SuppressionComment(r"(?i:flake8[:=]\s*noqa)", "file"),
        SuppressionComment(r"(?i:noqa)(?::\s?(?P<codes>[A-Z]+\d+(?:[,\s]+[A-Z]+\d+)*))?"),
    )
    narrow_suppression = "# noqa: {}"

    def targets(self, call: Call) -> Sequence[str]:
        return call.entries

    def read_output(self, finished: CompletedProcess[str], locate: Locate) -> ToolOutput:
        issues = [
            Issue(
                kind=IssueKind.SYNTAX_ERROR if code in _UNCHECKED else IssueKind.LINT,
                rule=code,
                message=text.strip(),
                path=locate(path),
                line=int(row) or None,
            )
            for path, row, code, text in _FINDING.findall(finished.stdout)
        ]
        if finished.returncode != bool(issues) or "Finished running" not in finished.stderr:
            said = finished.stdout + _LOG_LINE.sub("", finished.stderr)
            is_refusal = finished.returncode == 2 or "a critical error" in said
            raise refusal(said) if is_refusal else no_result(finished.returncode, said)
        return ToolOutput(issues, [*map(locate, _WALKED.findall(finished.stderr))])
