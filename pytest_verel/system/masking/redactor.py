"""Mask secrets, and keep the rest. A secret of no known value, name or shape goes through."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache

from pytest_verel.system.masking.fields import named_secrets
from pytest_verel.system.masking.ids import masked_id
from pytest_verel.system.masking.names import is_secret, variable_secrecy
from pytest_verel.system.masking.repeats import repeated_secrets
from pytest_verel.system.masking.shapes import Span, shaped_secrets
from pytest_verel.system.masking.stable import MASK
from pytest_verel.system.masking.values import parse_arguments, secrets_in

#: How a receipt shows the value of a secret option.
_LEFT_OUT = "..."
#: A string may stand on a line after its secret's name, but no farther from it than this.
_FARTHEST_NAME = 110
_LONGEST_LINE = 300
#: Every failing test asks, and the environment seldom changes between two.
_secrets_in_environ = lru_cache(maxsize=4)(secrets_in)


class Redactor:
    def __init__(self, secrets: frozenset[str] = frozenset()) -> None:
        self.secrets = secrets

    @classmethod
    def of(cls, *environs: Mapping[str, str], arguments: Sequence[str] = ()) -> "Redactor":
        given = secrets_in((option, value) for option, _, value in parse_arguments(arguments))
        return cls(given.union(*(_secrets_in_environ(tuple(each.items())) for each in environs)))

    def text(self, text: str) -> str:
        return self._masked(text, lambda secret: MASK)

    def source(self, text: str) -> str:
        """Mask source code, keeping every line's number."""
        return self._masked(text, lambda secret: re.sub(r"\S[^\r\n]*", MASK, secret))

    def excerpt(self, lines: Sequence[str], start: int, end: int) -> list[str]:
        """Return `lines[start:end]`, masked as within the whole text, if it `is_line_by_line`."""
        first, reach = start, 0
        while first and reach < _FARTHEST_NAME:
            first -= 1
            reach += len(lines[first]) + 1
        return self.source("\n".join([*lines[first:end], ""])).split("\n")[start - first : -1]

    def is_line_by_line(self, text: str) -> bool:
        """Whether no secret in the text can run over several lines."""
        long = (secret for secret in self.secrets if "\n" in secret)
        return "PRIVATE KEY" not in text and not any(repeated_secrets(text, long))

    def test_id(self, test: str) -> str:
        """Mask a test's id or another name, keeping different names distinct."""
        return masked_id(test, self.text)

    def about(self, test: str | None, text: str) -> str:
        """Mask a text, spelling that test's id in it as `test_id` does."""
        if not (test and "::" in test):
            return self.text(text)
        return self.test_id(test).join(map(self.text, text.split(test)))

    def arguments(self, arguments: Sequence[str]) -> list[str]:
        return [
            lead + (_LEFT_OUT if is_secret(variable_secrecy(option), value) else self.text(value))
            for option, lead, value in parse_arguments(arguments)
        ]

    def _masked(self, text: str, mask: Callable[[str], str]) -> str:
        found = _found_in_a_line(text) if len(text) < _LONGEST_LINE else _found(text)
        spans = [*repeated_secrets(text, self.secrets), *found]
        parts, position = [], 0
        for start, end in _merged(spans):
            parts += [text[position:start], mask(text[start:end])]
            position = end
        return "".join([*parts, text[position:]])


def redacted(text: str, environ: Mapping[str, str]) -> str:
    return Redactor.of(environ).text(text)


def _found(text: str) -> list[Span]:
    return [*shaped_secrets(text), *named_secrets(text)]


#: Tools say the same of many places, tests share parameters, and memory masks each message too.
_found_in_a_line = lru_cache(maxsize=2**13)(_found)


def _merged(spans: Iterable[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged
