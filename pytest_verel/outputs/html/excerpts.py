"""The lines around a finding, fit for a page that will be passed around."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from html import escape
from pathlib import Path

from pytest_verel.messages.text import clip, escape_controls
from pytest_verel.outputs.findings import ListedIssue
from pytest_verel.outputs.outcome import Outcome
from pytest_verel.system.masking import masked
from pytest_verel.system.source import read_text

_AROUND = 3
#: How many lines are masked together.
_BLOCK = 16
_LARGEST_FILE = 2**20
_LONGEST_LINE = 240
_PASSWORD_RULES = frozenset({"B105", "B106", "B107", "S105", "S106", "S107"})
_DEFINITION = re.compile(r"(async def|def|class) \w")
_CLASSES = {"Comment": "c", "String": "s", "Keyword": "k", "Number": "n", "Function": "f"}


class Excerpts:
    def __init__(self, outcome: Outcome, findings: Iterable[ListedIssue]) -> None:
        self._root, self._inputs = outcome.graded.checkout.root, outcome.graded.files
        self._redactor = outcome.graded.redactor
        self._passwords = {
            (f.issue.path, f.issue.line) for f in findings if f.issue.rule in _PASSWORD_RULES
        }
        # `attest` and `merge` do not know these secrets, and so could not mask them.
        reports = (report for report in outcome.result.reports if report.name == "secrets")
        self._withheld = {issue.path for report in reports for issue in report.issues}
        self._lines, self._plain = cache(self._read), cache(self._mask)
        #: The files that were masked as a whole. Others are masked only where they are shown.
        self._whole: set[str] = set()
        self._block = cache(self._masked_block)
        self._coloured = cache(self._colour_all)

    def around(self, path: str, line: int, *, colour: bool) -> list[tuple[int, str]]:
        """Numbered lines, as HTML. Colour costs time, so old debt goes without."""
        length = len(self._lines(path))
        if not 0 < line <= length:
            return []
        numbers = range(max(line - _AROUND, 1), min(line + _AROUND, length) + 1)
        coloured = self._colour(path, numbers) if colour and path.endswith((".py", ".pyi")) else {}
        return [
            (n, coloured[n] if coloured and len(plain) < _LONGEST_LINE else text(plain))
            for n in numbers
            for plain in [self._plain(path, n)]
        ]

    def _read(self, path: str) -> list[str]:
        file = self._root / path
        if path not in self._inputs or path in self._withheld or not _is_plain_file(file):
            return []
        if not self._redactor.is_line_by_line(source := read_text(file)):
            source = self._redactor.source(source)
            self._whole.add(path)
        return source.removesuffix("\n").split("\n")

    def _masked_block(self, path: str, start: int) -> list[str]:
        lines, end = self._lines(path), start + _BLOCK
        return (
            lines[start:end] if path in self._whole else self._redactor.excerpt(lines, start, end)
        )

    def _mask(self, path: str, number: int) -> str:
        offset = (number - 1) % _BLOCK
        line = self._block(path, number - 1 - offset)[offset]
        return masked(line, holds_password=(path, number) in self._passwords)

    def _colour(self, path: str, numbers: range) -> dict[int, str]:
        """Only the definitions around these lines, since a whole file takes long."""
        lines = self._lines(path)
        above, below = range(numbers.start, 0, -1), range(numbers.stop, len(lines) + 1)
        start = next((n for n in above if _DEFINITION.match(lines[n - 1])), 1)
        stop = next((n for n in below if _DEFINITION.match(lines[n - 1])), len(lines) + 1)
        return self._coloured(path, range(start, stop))

    def _colour_all(self, path: str, numbers: range) -> dict[int, str]:
        source = "\n".join(self._plain(path, n) for n in numbers)
        return dict(zip(numbers, "".join(_spans(source)).split("\n"), strict=False))


def text(words: str, limit: int = _LONGEST_LINE) -> str:
    """Escape untrusted text for HTML, and cut it to `limit`."""
    return "\n".join(escape(escape_controls(line)) for line in clip(words, limit).split("\n"))


def _is_plain_file(file: Path) -> bool:
    """Whether it is a small regular file. A link could lead out of the checkout, to a key."""
    return not file.is_symlink() and file.is_file() and file.stat().st_size <= _LARGEST_FILE


def _spans(source: str) -> Iterator[str]:
    from pygments.lexers.python import PythonLexer

    for _, token, value in PythonLexer().get_tokens_unprocessed(source):
        name = next((_CLASSES[part] for part in token if part in _CLASSES), None)
        lines = text(value, len(value)).split("\n")
        yield "\n".join(f'<span class="{name}">{line}</span>' if name else line for line in lines)
