"""Tell real passwords from placeholders, and find those that only their name gives away.

A provider's key is a secret wherever it stands. A password, or a token that anyone can sign, is one
only if it is random and serves neither a test nor an example.
"""

import re
from collections.abc import Iterator

from pytest_verel.graders.secrets.secret import Secret
from pytest_verel.system.masking.names import words_of

#: A secret's name, and the rest of its line. A formatter may put the value on the next.
_NAMED = re.compile(
    r"""(?:secret|password|passwd|token|(?:secret|api|access|private|signing)[_-]?key)"""
    r"""["']?\]?(?::[\w |\[\]]{1,40}=|[ \t]*[:=]|(?<=["']),|(?<=[A-Z_]{5}) )"""
    r"""(?=(?P<rest>[^\n]{0,400}(?:(?<=\()\n[^\n]{0,400})?))""",
    re.IGNORECASE,
)
#: What may stand between the name and its value, as in `get("KEY") or` or `Field(default=`.
_QUOTED = re.compile(
    r"""(?:[\w.\s(=]|["'][A-Z_]+["'][,)\]]+)*?["'](?P<value>[^\s"']{12,200})["']"""
)
_BARE = re.compile(r"[ \t]*(?P<value>[\w+/=-]{16,200})[ \t]*(?:#.*)?$")
#: In these files a value needs no quotes, whatever it holds.
_PLAIN_FILE = re.compile(r"(^|/)(\.env[^/]*|[^/]*Dockerfile[^/]*)$|\.(env|ini|cfg|ya?ml)$")
_PLAIN = re.compile(r"""[ \t]*(?P<value>[^\s"']{12,200})(?:[ \t]+#.*|\s*)$""")
#: Kingfisher reports one only if its secret key is near.
_AWS_KEY_ID = re.compile(r"\bAKIA[A-Z\d]{16}\b")
_IN_URL = re.compile(r"://[^/\s:]{0,200}:(?P<password>[^\s/]{1,200})@(?P<host>[\w.-]*)")
_OWN_HOST = re.compile(r"[^.]*|127\..*|0\.0\.0\.0|.*\.(test|local|localhost|invalid)|.*example.*")
_HOME_MADE = re.compile(r"generic-.*|jwt.*|curl-.*|kubernetes-secret-yaml|.*-connection-string")

_PLACEHOLDER = re.compile(r"(?i)example|placeholder|redacted|x{6}|0{12}|12345678|abcdefgh|\.\.\.")
_NO_PASSWORD = re.compile(
    r"(?i)secret|passw|token|test|fake|dummy|sample|change|your|insecure|12345|abcdef"
    r"|[{<]\w.*[}>]|%\(|://|\\[dsw]|^\$|^ENC\[|^(pbkdf2|argon2|bcrypt|scrypt|sha\d|md5)"
)
#: Where words have few of these, a random text has one in every two or three characters.
_JUMP = re.compile(r"[a-z](?=[A-Z\d])|[A-Z](?=\d)|\d(?=[A-Za-z])|[^\w./:-]")
_SHORTEST, _FEWEST_JUMPS, _CHARACTERS_PER_JUMP = 12, 3, 6
_FOR_SHOW = frozenset(
    {"test", "tests", "testing", "testdata", "conftest", "spec", "cypress", "fixture", "fixtures"}
    | {"mock", "mocks", "cassettes", "snapshots", "factories", "ci", "workflows", "lock"}
    | {"example", "examples", "sample", "samples", "template", "demo", "docs", "md", "rst"}
)


def find(path: str, text: str) -> Iterator[Secret]:
    is_plain = _PLAIN_FILE.search(path)
    for name in (name for name in _NAMED.finditer(text) if is_plain or name[0][-1] != " "):
        rest = name["rest"].rstrip("\r")
        if found := _QUOTED.match(rest) or (_PLAIN if is_plain else _BARE).match(rest):
            line = text.count("\n", 0, name.end() + found.start("value")) + 1
            yield Secret(path, line, "generic-secret", found["value"])
    for found in _IN_URL.finditer(text):  # Kingfisher knows no `postgresql+psycopg://`
        line = text.count("\n", 0, found.start()) + 1
        yield Secret(path, line, "generic-credential-uri", found["password"])
    for found in _AWS_KEY_ID.finditer(text):
        yield Secret(path, text.count("\n", 0, found.start()) + 1, "aws-access-token", found[0])


def is_real(secret: Secret, line: str) -> bool:
    if not _HOME_MADE.fullmatch(secret.rule):
        return secret.rule == "private-key" or not _PLACEHOLDER.search(secret.value)
    is_for_show = not _FOR_SHOW.isdisjoint(words_of(secret.path))
    for url in _IN_URL.finditer(line):
        if url["password"] in secret.value:
            is_remote = not _OWN_HOST.fullmatch(url["host"])
            return _is_random(url["password"]) and (is_remote or not is_for_show)
    return not is_for_show and _is_random(secret.value.split()[-1])


def _is_random(value: str) -> bool:
    if len(value) < _SHORTEST or _PLACEHOLDER.search(value) or _NO_PASSWORD.search(value):
        return False
    return len(_JUMP.findall(value)) >= max(_FEWEST_JUMPS, len(value) / _CHARACTERS_PER_JUMP)
