"""The secrets that variables and arguments hold."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from pytest_verel.messages.patterns import lazy_pattern
from pytest_verel.system.masking.fields import named_secrets
from pytest_verel.system.masking.names import (
    Secrecy,
    is_secret,
    looks_random,
    variable_secrecy,
    words_of,
)
from pytest_verel.system.masking.shapes import shaped_secrets
from pytest_verel.system.masking.stable import MASK

#: Anything shorter would be found in innocent text. A word or a number must be longer still.
_SHORTEST, _SHORTEST_WORD, _SHORTEST_LINE = 5, 6, 16
#: Defaults of services and of CI files. To mask them would garble messages, and tell the password.
_COMMON = frozenset(
    {"anonymous", "changeit", "changeme", "clickhouse", "database", "default", "development"}
    | {"disabled", "django", "docker", "elastic", "elasticsearch", "enabled", "example", "ignore"}
    | {"insecure", "keycloak", "localhost", "localstack", "mariadb", "missing", "mongodb", "neo4j"}
    | {"optional", "oracle", "password", "placeholder", "postgres", "postgresql", "production"}
    | {"pytest", "python", "rabbitmq", "require", "required", "runner", "secret", "sqlserver"}
    | {"testing", "undefined", "unittest", "unused", "username", "wordpress"}
)
_PATH = lazy_pattern(
    r"(?:~|\.\.?|/[a-z]{2,}|/Users|tests?)/.*|[A-Z]:\\.*|[a-z_./-]+/"
    r"|[\w./-]+\.(?:py|pem|key|json|txt)(?:::.*)?"
)
_URL = lazy_pattern(
    r"(?P<scheme>[\w+.-]{1,40})://(?:[^/\s:@]*(?::(?P<password>\S*))?@)?(?P<rest>\S*)"
)
_SPELT_ALIKE = lazy_pattern(r"[A-Za-z0-9_.-]+")
_AS_HTML = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "'": "&#x27;"})
#: pytest keeps the running test's id there, which must not decide how other ids are shown.
_CURRENT_TEST = "PYTEST_CURRENT_TEST"


def parse_arguments(arguments: Sequence[str]) -> Iterator[tuple[str, str, str]]:
    """Yield each one's option if it has one, what leads its value, as `--token=`, and the value."""
    for previous, argument in pairwise(["", *arguments]):
        flag, sign, value = argument.partition("=")
        if flag.startswith("--") and sign:
            yield flag, flag + sign, value
        elif previous.startswith("--") and "=" not in previous and not argument.startswith("-"):
            yield previous, "", argument
        else:
            yield "", "", argument


def secrets_in(named_values: Iterable[tuple[str, str]]) -> frozenset[str]:
    """Return the secrets among these values, in every spelling that a message may use."""
    held = {
        secret
        for name, value in named_values
        if name != _CURRENT_TEST
        for secret in _held_by(name, value.strip())
        if _is_telling(secret)
    }
    return frozenset(form for secret in held for form in _spellings(secret) if _is_telling(form))


def _held_by(name: str, value: str) -> Iterator[str]:
    for start, end in (*shaped_secrets(value), *named_secrets(value)):
        yield from _with_its_lines(value[start:end])
    if url := _URL.fullmatch(value):
        yield from _held_by_url(name, url)
    elif is_secret(variable_secrecy(name), value) and not _PATH.fullmatch(value):
        yield from _with_its_lines(value)


def _held_by_url(name: str, url: re.Match[str]) -> Iterator[str]:
    """Yield the secret parts of a URL. The host stays, since a reader needs it."""
    # A path on the web may have an `@` of its own, so there the shapes decide.
    if url["password"] and not url["scheme"].startswith("http"):
        yield url["password"]
    if "webhook" in words_of(name) or variable_secrecy(name) is Secrecy.CERTAIN:
        yield from filter(looks_random, re.split("[/?&=]", url["rest"])[1:])


def _with_its_lines(secret: str) -> Iterator[str]:
    """Yield a secret and each of its lines, which a diff or traceback may separate."""
    if not secret.startswith("-----"):
        yield secret
    lines = [line.strip() for line in re.split(r"\n|\\n", secret)]
    yield from (line for line in lines if len(line) >= _SHORTEST_LINE and line[:5] != "-----")


def _spellings(secret: str) -> Iterator[str]:
    if _SPELT_ALIKE.fullmatch(secret):  # as most keys are, and a hook need not wait for `urllib`
        yield secret
        return
    from urllib.parse import quote, quote_plus, unquote

    for plain in {secret, unquote(secret)}:
        raw = plain.encode("utf-8", "backslashreplace")
        yield from (plain, repr(plain)[1:-1], repr(raw)[2:-1], json.dumps(plain)[1:-1])
        yield from (plain.encode("unicode_escape").decode(), plain.translate(_AS_HTML))
        yield from (quote(raw), quote(raw, safe=""), quote_plus(raw))


def _is_telling(secret: str) -> bool:
    is_plain = secret.isdigit() or secret.isalpha()
    is_long = len(secret) >= (_SHORTEST_WORD if is_plain else _SHORTEST)
    return is_long and secret.lower() not in _COMMON and MASK not in secret
