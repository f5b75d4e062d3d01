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
        spans = [*repeated_secrets(text, self.secrets), *shaped_secrets(text), *named_secrets(text)]
        parts, position = [], 0
        for start, end in _merged(spans):
            parts += [text[position:start], mask(text[start:end])]
            position = end
        return "".join([*parts, text[position:]])


def redacted(text: str, environ: Mapping[str, str]) -> str:
    return Redactor.of(environ).text(text)


def _merged(spans: Iterable[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged
