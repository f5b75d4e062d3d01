"""Mask secrets, and keep the rest. A secret of no known value, name or shape goes through."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from pytest_verel.system.masking.ids import masked_id
from pytest_verel.system.masking.names import is_secret_name
from pytest_verel.system.masking.shapes import Span, shaped_secrets
from pytest_verel.system.masking.stable import MASK
from pytest_verel.system.masking.values import options_in, repeated_secrets, secrets_in

#: How receipts have always shown the value of a secret option.
_LEFT_OUT = "..."


@dataclass(frozen=True)
class Redactor:
    secrets: frozenset[str] = field(default=frozenset(), repr=False)

    @classmethod
    def of(cls, *environs: Mapping[str, str], arguments: Sequence[str] = ()) -> "Redactor":
        known = (_secrets_of(frozenset(environ.items())) for environ in environs)
        return cls(frozenset(secrets_in({}, arguments)).union(*known))

    def text(self, text: str) -> str:
        return "".join(MASK if is_secret else part for part, is_secret in self._split(text))

    def source(self, text: str) -> str:
        """The same, with every line where it was."""
        return "".join(
            re.sub(r"\S[^\n]*", MASK, part) if is_secret else part
            for part, is_secret in self._split(text)
        )

    def test_id(self, test: str) -> str:
        """For any name that must stay distinct."""
        return masked_id(test, self.text)

    def about(self, test: str | None, text: str) -> str:
        """A text in which that test is named as `test_id` names it."""
        if not (test and "::" in test):
            return self.text(text)
        return self.test_id(test).join(map(self.text, text.split(test)))

    def arguments(self, arguments: Sequence[str]) -> list[str]:
        return [
            lead + _LEFT_OUT if is_secret_name(option) else self.text(lead + value)
            for option, value, lead in options_in(arguments)
        ]

    def _split(self, text: str) -> Iterator[tuple[str, bool]]:
        position = 0
        for start, end in _merged([*repeated_secrets(text, self.secrets), *shaped_secrets(text)]):
            yield from ((text[position:start], False), (text[start:end], True))
            position = end
        yield text[position:], False


def redacted(text: str, environ: Mapping[str, str]) -> str:
    return Redactor.of(environ).text(text)


@lru_cache(maxsize=4)
def _secrets_of(variables: frozenset[tuple[str, str]]) -> frozenset[str]:
    return frozenset(secrets_in(dict(variables), ()))


def _merged(spans: Sequence[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged
