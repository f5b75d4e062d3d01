"""Source lines that are fit for a report that will be passed around."""

import re

_STRING = re.compile(r"""(?P<quote>["'])(?:\\.|(?!(?P=quote))[^\\])+(?P=quote)""")
_NAMED_SECRET = re.compile(
    r"""(pass(word|wd|phrase)?|pwd|secret|token|(api|access|private)_?key)\w*["'\]]*"""
    r"""\s*(:[^=]{0,40})?[:=]+\s*[bru]?(?=["'])""",
    re.IGNORECASE,
)
_PASSWORD_IN_URL = re.compile(r"(://[^/\s:@]*:)[^/\s]+@")


def masked(line: str, *, holds_password: bool = False) -> str:
    line = _PASSWORD_IN_URL.sub(r"\1•••@", line[:2000])
    secret = _NAMED_SECRET.search(line)
    if not (secret or holds_password):
        return line
    start = secret.end() if secret and not holds_password else 0
    return line[:start] + _STRING.sub(r"\g<quote>•••\g<quote>", line[start:])
