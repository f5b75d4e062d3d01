"""Read the code around a finding, so that it can be recognised in another copy of the project."""

import ast
import os
import re
import threading
import zlib
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path

from pytest_verel.bus.debt import FindingInContext
from pytest_verel.bus.digests import digest
from pytest_verel.bus.fingerprints import normalize
from pytest_verel.bus.models import Issue
from pytest_verel.bus.vocabulary import GraderKind, IssueKind
from pytest_verel.errors import ToolRefusedError
from pytest_verel.graders.resource_outline import resources_by_line
from pytest_verel.graders.type_messages import TypeMessage
from pytest_verel.system.source import Outline, read_text

_PARSING = threading.Lock()
#: Most files are the same on the base, and for every grader.
_outline_of = lru_cache(maxsize=256)(Outline)


class FindingContext:
    """One copy of the project: the one at `root`, or with `read`, one that is not on disk."""

    def __init__(
        self,
        root: Path,
        read: Callable[[str], str] | None = None,
        parsed: Callable[[str], ast.Module] | None = None,
    ) -> None:
        """`parsed` gives the modules, if the caller needs them anyway."""
        self.root, self._parsed = root, parsed
        self._read = read or (lambda path: read_text(root / path))
        self.outline = cache(self._outline)
        self._resources = cache(lambda path: resources_by_line(path, self._read(path)))

    def around(self, issue: Issue) -> tuple[Outline, int]:
        """Return the issue's file and line. The file is not read if the issue has no line."""
        # A finding in infrastructure is known by its resource's name. One line may hold all of it.
        line = 0 if issue.source is GraderKind.IAC else issue.line or 0
        return self.outline(issue.path if line else None), line

    def in_context(self, issue: Issue) -> FindingInContext:
        outline, line = self.around(issue)
        message, words = self.portable(issue.message), outline.statement(line)
        # An injection's detail names the values that go in, which another statement can change.
        flow = [issue.detail] if issue.kind is IssueKind.SECURITY and line else []
        finding = FindingInContext(
            what=digest([issue.rule, message, *flow]),
            path=issue.path,
            scope=outline.scope(line),
            line=_checksum(outline.line(line).strip()),
            words=[_checksum(word) for word in words],
            exact=issue.kind is IssueKind.SECURITY,
            resource=self._resource(issue),
        )
        if issue.kind is not IssueKind.TYPE_ERROR:
            return finding
        parts = TypeMessage.parse(message)
        return replace(
            finding,
            shape=digest([issue.rule, parts.wording]),
            types=[*map(_checksums, parts.types)],
            # A name that the statement itself spells has not been renamed.
            unnamed_types=[*map(_checksums, parts.unnamed(kept=words))],
            faults=_checksums(parts.faults),
        )

    def lacks(self, old: FindingInContext) -> bool:
        """Whether the file, function or resource that an old finding stood in is gone."""
        if old.path is None:
            return False
        if not (self.root / old.path).exists():
            return True
        if old.resource:
            return old.resource not in self._resources(old.path).values()
        return bool(old.scope and old.scope not in self.outline(old.path).scopes)

    def portable(self, message: str) -> str:
        """Return the message without the path of this copy of the project."""
        return normalize(message.replace(f"{self.root}{os.sep}", "").replace(str(self.root), "."))

    def gist(self, refusal: ToolRefusedError) -> str:
        """Return why a tool refused to run, without quoted settings or column numbers."""
        cause = re.sub(r"^[ \d]*\|.*|\bcolumn \d+", "", str(refusal), flags=re.MULTILINE)
        return f"{refusal.path or ''} {self.portable(cause)}".strip()

    def _resource(self, issue: Issue) -> str:
        if not (issue.source is GraderKind.IAC and issue.path and issue.line):
            return ""
        names = self._resources(issue.path)
        return names.get(max((start for start in names if start <= issue.line), default=0), "")

    def _outline(self, path: str | None) -> Outline:
        text = self._read(path) if path else ""
        with _PARSING:  # or each grader's thread would parse it too
            return Outline(text, self._parsed(path)) if self._parsed and path else _outline_of(text)


def _checksums(parts: Iterable[object]) -> list[int]:
    return [_checksum(str(part)) for part in parts]


def _checksum(text: str) -> int:
    return zlib.crc32(text.encode("utf-8", "backslashreplace"))
