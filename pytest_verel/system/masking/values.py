"""The secrets that variables and arguments hold, and where a text repeats them."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from os.path import commonprefix
from urllib.parse import quote, quote_plus, unquote

from pytest_verel.system.masking.names import is_secret_name, words_of
from pytest_verel.system.masking.shapes import Span, shaped_secrets
from pytest_verel.system.masking.stable import MASK

#: Anything shorter would be found in innocent text. A word or a number must be longer still.
_SHORTEST, _SHORTEST_WORD = 6, 8
#: The least of a secret that is recognised: beside the dots of a cut, and anywhere else.
_PART_AT_A_CUT, _PART = 4, 8
_CUT = "..."
#: Defaults of services and of CI files. To mask them would garble messages, and tell the password.
_COMMON = frozenset(
    {"anonymous", "changeit", "changeme", "clickhouse", "database", "development", "disabled"}
    | {"elasticsearch", "insecure", "keycloak", "localhost", "localstack", "optional", "password"}
    | {"placeholder", "postgres", "postgresql", "production", "rabbitmq", "required", "sqlserver"}
    | {"undefined", "unittest", "username", "wordpress"}
)
_WORDS = re.compile(r"(?:[A-Z]?[a-z]++|[A-Z]++(?![a-z]))(?:[\W_]++(?:[A-Z]?[a-z]++|[A-Z]++)?)*+")
_PATH = re.compile(
    r"(?:~|\.\.?|/[a-z]+|/Users)/.*|[A-Z]:\\.*|[\w./-]+(?:/|\.(?:py|pem|key|json|txt)(?:::.*)?)"
    r"|tests?/.*"
)
_URL = re.compile(
    r"\w[\w+.-]{0,40}://(?:(?P<user>[^/\s:@]*)(?::(?P<password>\S*))?@)?(?P<rest>\S*)"
)
#: pytest keeps the running test's id there, which must not decide how other ids are shown.
_CURRENT_TEST = "PYTEST_CURRENT_TEST"


def secrets_in(environ: Mapping[str, str], arguments: Sequence[str]) -> set[str]:
    """Each in all the ways in which a message may spell it."""
    variables = [(name, value) for name, value in environ.items() if name != _CURRENT_TEST]
    options = [(name, value) for name, value, _ in options_in(arguments)]
    held = {secret for pair in (*variables, *options) for secret in _held_by(*pair)}
    return {form for secret in held for form in _spellings(secret) if _is_telling(form)}


def options_in(arguments: Sequence[str]) -> Iterator[tuple[str, str, str]]:
    """For each argument: the option that it gives a value to, that value, and what precedes it."""
    for previous, argument in pairwise(["", *arguments]):
        flag, sign, value = argument.partition("=")
        if flag.startswith("--") and sign:
            yield flag, value, flag + sign
        elif previous.startswith("--") and "=" not in previous and not argument.startswith("-"):
            yield previous, argument, ""
        else:
            yield "", argument, ""


def repeated_secrets(text: str, secrets: Iterable[str]) -> Iterator[Span]:
    """Where they stand whole, and where only the start or the end of one is left."""
    backwards = ""
    for secret in secrets:
        if secret[:_PART_AT_A_CUT] in text:
            yield from _starts(text, secret)
        if secret[-_PART_AT_A_CUT:] in text:
            backwards = backwards or text[::-1]
            ends = _starts(backwards, secret[::-1], is_reversed=True)
            yield from ((len(text) - end, len(text) - start) for start, end in ends)


def _held_by(name: str, value: str) -> Iterator[str]:
    value = value.strip()
    for start, end in shaped_secrets(value):
        yield from _with_its_lines(value[start:end])
    url, words = _URL.fullmatch(value), words_of(name)
    if url and (url["password"] or "dsn" in words):
        # The host and the user are what a reader of the failure needs.
        yield url["password"] or (url["user"] or "") * value.startswith("http")
    elif url and "webhook" in words:
        yield from (part for part in url["rest"].split("/")[1:] if not _WORDS.fullmatch(part))
    elif is_secret_name(name) and not _PATH.fullmatch(value):
        is_for_random = "seed" in words and value.isdigit()
        yield from () if is_for_random else _with_its_lines(value)


def _with_its_lines(secret: str) -> Iterator[str]:
    """A diff or a traceback puts its own marks between the lines of a key."""
    first, *others = re.split(r"\r?\n|\\n", secret)
    if not secret.startswith("-----"):
        yield secret
    lines = (line.strip() for line in (first, *others) if others)
    yield from (line for line in lines if len(line) >= 2 * _PART and not line.startswith("-----"))


def _spellings(secret: str) -> Iterator[str]:
    for plain in {secret, unquote(secret)}:
        raw = plain.encode("utf-8", "backslashreplace")
        yield from (plain, repr(plain)[1:-1], repr(raw)[2:-1], json.dumps(plain)[1:-1])
        yield from (plain.encode("unicode_escape").decode(), quote(raw, safe=""), quote_plus(raw))


def _is_telling(secret: str) -> bool:
    is_plain = secret.isdigit() or (secret.isalpha() and _WORDS.fullmatch(secret))
    is_long = len(secret) >= (_SHORTEST_WORD if is_plain else _SHORTEST)
    return is_long and secret.lower() not in _COMMON and MASK not in secret


def _starts(text: str, secret: str, *, is_reversed: bool = False) -> Iterator[Span]:
    start = text.find(secret[:_PART_AT_A_CUT])
    while start >= 0:
        end = start + _alike(text, start, secret)
        part = text[start:end][:: -1 if is_reversed else 1]
        if len(part) == len(secret):
            is_found = not (is_reversed or _is_in_a_name(text, start, end))
        else:
            is_random = len(part) >= _PART and not _WORDS.fullmatch(part.strip("_-./ "))
            is_found = is_random or text.startswith(_CUT, end)
        if is_found:
            yield start, end
        start = text.find(secret[:_PART_AT_A_CUT], max(start + 1, end - _PART_AT_A_CUT + 1))


def _alike(text: str, start: int, secret: str) -> int:
    """How much of the secret stands there. A long one is copied only if its start fits."""
    length = len(commonprefix([text[start : start + _PART], secret[:_PART]]))
    if length < _PART:
        return length
    return len(commonprefix([text[start : start + len(secret)], secret]))


def _is_in_a_name(text: str, start: int, end: int) -> bool:
    """A secret of plain words, such as `test_token`, may be part of a path or of a test's name."""
    if not _WORDS.fullmatch(text, start, end) or end - start > 2 * _PART:
        return False
    before, after = text[max(start - 2, 0) : start], text[end : end + 3]
    return bool(re.search(r"(?<!\\)\w$|::$", before) or re.match(r"[\w/]|\.py", after))
