"""Which lines of a file the change wrote."""

from collections.abc import Iterable
from difflib import SequenceMatcher

from pytest_verel.system import source
from pytest_verel.system.git import SUBMODULE
from pytest_verel.system.inputs import Checkout


def changed_lines(
    checkout: Checkout, since: str | None, paths: Iterable[str]
) -> dict[str, set[int]]:
    """The numbers of the added and edited lines of each Python file. A renamed one is not new."""
    now = {path: _lines(source.read_text(checkout.root / path)) for path in paths}
    before: dict[str, list[str]] = {}
    if checkout.repository and since:
        entries = [
            entry
            for entry in checkout.repository.tree(since)
            if entry.path.endswith(".py") and entry.mode != SUBMODULE
            if entry.path in now or not (checkout.root / entry.path).exists()
        ]
        blobs = checkout.repository.blobs([entry.object_id for entry in entries])
        before = {e.path: _lines(source.decode(b)) for e, b in zip(entries, blobs, strict=True)}
    deleted = [lines for path, lines in before.items() if path not in now]
    return {
        path: _written(before[path] if path in before else _forerunner(lines, deleted), lines)
        for path, lines in now.items()
    }


def _lines(text: str) -> list[str]:
    return text.split("\n")


def _forerunner(lines: list[str], deleted: list[list[str]]) -> list[str]:
    """The deleted file that this one mostly repeats. git sees no rename in an untracked file."""
    likeness = [(SequenceMatcher(None, old, lines).quick_ratio(), old) for old in deleted]
    ratio, best = max(likeness, default=(0.0, []))
    return best if ratio >= 0.5 else []


def _written(before: list[str], now: list[str]) -> set[int]:
    steps = SequenceMatcher(None, before, now, autojunk=False).get_opcodes()
    return {
        number + 1
        for tag, _, _, start, end in steps
        if tag != "equal"
        for number in range(start, end)
    }
