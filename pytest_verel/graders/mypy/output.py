"""Read what mypy printed. Its exit status alone can be wrong in both directions."""

import ast
import json
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from subprocess import CompletedProcess
from typing import Any

from pytest_verel.bus.models import Issue
from pytest_verel.bus.vocabulary import IssueKind, Severity
from pytest_verel.graders.mypy.settings import MYPY

_SOURCE = re.compile(r"""^LOG:  Found source: +BuildSource\(path=(['"].*['"]), module='(.*?)'""")
_TEXT_ERROR = re.compile(
    r"(?P<file>.+?)(:(?P<line>\d+))?(:\d+)*: (?P<severity>error): "
    r"(?P<message>.*?)(  \[(?P<code>[\w-]+)\])?"
)
_CRASH = re.compile(r"error: INTERNAL ERROR|^Traceback \(most recent call last\)")

Locate = Callable[[str], str | None]


@dataclass
class Output:
    issues: list[Issue] = field(default_factory=list)
    #: The name of each module that mypy was given, by its path.
    modules: dict[str, str] = field(default_factory=dict)
    #: mypy gave up early, so most errors are missing.
    stopped: bool = False
    #: All that it printed besides its log.
    words: str = ""

    def add(self, other: "Output") -> None:
        if self.stopped:
            return
        # Two runs that import one module both report its errors.
        known = {(issue.path, issue.line, issue.message) for issue in self.issues}
        self.issues += [i for i in other.issues if (i.path, i.line, i.message) not in known]
        self.modules |= other.modules
        self.stopped, self.words = other.stopped, other.words


def read_output(finished: CompletedProcess[str], locate: Locate) -> Output:
    output = Output(stopped=finished.returncode == 2)
    said, records = [], []
    for line in f"{finished.stdout}\n{finished.stderr}".split("\n"):
        if source := _SOURCE.match(line):
            if path := locate(ast.literal_eval(source[1])):
                output.modules[path] = source[2]
        elif line.strip() and not line.startswith("LOG:"):
            said.append(line)
            records += _records(line.rstrip())
    output.words = "\n".join(said)
    output.issues = [_issue(r, locate) for r in records if r["severity"] != "note"]

    explained = {0: bool(output.modules), 1: bool(records or ": note: " in output.words)}
    understood = explained.get(finished.returncode, output.stopped and bool(said))
    plugin_failed = output.stopped and "Error importing plugin" in output.words
    crashed = any(_CRASH.search(line) for line in said if not line.startswith('{"'))
    if not understood or (crashed and not plugin_failed):
        raise MYPY.failure(finished.returncode, output.words)
    return output


def _records(line: str) -> list[dict[str, Any]]:
    with suppress(ValueError):
        if line.startswith('{"'):
            return [json.loads(line)]
    text = _TEXT_ERROR.fullmatch(line)
    return [text.groupdict()] if text and text["file"] != "mypy" else []


def _issue(record: dict[str, Any], locate: Locate) -> Issue:
    line, path = int(record["line"] or 0), locate(record["file"])
    return Issue(
        kind=IssueKind.SYNTAX_ERROR if record["code"] == "syntax" else IssueKind.TYPE_ERROR,
        rule=record["code"],
        severity=Severity.WARNING if record["severity"] == "warning" else Severity.ERROR,
        message=record["message"] if path else f"{record['file']}: {record['message']}",
        detail=record.get("hint"),
        path=path,
        line=line if path and line > 0 else None,
    )
