"""Find known secrets in a text: whole, or with only the start or the end left.

pytest shortens long values in the middle, and a diff leaves out what two values have in common.
"""

import re
from collections.abc import Iterable, Iterator

from pytest_verel.system.masking.names import looks_random
from pytest_verel.system.masking.shapes import Span

#: The least of a secret that is recognised: beside the dots of a cut, if it is plain words there,
#: and anywhere else.
_PART, _WORDY_PART, _UNCUT_PART = 4, 8, 12
_CUT = "..."
#: A longer secret is in no name by chance.
_LONGEST_NAME = 16


def repeated_secrets(text: str, secrets: Iterable[str]) -> Iterator[Span]:
    for secret in secrets:
        for start, end in _starts(text, secret):
            if end - start == len(secret):
                yield from () if _is_within_a_name(text, start, end) else [(start, end)]
            elif _is_a_part(text[start:end], is_cut=text.startswith(_CUT, end)):
                yield start, end
        for start, end in _ends(text, secret):
            is_cut = text.endswith(_CUT, 0, start)
            if end - start < len(secret) and _is_a_part(text[start:end], is_cut=is_cut):
                yield start, end


def _starts(text: str, secret: str) -> Iterator[Span]:
    """Where the text begins as the secret does, and how far it goes on so."""
    start = text.find(secret[:_PART])
    while start >= 0:
        end, limit = start + _PART, min(start + len(secret), len(text))
        while end < limit and text[end] == secret[end - start]:
            end += 1
        yield start, end
        start = text.find(secret[:_PART], end - _PART + 1)


def _ends(text: str, secret: str) -> Iterator[Span]:
    if secret[-_PART:] in text:
        mirrored = _starts(text[::-1], secret[::-1])
        yield from ((len(text) - end, len(text) - start) for start, end in mirrored)


def _is_a_part(part: str, *, is_cut: bool) -> bool:
    if re.fullmatch(r"[A-Z]?[a-z_./ -]+", part):  # plain words, as in `django-insecure-`
        return is_cut and len(part) >= _WORDY_PART
    return is_cut or looks_random(part) or len(part) >= _UNCUT_PART


def _is_within_a_name(text: str, start: int, end: int) -> bool:
    """A secret such as `test_token` or `123456` may be part of a path, a name or a number."""
    secret = text[start:end]
    if len(secret) > _LONGEST_NAME or not re.fullmatch(r"[A-Z]?[a-z_-]+|[A-Z_]+|[\d.]+", secret):
        return False
    before, after = text[max(start - 2, 0) : start], text[end : end + 3]
    return bool(re.search(r"(?<!\\)\w$|::$", before) or re.match(r"[\w/]|\.py", after))
