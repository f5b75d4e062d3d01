"""Find the secrets that a text gives away by their shape, or by the name before them.

A message can be megabytes long. So a pattern that can fail either looks a bounded way ahead, or
stops where its next match would start.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

from pytest_verel.system.masking.names import is_secret_field, is_secret_name

Span = tuple[int, int]

_PREFIX = (
    r"(?:(?<![\w-])(?:sk-|pypi-|hf_|npm_|AIza|ya29\.|hvs\.)|[sr]k_(?:live|test)_|whsec_|shpat_"
    r"|gh[opsur]_|github_pat_|gl(?:pat|rt|dt|cbt)-|xox[abeprs]-|xapp-|dop_v1_|dckr_pat_)"
)
#: Whole, or with the dots of whatever has shortened it.
_TOKEN = re.compile(_PREFIX + r"(?P<body>[\w-]{1,4000}\.\.\.[\w-]*|[\w-]{20,})")
_SHAPES = [
    re.compile(pattern)
    for pattern in (
        r"(?P<secret>A[KS]IA(?:[A-Z\d]{16}\b|[A-Z\d]{2,15}\.\.\.[A-Z\d]*))",
        r"(?P<secret>eyJ(?<![\w-]eyJ)[\w-]{8,}+\.(?:eyJ|\.\.)[\w.-]*)",
        r"(?P<secret>SG\.[\w-]{22}\.[\w-]{43})",
        r"hooks\.slack\.com/services/(?P<secret>[\w/]{20,})",
        r"discord(?:app)?\.com/api/webhooks/\d{1,30}/(?P<secret>[\w-]{20,})",
        r"[?&](?:sig|[Xx]-(?:[Aa]mz|[Gg]oog)-[Ss]ignature)=(?P<secret>[\w%+/=-]{16,})",
        # In a URL: a password, one with a slash, one that is cut short, and a token for a user.
        r"""://[^/\s:\[]*+:(?![{$]|\d+[?#"',])(?P<secret>[^/\s"]+)@""",
        r"""://[^/\s:@\[]*+:(?![{$]|\d*[/?#"',])(?P<secret>[^\s@"]{1,200}+)@""",
        r"""://[^/\s:@\[]*+:(?!\d*[/.?#"',])(?P<secret>[^/\s@"']{1,200}?)\.\.\.""",
        r""":/[^\s@"']{0,40}?\.\.\.(?:[^\s@"'/:]{0,40}+:)?(?P<secret>[^\s@"'/]{1,200}+)@""",
        r"://(?=[a-zA-Z_-]{0,40}\d)(?P<secret>[\w-]{16,}+):?@",
        r"""(?i:authorization["']?[:,=] ?b?["']?(?:bearer|token|basic) )"""
        r"""(?P<secret>[^\s"'${\\]{4,})""",
        r"Bearer (?![a-zA-Z]{1,15}\b(?![-+/=]))(?P<secret>[\w.~+/=-]{4,})",
        r"""curl\b.{0,300}? (?:-u|--user)[ =]?['"]?[^\s:]{1,99}:(?P<secret>[^\s"'$]{4,})""",
        r"""(?:mysql|mariadb)[\w-]{0,20}(?: .{0,300}?)? -p(?P<secret>[^\s"'$]{4,})""",
    )
]

#: A name, and what assigns to it. Python's annotation may stand between them.
_FIELD = re.compile(
    r"""(?<![\w-])(?P<name>[\w-]{3,80}+)(?:\\?["']\]?)?"""
    r"(?P<sign>[ \t]{0,40}(?::[ \t][\w \[\]|.]{1,40}= ?|(?:==?|:=?|=>)[ \t]{0,40}))"
)
#: With its value as the next word, or as the next string of a list.
_OPTION = re.compile(r"""--(?P<name>[\w-]{3,80}+)(?P<sign>[= ]|["'], (?=["']))""")
_QUOTED = re.compile(r"""[bru]?(\\?["'])(?P<secret>(?:(?!\1)(?:\\.|[^\\\n])){4,4000}+)""")
#: It ends where the next field of a query, a DSN or a repr starts.
_BARE = re.compile(r"""(?:(?![&;,][\w ]{1,40}=|\\[nrt"'])[^\s"'`]){4,4000}+""")
_CODE = re.compile(
    r"[-{$%<*(\[=>]|[A-Za-z_][\w.]{0,80}[(\[]|[A-Za-z_.]{1,80}[,)]|(?:None|True|False|null)\b"
)
#: After a colon or a spaced sign, only this is unlikely to be prose, a type or a variable.
_UNLIKE_A_WORD = re.compile(r"(?=\D*\d)(?=[^a-zA-Z]*[a-zA-Z])(?![a-z\d]+[_.][a-z\d_.]+$)")
_PROSE = frozenset({"argument", "cannot", "flag", "must", "needs", "option", "requires", "takes"})
_HINT = re.compile(r"pass|pwd|secret|token|key|credential", re.IGNORECASE)

_KEY_MARK = re.compile(r"-----(BEGIN|END) [A-Z\d ]{0,30}PRIVATE KEY(?: BLOCK)?-----")
_KEY_LINE = re.compile(r"[A-Za-z\d+/=]{16,}")
_LONGEST_KEY, _FULL_LINE = 20_000, 40
#: What may stand between two lines of a key: quotes, escapes, indentation, a diff's signs.
_BETWEEN_LINES = re.compile(r"""(?:\\[nr]|[\s"',+|>Eb-])*""")


def shaped_secrets(text: str) -> Iterator[Span]:
    for pattern in _SHAPES:
        yield from (found.span("secret") for found in pattern.finditer(text))
    for found in _TOKEN.finditer(text):
        if not re.fullmatch(r"[a-z]{0,15}(?:[_.-]+[a-z]{1,15})*+\.*", found["body"]):  # a name
            yield found.span()
    if _HINT.search(text):
        yield from _named(text)
        yield from _private_keys(text)


def _named(text: str) -> Iterator[Span]:
    for pattern, is_secret in ((_FIELD, is_secret_field), (_OPTION, is_secret_name)):
        end = 0
        for found in pattern.finditer(text):
            is_named = found.start() >= end and _HINT.search(found["name"])
            if is_named and is_secret(found["name"]) and (span := _value(text, found)):
                end = span[1]
                yield span


def _value(text: str, name: re.Match[str]) -> Span | None:
    start, sign = name.end(), name["sign"]
    if quoted := _QUOTED.match(text, start):
        return quoted.span("secret")
    if _CODE.match(text, start) or not (bare := _BARE.match(text, start)):
        return None
    value = bare[0].rstrip(",;)]}")
    is_header = "-" in name["name"] and sign == ": "
    is_certain = sign in ("=", " ") or is_header
    if value in _PROSE or value.startswith((":", "/")):
        return None
    return (start, start + len(value)) if is_certain or _UNLIKE_A_WORD.match(value) else None


def _private_keys(text: str) -> Iterator[Span]:
    """One that has lost its first or last line takes no more of the text than its own lines."""
    for before, after in pairwise([None, *_KEY_MARK.finditer(text), None]):
        start, end = before.end() if before else 0, after.start() if after else len(text)
        opens, closes = before and before[1] == "BEGIN", after and after[1] == "END"
        if before and after and opens and closes and end - start < _LONGEST_KEY:
            yield before.start(), after.end()
        elif opens:
            yield from _lines_from(text, start, end)
        elif closes:
            lines = _KEY_LINE.finditer(text, max(start, end - _LONGEST_KEY), end)
            yield from (line.span() for line in lines if len(line[0]) >= _FULL_LINE)


def _lines_from(text: str, start: int, end: int) -> Iterator[Span]:
    while (gap := _BETWEEN_LINES.match(text, start, end)) and (
        line := _KEY_LINE.match(text, gap.end(), end)
    ):
        start = line.end()
        yield line.span()
