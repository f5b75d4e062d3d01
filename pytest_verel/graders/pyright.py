"""Types, by the project's pyright or basedpyright."""

import posixpath
import re
import shutil
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Any

from pydantic import BaseModel

from pytest_verel.bus.models import Issue
from pytest_verel.bus.vocabulary import IssueKind, Severity
from pytest_verel.graders.discovery.files import Files, dig, listed
from pytest_verel.graders.project_tool import ProjectTool
from pytest_verel.graders.tool import (
    TYPE_IGNORE,
    SuppressionComment,
    ToolOutput,
    failing_on_warnings,
    from_json,
    no_result,
    refusal,
)
from pytest_verel.graders.tool_call import Call
from pytest_verel.system.interpreters import project_python

_SEVERITIES = {"error": Severity.ERROR, "warning": Severity.WARNING}
#: Its exit statuses for settings that it cannot read, and for a wrong argument.
_REFUSALS = (3, 4)
_BASELINE = "--baselinefile"
#: Its JSON may have comments and trailing commas.
_NOT_JSON = re.compile(r'("(?:\\.|[^"\\])*")|//[^\n]*|/\*.*?\*/|,(?=\s*[]}])', re.DOTALL)


class _Diagnostic(BaseModel):
    file: str
    severity: str
    message: str
    rule: str | None = None
    range: dict[str, dict[str, int]] = {}


class _Output(BaseModel):
    generalDiagnostics: list[_Diagnostic]
    summary: dict[str, float]


class Pyright(ProjectTool):
    invoked_as = ("pyright",)
    signs: Sequence[str] = ("pyrightconfig.json", "pyproject.toml:tool.pyright")
    kept_options = (
        r"-[pt]|--(project|level|pythonplatform|pythonversion|skipunannotated|typeshedpath"
        r"|warnings|baselinefile)"
    )
    options_with_value = r"-[ptv]|--(project|level|python\w+|\w+path|baselinefile|gitlab\w+)"
    arguments = ("--outputjson",)
    settings_files: Sequence[str] = ("pyrightconfig*.json", "pyproject.toml")
    neutral_settings = ("pythonVersion", "venv", "venvPath", "extraPaths", "stubPath")
    target_settings = ("include",)
    dependency_rules = ("reportMissingImports", "reportMissingTypeStubs")
    prefers_stubs = True
    suppression_comments = (
        SuppressionComment(r"pyright:\s*ignore(?:\s*\[(?P<codes>[^\]]*)\])?"),
        SuppressionComment(r"pyright:(?!\s*ignore)(?P<codes>[^#]*)", "file"),
        TYPE_IGNORE,
    )
    suppression_decorator = "no_type_check"
    narrow_suppression = "# pyright: ignore[{}]"

    def targets(self, call: Call) -> Sequence[str] | None:
        return call.invocation.targets

    def check_files(self, call: Call, names: list[str]) -> ToolOutput:
        finished = call.run([*self.arguments_of(call), *self._unrecorded(call), *names])
        status, text = finished.returncode, finished.stdout
        if status in _REFUSALS:
            raise refusal(finished.stderr or text)
        output = from_json(_Output, text[text.find("{") :])
        if output is None or status not in ((0, 1) if output.generalDiagnostics else (0,)):
            raise no_result(status, text[:500] + finished.stderr)
        issues = [_issue(each, call) for each in output.generalDiagnostics]
        checked = self._chosen(call) if output.summary.get("filesAnalyzed") else []
        return ToolOutput(failing_on_warnings(issues, status), checked)

    def _unrecorded(self, call: Call) -> list[str]:
        """Return the arguments that name places on this machine."""
        return ["--pythonpath", project_python(call.workspace.environ)]

    def _chosen(self, call: Call) -> list[str]:
        """Work out which files it checked, since it only counts them."""
        folder, settings = self._settings(call)

        def is_in(path: str, key: str, default: list[str]) -> bool:
            given = listed(dig(settings, key)) or default
            patterns = (posixpath.normpath(f"/{folder}/{each}").rstrip("/") for each in given)
            spellings = (each.replace("/**", middle) for each in patterns for middle in ("", "/*"))
            return any(fnmatchcase(f"/{path}/", f"{each}/*") for each in spellings)

        return [
            path
            for path in call.files
            if path.endswith((".py", ".pyi"))
            and (call.invocation.targets or is_in(path, "include", ["."]))
            and not (is_in(path, "exclude", ["**/.?*"]) or is_in(path, "ignore", []))
        ]

    def _settings(self, call: Call) -> tuple[str, Any]:
        (*_, given) = [".", *call.invocation.values("-p", "--project")]
        path = call.locate(given) or "."
        folder = posixpath.dirname(path) or "." if path in call.workspace.inputs else path
        files = Files.on_disk(call.workspace.root, call.workspace.inputs, folder)
        name = "pyrightconfig.json" if path == folder else posixpath.basename(path)
        for start in files.nearby(name, "pyproject.toml"):
            (file,) = start.sources
            if file.endswith(".json"):
                text = _NOT_JSON.sub(lambda found: found[1] or "", files.text(file))
                return start.cwd, from_json(dict[str, Any], text)
            if table := files.toml(file, "tool", self.name) or files.toml(file, "tool", "pyright"):
                return start.cwd, table
        return folder, None


class Basedpyright(Pyright):
    invoked_as = ("basedpyright",)
    signs = ("pyproject.toml:tool.basedpyright", ".basedpyright/baseline.json")
    settings_files = (*Pyright.settings_files, "baseline.json")
    other_tables = ("pyright",)

    def arguments_of(self, call: Call) -> list[str]:
        options = (each for each in call.invocation.options if not each[0].startswith(_BASELINE))
        return [*(word for option in options for word in option), *self.arguments]

    def _unrecorded(self, call: Call) -> list[str]:
        """Give it a copy of its baseline file, since it takes fixed errors out of that."""
        folder, settings = self._settings(call)
        name = dig(settings, "baselineFile") or ".basedpyright/baseline.json"
        given = [call.cwd / each for each in call.invocation.values(_BASELINE)]
        file, arguments = (
            [call.workspace.root / folder / name, *given][-1],
            super()._unrecorded(call),
        )
        if file.is_file():
            arguments += [_BASELINE, str(shutil.copy(file, call.workspace.scratch))]
        return arguments


def _issue(found: _Diagnostic, call: Call) -> Issue:
    message, _, detail = found.message.replace("\xa0", " ").partition("\n")
    line = found.range.get("start", {}).get("line")
    return Issue(
        kind=IssueKind.TYPE_ERROR,
        rule=found.rule,
        severity=_SEVERITIES.get(found.severity, Severity.INFO),
        message=message,
        detail=detail or None,
        path=call.locate(found.file),
        line=None if line is None else line + 1,
    )
