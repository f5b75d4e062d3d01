"""Find every place at which two values differ.

Secrets are masked before a value is cut up, since a piece of one may not be recognised.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import zip_longest

from pytest_verel.bus.rewrites import ABSENT, ValueChange
from pytest_verel.messages.checks import Leaf, Operand
from pytest_verel.messages.text import clip
from pytest_verel.system.masking import Redactor

#: A value that is no longer than this is shown whole.
_SHORT = 120
#: How much of a long line is shown on each side of a difference.
_AROUND = 24
#: On longer sequences difflib passes over frequent items, or it would take quadratic time.
_LONGEST_EXACT = 2000
_WORDS = re.compile(r"[^,\s]{1,40}[,\s]*|[,\s]+")
_INDEX = re.compile(r"\[\d+\]")

#: The index of an item in the old sequence and in the new one. None where it has no counterpart.
_Pair = tuple[int | None, int | None]


class Differences:
    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor

    def between(self, subject: str, old: Operand, new: Operand) -> list[ValueChange]:
        texts = old.text or "", new.text or ""
        is_short = all(len(text) <= _SHORT and "\n" not in text for text in texts)
        is_same_sort = any(leaf.path for leaf in old.leaves) == any(f.path for f in new.leaves)
        has_places = old.leaves and new.leaves and is_same_sort
        if has_places and not (is_short and texts[0] != texts[1]):
            found = [
                c for pair in _paired(old.leaves, new.leaves) for c in self._of(subject, *pair)
            ]
            if found:
                return found
        return self.in_line(subject, *texts)

    def in_text(self, subject: str, old: str, new: str) -> Iterator[ValueChange]:
        """Compare two texts line by line."""
        plain = [re.findall(r".*\n|.+", text) for text in (old, new)]
        safe = [re.findall(r".*\n|.+", self._masked(subject, text)) for text in (old, new)]
        for before, after in _differing(*plain):
            lines = [
                None if i is None else side[i]
                for i, side in zip((before, after), safe, strict=True)
            ]
            stripped = [ABSENT if line is None else line.strip() for line in lines]
            if not all(stripped) or stripped[0] == stripped[1]:
                stripped = [ABSENT if line is None else repr(line) for line in lines]
            number = (before or 0 if after is None else after) + 1
            yield from _excerpts(f"{subject}, line {number}", *stripped)

    def in_line(self, subject: str, old: str, new: str) -> list[ValueChange]:
        return _excerpts(subject, self._masked(subject, old), self._masked(subject, new))

    def _of(self, subject: str, old: Leaf | None, new: Leaf | None) -> Iterator[ValueChange]:
        subject += next(leaf.path for leaf in (new, old) if leaf)
        if old and new and old.is_string and new.is_string and "\n" in old.text + new.text:
            yield from self.in_text(subject, old.text, new.text)
        else:
            yield from self.in_line(subject, _spelt(old), _spelt(new))

    def _masked(self, subject: str, text: str) -> str:
        """Mask a value as if it followed its name, which is often all that gives a secret away."""
        *_, name = ["value", *re.findall(r"[^\W\d][\w-]*", re.sub(r"\([^()]*\)$", "", subject))]
        return self._redactor.source(f"{name} == {text}").partition(" == ")[2]


def _spelt(leaf: Leaf | None) -> str:
    return ABSENT if leaf is None else repr(leaf.text) if leaf.is_string else leaf.text


def _paired(old: Sequence[Leaf], new: Sequence[Leaf]) -> Iterator[tuple[Leaf | None, Leaf | None]]:
    """Yield the leaves that differ. An item that joins a list does not move those after it."""
    columns: dict[str, tuple[list[Leaf], list[Leaf]]] = defaultdict(lambda: ([], []))
    for side, leaves in [(1, new), (0, old)]:
        for leaf in leaves:
            columns[_INDEX.sub("[]", leaf.path)][side].append(leaf)
    for before, after in columns.values():
        for i, j in _differing([*map(_spelt, before)], [*map(_spelt, after)]):
            yield None if i is None else before[i], None if j is None else after[j]


def _differing(old: Sequence[str], new: Sequence[str]) -> list[_Pair]:
    """Pair the items by position, or as a diff does, whichever leaves fewer differences."""
    by_position: list[_Pair] = [(i, i) for i in range(min(len(old), len(new))) if old[i] != new[i]]
    if len(old) == len(new) and len(by_position) <= 1:
        return by_position
    by_diff = [pair for block in _blocks(old, new) for pair in _within(old, new, *block)]
    return min(by_position, by_diff, key=len) if len(old) == len(new) else by_diff


def _blocks(old: Sequence[str], new: Sequence[str]) -> Iterator[tuple[range, range]]:
    matcher = SequenceMatcher(None, old, new, autojunk=len(new) > _LONGEST_EXACT)
    edits = (opcode for opcode in matcher.get_opcodes() if opcode[0] != "equal")
    return ((range(i, end_i), range(j, end_j)) for _, i, end_i, j, end_j in edits)


def _within(old: Sequence[str], new: Sequence[str], gone: range, came: range) -> Iterator[_Pair]:
    """Pair the items of a block that start alike, so that an added line displaces no other."""
    was, now = [
        [re.sub(r"(?s)\d.*|(?<=[:=]).*", "", items[index]) for index in indices]
        for items, indices in [(old, gone), (new, came)]
    ]
    matcher = SequenceMatcher(None, was, now, autojunk=len(came) > _LONGEST_EXACT)
    for _, i, end_i, j, end_j in matcher.get_opcodes():
        for before, after in zip_longest(gone[i:end_i], came[j:end_j]):
            if before is None or after is None or old[before] != new[after]:
                yield before, after


def _excerpts(subject: str, old: str, new: str) -> list[ValueChange]:
    """Show both lines whole if they are short, or else what is around each difference."""
    old, new, subject = (re.sub(r"\s*\n\s*", " ", text) for text in (old, new, subject))
    subject = subject if len(subject) <= _SHORT else f"{subject[:60]}...{subject[-57:]}"
    if max(len(old), len(new)) <= _SHORT or ABSENT in (old, new) or old == new:
        return [ValueChange(subject, clip(old, 2 * _SHORT), clip(new, 2 * _SHORT))]
    before, after = _WORDS.findall(old), _WORDS.findall(new)
    return [
        ValueChange(subject, _excerpt(before, gone), _excerpt(after, came))
        for gone, came in _stretches(before, after)
    ]


def _stretches(old: Sequence[str], new: Sequence[str]) -> Iterator[tuple[range, range]]:
    """Yield the stretches of words that differ. Those that lie close together are one."""
    joined: list[tuple[range, range]] = []
    for gone, came in _blocks(old, new):
        if joined and len("".join(new[joined[-1][1].start : came.stop])) <= _SHORT / 2:
            first, second = joined.pop()
            gone, came = range(first.start, gone.stop), range(second.start, came.stop)
        if len(gone) == len(came) and len("".join(new[came.start : came.stop])) > _SHORT:
            pairs = ((i, j) for i, j in zip(gone, came, strict=True) if old[i] != new[j])
            joined += [(range(i, i + 1), range(j, j + 1)) for i, j in pairs]
        else:
            joined.append((gone, came))
    return iter(joined)


def _excerpt(words: Sequence[str], part: range) -> str:
    head = "".join(words[max(part.start - _AROUND - 1, 0) : part.start])
    tail = "".join(words[part.stop : part.stop + _AROUND + 1])
    head = head if len(head) <= _AROUND else f"...{head[-_AROUND:]}"
    return head + clip("".join(words[part.start : part.stop]), _SHORT) + clip(tail, _AROUND)
