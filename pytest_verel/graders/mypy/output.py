"""Read what mypy printed. Its exit status alone can be wrong in both directions."""

import ast
import re
from contextlib import suppress
from dataclasses import dataclass, field
from subprocess import CompletedProcess

from pydantic import BaseModel

from pytest_verel.bus.models import Issue
from pytest_verel.bus.vocabulary import IssueKind, Severity
from pytest_verel.graders.tool import Locate, from_json, no_result

_SOURCE = re.compile(r"""^LOG:  Found source: +BuildSource\(path=(['"].*['"]), module='(.*?)'""")
_TEXT_ERROR = re.compile(
    r"(?P<file>.+?)(:(?P<line>\d{1,9}))?(:\d+)*: (?P<severity>error): "
    r"(?P<message>.*?)(  \[(?P<code>[\w-]+)\])?"
)
_CRASH = re.compile(r"error: INTERNAL ERROR|^Traceback \(most recent call last\)")
#: A plugin may print JSON of its own.
_RECORD = '{"file":'


@dataclass
class MypyOutput:
    issues: list[Issue] = field(default_factory=list)
    #: The name of each module that mypy was given, by its path.
    modules: dict[str, str] = field(default_factory=dict)
    #: mypy gave up early, so most errors are missing.
    stopped: bool = False
    #: All that it printed besides its log.
    words: str = ""

    def add(self, other: "MypyOutput") -> None:
        if self.stopped:
            return
        # Two runs that import one module both report its errors.
        known = {(issue.path, issue.line, issue.message) for issue in self.issues}
        self.issues += [i for i in other.issues if (i.path, i.line, i.message) not in known]
        self.modules |= other.modules
        self.stopped, self.words = other.stopped, other.words


class _MypyMessage(BaseModel):
    file: str
    line: int | None
    severity: str
    message: str
    code: str | None
    hint: str | None = None


def read_output(finished: CompletedProcess[str], locate: Locate) -> MypyOutput:
    output = MypyOutput(stopped=finished.returncode == 2)
    said = []
    for line in f"{finished.stdout}\n{finished.stderr}".split("\n"):
        if source := _SOURCE.match(line):
            if path := locate(_unquoted(source[1])):
                output.modules[path] = source[2]
        elif line.strip() and not line.startswith("LOG:"):
            said.append(line)
    output.words = "\n".join(said)
    prose = [line.rstrip() for line in said if not line.startswith(_RECORD)]
    records = from_json(
        list[_MypyMessage], f"[{','.join(s for s in said if s.startswith(_RECORD))}]"
    )
    if records is None:
        raise no_result(finished.returncode, output.words)
    errors = filter(None, map(_TEXT_ERROR.fullmatch, prose))
    records += [_MypyMessage.model_validate(e.groupdict()) for e in errors if e["file"] != "mypy"]
    output.issues = [_issue(record, locate) for record in records if record.severity != "note"]

    explained = {0: bool(output.modules), 1: bool(records or ": note: " in output.words)}
    understood = explained.get(finished.returncode, output.stopped and bool(said))
    plugin_failed = output.stopped and "Error importing plugin" in output.words
    if not understood or (any(map(_CRASH.search, prose)) and not plugin_failed):
        raise no_result(finished.returncode, output.words)
    return output


def _unquoted(literal: str) -> str:
    with suppress(ValueError, SyntaxError):
        return str(ast.literal_eval(literal))
    return literal


def _issue(record: _MypyMessage, locate: Locate) -> Issue:
    line, path = record.line or 0, locate(record.file)
    return Issue(
        kind=IssueKind.SYNTAX_ERROR if record.code == "syntax" else IssueKind.TYPE_ERROR,
        rule=record.code,
        severity=Severity.WARNING if record.severity == "warning" else Severity.ERROR,
        message=record.message if path else f"{record.file}: {record.message}",
        detail=record.hint,
        path=path,
        line=line if path and line > 0 else None,
    )
