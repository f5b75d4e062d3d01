"""Names for issues that stay the same from run to run.

A fingerprint holds no path and no line number, so that it survives moved lines and renamed
files. Issues that are otherwise alike are numbered in order.
"""

import re
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache

from pytest_verel.bus.digests import digest
from pytest_verel.bus.models import Issue, Report

_VOLATILE = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r"\x1b\[[\d;]*m", ""),
        (r"\b0x[0-9a-fA-F]{6,}\b", "<address>"),
        (r"\bid='\d+'", "<address>"),  # how unittest.mock prints one
        (r"\b(localhost|127\.0\.0\.1|0\.0\.0\.0):\d+", "<address>"),
        (r"""[^\s'"`(=]*[\\/](tmp|Temp|var/folders|pytest-of-[^\\/]+)[\\/][^\s'"`)]*""", "<tmp>"),
        (r"(?<![^\s'\"`(=])[\w./\\-]+\.pyi?\b(:\d+)*", "<file>"),
        (r"\b(line|cell) \d+", r"\1"),
        (r"\(\d+ > \d+\)", "(over)"),  # "Line too long (104 > 100)"
        (r"([-=_!])\1{2,}", r"\1"),  # rules drawn to the terminal's width
        (r"\s+", " "),
    ]
]
_FILE_IN_LOCATOR = re.compile(r"^.*?\.\w+(?=:|$)(:\d+)*")


def normalize(text: str) -> str:
    """Drop whatever differs between two runs that found the same thing."""
    return _normalized(text[:2000])


@lru_cache(maxsize=2**13)  # a tool says the same of many lines
def _normalized(text: str) -> str:
    for pattern, replacement in _VOLATILE:
        text = pattern.sub(replacement, text)
    return text.strip()


def stamp(grader: str, identified: Iterable[tuple[Issue, str]]) -> list[Issue]:
    """Fingerprint each issue by its identity: the text that makes it this issue and no other."""
    seen: Counter[tuple[str | None, ...]] = Counter()
    stamped = []
    for issue, identity in identified:
        key = likeness(grader, issue, identity)
        fingerprint = issue.fingerprint or numbered(key, seen[key])
        seen[key] += 1
        stamped.append(issue.model_copy(update={"fingerprint": fingerprint}))
    return stamped


def likeness(grader: str, issue: Issue, identity: str) -> tuple[str | None, ...]:
    """What the issues that are numbered together have in common."""
    return grader, issue.kind.value, issue.rule, normalize(identity)


def numbered(key: tuple[str | None, ...], number: int) -> str:
    return digest([*key, number])[:16]


def assign(report: Report) -> Report:
    """Return the report with a fingerprint on every issue that lacked one."""
    if all(issue.fingerprint for issue in report.issues):
        return report
    identified = (
        (issue, f"{_FILE_IN_LOCATOR.sub('', issue.locator or '')} {issue.message}")
        for issue in report.issues
    )
    return report.model_copy(update={"issues": stamp(report.name, identified)})
