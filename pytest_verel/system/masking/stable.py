"""The masks that fingerprints are made from.

Never edit them: a finding would get another fingerprint, and lose its waiver. New rules belong in
`shapes.py` or `fields.py`, which apply after fingerprints are made.
"""

import re
from collections.abc import Mapping

from pytest_verel.messages.patterns import lazy_pattern

MASK = "•••"
_STRING = lazy_pattern(r"""(?P<quote>["'])(?:\\.|(?!(?P=quote))[^\\])+(?P=quote)""")
_SECRET_WORD = r"(?:pass(?:word|wd|phrase)?|pwd|secret|token|(?:api|access|private)_?key)"
_NAMED_SECRET = lazy_pattern(
    _SECRET_WORD + r"""\w{0,40}["'\]]*\s*(:[^=\n]{0,40})?[:=]+\s*[bru]?(?=["'])""", re.IGNORECASE
)
_PASSWORD_IN_URL = lazy_pattern(r"(://[^/\s:@]*:)[^/\s]+@")
_NAMED_STRING = lazy_pattern(
    _SECRET_WORD + r"""(?<!pass)\w{0,40}["'\]]*[ \t]*(?::[\w \[\]|.]{0,40})?[:=]+[ \t]*[bru]?"""
    r"""(["'])(?P<secret>(?:(?!\1).){4,500})\1""",
    re.IGNORECASE,
)
#: As in a shell command or an `.env` file.
_NAMED_WORD = lazy_pattern(
    r"(?:(?:PASSWORD|PASSWD|SECRET|TOKEN|_KEY)=|--(?:password|token|api-key)[= ]|Bearer "
    r"|(?i:authorization: (?:token|basic) |(?:api-key|-token): )"
    r"|\bcurl\b.{0,300}? (?:-u|--user)[ =]?['\"]?[^\s:]{1,99}:|\b(?:mysql|mariadb).{0,300}? -p)"
    r"""(?P<secret>[^\s"'$]{4,})"""
)
_KNOWN_SHAPE = lazy_pattern(
    r"(?P<secret>\b(?:sk-|[sr]k_live_|gh[opsur]_|github_pat_|glpat-|xox[abprs]-|pypi-|hf_|AIza)"
    r"[\w-]{20,}|\bA[KS]IA[A-Z\d]{16}\b|\beyJ[\w-]{8,2000}\.eyJ[\w-]{8,}\.[\w-]+"
    r"|-----BEGIN [A-Z ]*PRIVATE KEY-----(?s:.*?)(?:-----END [A-Z ]*-----|\Z))"
)
_SECRET_VARIABLE = lazy_pattern(r"(KEY|TOKEN|SECRET|PASSWORD|PASSWD|SEED|CREDENTIALS?)(_|$)")


def masked(line: str, *, holds_password: bool = False) -> str:
    """A line of code that names a secret, less its strings."""
    line = _PASSWORD_IN_URL.sub(rf"\1{MASK}@", line[:2000])
    secret = _NAMED_SECRET.search(line)
    if not (secret or holds_password):
        return line
    start = secret.end() if secret and not holds_password else 0
    return line[:start] + _STRING.sub(rf"\g<quote>{MASK}\g<quote>", line[start:])


def masked_message(text: str, environ: Mapping[str, str]) -> str:
    """For what identifies a command's finding, a page's, or a stated rule."""
    values = (value.strip() for name, value in environ.items() if _SECRET_VARIABLE.search(name))
    for value in sorted((value for value in values if len(value) >= 8), key=len, reverse=True):
        text = text.replace(value, MASK)
    for pattern in (_KNOWN_SHAPE, _NAMED_STRING, _NAMED_WORD):
        text = pattern.sub(_without_secret, text)
    return _PASSWORD_IN_URL.sub(rf"\1{MASK}@", text)


def _without_secret(found: re.Match[str]) -> str:
    start, end = (position - found.start() for position in found.span("secret"))
    return found[0][:start] + MASK + found[0][end:]
