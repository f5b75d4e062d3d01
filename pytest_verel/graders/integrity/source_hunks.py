"""Split the change to the code into hunks, each of which can be shown or undone."""

import ast
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cache

from pytest_verel.bus.rewrites import Cause
from pytest_verel.graders.integrity.file_versions import BASE, NOW, Version
from pytest_verel.graders.integrity.split_change import SplitChange
from pytest_verel.messages.text import clip, count
from pytest_verel.system.masking import Redactor, masked
from pytest_verel.system.source import Outline

_LINES_OF_EACH_SIDE, _LONGEST_LINE = 6, 200
_LARGEST_FILE = 2**20


@dataclass(frozen=True)
class Hunk:
    path: str
    #: The indices of the base's lines, and of those that replace them. Empty if it is no text.
    gone: range = range(0)
    came: range = range(0)
    #: The function or class that it is in.
    scope: str = ""


class SourceHunks:
    def __init__(self, change: SplitChange, redactor: Redactor) -> None:
        self._versions, self._redactor = change.versions, redactor
        self.outline = cache(lambda path: Outline(self._versions.text(NOW, path)))
        self._examples = cache(lambda version, path: _examples(self._versions.tree(version, path)))
        self.all = [hunk for path in change.logic for hunk in self._hunks(path)]

    def undone(self, hunks: Collection[Hunk]) -> dict[str, str]:
        """Return the texts of their files without them."""
        lines = {hunk.path: self._lines(NOW, hunk.path) for hunk in hunks if hunk.gone or hunk.came}
        for hunk in sorted(hunks, key=lambda hunk: -hunk.came.start):
            if hunk.path in lines:
                old = self._lines(BASE, hunk.path)[hunk.gone.start : hunk.gone.stop]
                lines[hunk.path][hunk.came.start : hunk.came.stop] = old
        return {path: "\n".join(own) for path, own in lines.items()}

    def as_cause(self, hunk: Hunk, *, is_proven: bool) -> Cause:
        diff = []
        for sign, version, indices in [("-", BASE, hunk.gone), ("+", NOW, hunk.came)]:
            text = self._versions.text(version, hunk.path) if indices else ""
            lines = self._redactor.source(text).split("\n")[indices.start : indices.stop]
            lines = [masked(line) for line in lines if line.strip()]
            diff += [clip(f"{sign} {line}", _LONGEST_LINE) for line in lines[:_LINES_OF_EACH_SIDE]]
            if rest := len(lines[_LINES_OF_EACH_SIDE:]):
                diff.append(f"{sign} ... and {count(rest, 'more line')}")
        has_line = diff and self._versions.has(NOW, hunk.path)
        return Cause(hunk.path, hunk.came.start + 1 if has_line else None, diff, is_proven)

    def _lines(self, version: Version, path: str) -> list[str]:
        return self._versions.text(version, path).split("\n")

    def _hunks(self, path: str) -> Iterator[Hunk]:
        file = self._versions.root / path
        is_large = file.is_file() and file.stat().st_size > _LARGEST_FILE
        old, new = ([] if is_large else self._lines(version, path) for version in Version)
        if old == new or any("\0" in line for line in (*old, *new)):
            yield Hunk(path)
            return
        for tag, *ends in SequenceMatcher(None, old, new).get_opcodes():
            gone, came = range(*ends[:2]), range(*ends[2:])
            if tag != "equal" and not path.endswith(".py"):
                yield Hunk(path, gone, came)
            elif tag != "equal" and self._code(BASE, path, gone) != self._code(NOW, path, came):
                yield Hunk(path, gone, came, self.outline(path).scope(came.start + bool(came)))

    def _code(self, version: Version, path: str, indices: range) -> list[str]:
        """Those lines, less blank ones, comments and doctests."""
        lines, examples = self._lines(version, path), self._examples(version, path)
        own = (lines[index] for index in indices if index not in examples)
        return [line for line in own if line.strip()[:1] not in ("", "#")]


def _examples(module: ast.Module) -> set[int]:
    return {
        index
        for node in ast.walk(module)
        if isinstance(node, ast.Expr) and ">>>" in str(getattr(node.value, "value", ""))
        for index in range(node.lineno - 1, node.end_lineno or 0)
    }
