"""Find the secrets that a text gives away by their shape.

A message can be megabytes long. So a pattern that can fail either looks a bounded way ahead, or
stops where its next match would start. Nothing is possessive, which Python 3.10 refuses.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

from pytest_verel.messages.patterns import lazy_pattern
from pytest_verel.system.masking.names import looks_random

Span = tuple[int, int]

#: Whole, or with the dots of whatever has shortened it.
_BODY = r"(?P<body>[\w-]{1,19}\.\.\.[\w-]*|[\w-]{20,}(?:\.\.\.[\w-]*|\.[\w.-]*\w)?)"
_TOKEN = lazy_pattern(
    r"(?:gh[opsur]_|github_pat_|gl(?:pat|ptt|rt|dt|cbt|oas|sa)[-_]|xox[a-z]-|xapp-|whsec_"
    r"|[sr]k_(?:live|test)_|shp(?:at|ca|ss)_|sq0(?:atp|csp)-|do[opr]_v1_|dckr_pat_|sntry[su]_"
    r"|AIza|GOCSPX-|ya29\.|ATATT3|PMAK-|lin_api_|AGE-SECRET-KEY-)" + _BODY
)
#: These start ordinary names too, such as `hf_hub_download`.
_TOKEN_OR_NAME = lazy_pattern(
    r"(?:(?<![A-Za-z\d])|(?<=\\[nrt])|(?<=%3D|%20))"
    r"(?:sk-|pypi-|hf_|npm_|gsk_|xai-|pplx-|r8_|sbp_|dapi|hv[sb]\.)" + _BODY
)
_PART_OF_A_NAME = lazy_pattern(r"[a-z]{0,15}(?:[A-Z][a-z]{2,15}){0,4}\d?")

_USER = r"://[^/\s:\[]*:(?!\$?\{|\$[A-Z_]{1,40}@|%s@)"
_COMMAND = r"""(?:mysql|mariadb|mysqldump|mysqladmin|sshpass|(?:docker|podman)['", ]{1,4}login)"""
#: Each pattern, after a text without which it is not tried.
_SHAPES = [
    (clue, lazy_pattern(pattern))
    for clue, pattern in (
        ("ia", r"(?P<secret>A[KS]IA(?:[A-Z\d]{16}\b|[A-Z\d]{4,15}\.\.\.[A-Z\d]*))"),
        ("eyj", r"(?P<secret>eyJ(?<![\w-]eyJ)[\w-]{8,}\.(?:eyJ|\.\.)[\w.-]*)"),
        ("sg.", r"(?P<secret>SG\.[\w-]{22}\.[\w-]{43})"),
        (":aa", r"\d{8}:(?P<secret>AA[\w-]{33})"),  # a Telegram bot's
        ("slack", r"hooks\.slack\.com/(?:services|workflows)/(?P<secret>[\w/]{20,})"),
        ("discord", r"discord(?:app)?\.com/api/webhooks/\d{1,30}/(?P<secret>[\w-]{20,})"),
        # In a URL: a password, one with a slash, two that are cut short, and a token for a user.
        ("@", _USER + r"""(?!\d{1,5}[?"',])(?P<secret>[^/\s"]+)@"""),
        (
            "@",
            _USER + r"""(?!\d{0,5}[/?"',])(?P<secret>[^\s"@/]*/"""
            r"""(?:[^\s"@]{200}|[^\s"@]{0,199}(?=@))[^\s"/]*)@""",
        ),
        ("...", _USER + r"""(?!\d{1,5}\W|[/.])(?P<secret>[^/\s@"']{1,200}?)\.\.\."""),
        (
            "...",
            r"""(?<!http):/[^\s@"']{0,40}?\.\.\.(?:[^\s@"'/:]{0,40}:)?"""
            r"""(?P<secret>[^\s@"'/]{3,200})@""",
        ),
        ("@", r"://(?=[a-zA-Z_-]{0,40}\d)(?P<secret>[\w-]{16,})(?::x-oauth-basic|:)?@"),
        # In the DSNs of Go's MySQL driver and of Oracle.
        ("@tcp(", r"\w:(?P<secret>[^\s:]{1,200})@tcp\("),
        ("jdbc:", r"jdbc:oracle:\w{1,9}:\w{1,99}/(?P<secret>[^\s@]{1,200})@"),
        (
            "authorization",
            r"""(?i)authorization\\?["']?\]? ?[:,=] ?[bf]?\\?["']?"""
            r"""(?:bearer|token|basic|api-?key) (?P<secret>[^\s"'${\\<]{4,})""",
        ),
        ("bearer ", r"[Bb]earer (?![a-zA-Z][a-z_]{0,30}\b(?![-+/=]))(?P<secret>[\w.~+/=-]{4,})"),
        (
            "curl",
            r"""curl\b.{0,300}? (?:-u|--user)[ =]?['"]?[^\s:]{1,99}:(?P<secret>[^\s"'$]{4,})""",
        ),
        ("-p", _COMMAND + r"""(?=[ '"]).{0,300}?[ '"]-p(?: |', ')?(?P<secret>[^\s"'$]{4,})"""),
        ("redis-cli", r"""redis-cli.{0,300}?[ '"]-a(?: |', ')(?P<secret>[^\s"'$]{4,})"""),
    )
]
#: What stands at these places is a secret only if it looks random.
_PLACES = [
    (clue, lazy_pattern(pattern))
    for clue, pattern in (
        ("=", r"(?i)[?&](?:key|sig|(?:x-amz-|x-goog-)?signature)=(?P<secret>[\w%+/=.-]+)"),
        ("@", r"""(?<![^\s"'=])[\w.-]{1,64}:(?P<secret>[^\s:@/]{1,200})@(?!sha256:)\w"""),
        ("auth", r"""(?i)auth=?\(["'][^"'\n]{1,99}["'], ?["'](?P<secret>[^"'\n]{1,200})"""),
    )
]

_KEY_MARK = lazy_pattern(r"-----(BEGIN|END) [A-Z\d ]{0,30}PRIVATE KEY(?: BLOCK)?-----")
_KEY_LINE = lazy_pattern(r"[A-Za-z\d+/=]{16,}")
_LONGEST_KEY, _FULL_LINE = 20_000, 40
#: What may stand between two lines of a key: quotes, escapes, indentation, a diff's signs.
_BETWEEN_LINES = lazy_pattern(r"""(?:\\[nr]|[\s"',+|>-]|E(?= )|b(?=["']))*""")


def shaped_secrets(text: str) -> Iterator[Span]:
    lower = text.lower()
    for pattern in (pattern for clue, pattern in _SHAPES if clue in lower):
        yield from (found.span("secret") for found in pattern.finditer(text))
    for pattern in (pattern for clue, pattern in _PLACES if clue in lower):
        yield from (f.span("secret") for f in pattern.finditer(text) if looks_random(f["secret"]))
    yield from (found.span() for found in _TOKEN.finditer(text))
    yield from (f.span() for f in _TOKEN_OR_NAME.finditer(text) if not _is_a_name(f["body"]))
    if "private key" in lower:
        yield from _private_keys(text)


def _is_a_name(text: str) -> bool:
    return all(map(_PART_OF_A_NAME.fullmatch, re.split(r"[_.-]", text)))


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
