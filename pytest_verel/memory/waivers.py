"""`verel-waivers.toml`: accepted findings and quarantined tests. It is a tracked file."""

import re
from dataclasses import dataclass
from datetime import date, datetime, timezone
from pathlib import Path
from typing import Any

from pytest_verel.errors import SettingsError
from pytest_verel.messages.text import unknown
from pytest_verel.system import toml_files
from pytest_verel.system.inputs import Checkout

NAME = "verel-waivers.toml"
VERSION = 1
WAIVER, QUARANTINE = "waiver", "quarantine"
#: For each kind of entry: the key that names its subject, and the others that it must or may have.
SUBJECT = {WAIVER: "fingerprint", QUARANTINE: "test"}
_REQUIRED = {WAIVER: ["reason"], QUARANTINE: ["reason", "expires"]}
_OPTIONAL = {WAIVER: ["expires", "grader", "rule", "path", "message"], QUARANTINE: []}


@dataclass(frozen=True)
class WaiverEntry:
    kind: str
    #: A fingerprint, or a test's id from the project folder.
    subject: str
    reason: str
    #: The last day on which it holds, in UTC.
    expires: date | None
    grader: str | None
    path: str | None
    line: int | None

    @property
    def has_expired(self) -> bool:
        return self.expires is not None and self.expires < today()

    def is_covered_by(self, other: "WaiverEntry") -> bool:
        """Whether the other entry already allowed all that this one does."""
        same = (self.kind, self.subject, self.path) == (other.kind, other.subject, other.path)
        as_long = (self.expires or date.max) <= (other.expires or date.max)
        return same and as_long


def today() -> date:
    return datetime.now(timezone.utc).date()


def waivers_path(checkout: Checkout) -> str:
    return f"{checkout.prefix}/{NAME}".removeprefix("./")


def read_waivers(checkout: Checkout) -> list[WaiverEntry]:
    file = checkout.folder / NAME
    if file.is_file():
        return parse_waivers(file, toml_files.read(file))
    if misnamed := toml_files.look_alike(NAME, (found.name for found in file.parent.glob("*"))):
        raise SettingsError(f"{file.with_name(misnamed)} would be ignored. Name it {NAME}")
    return []


def parse_waivers(file: Path, content: bytes) -> list[WaiverEntry]:
    text, document = toml_files.text_of(file, content), toml_files.parse(file, content)
    for key, value in document.items():
        is_tables = isinstance(value, list) and all(isinstance(table, dict) for table in value)
        if key == "version" and value != VERSION:
            is_later = type(value) is int and value > VERSION
            problem = f"version {value!r} " + (
                "needs a later pytest-verel" if is_later else "should be 1"
            )
        elif key != "version" and not (key in SUBJECT and is_tables):
            problem = f"write it as [[{key}]]" if key in SUBJECT else unknown("key", key, SUBJECT)
        else:
            continue
        line = next(iter(_lines(text, rf"\[*\s*{re.escape(key)}\b")), 1)
        raise SettingsError(f"{file}:{line}: {problem}")
    return [
        entry for kind in SUBJECT for entry in _entries(file, text, kind, document.get(kind, []))
    ]


def _entries(file: Path, text: str, kind: str, tables: list[dict[str, Any]]) -> list[WaiverEntry]:
    starts = _lines(text, rf"\[\[\s*{kind}\s*\]\]") or _lines(text, rf"{kind}\s*=") * len(tables)
    entries = []
    for table, start in zip(tables, starts + [1] * len(tables), strict=False):
        key, problem = _flaw(kind, table)
        if problem:
            later = (line for line in _lines(text, rf"{re.escape(key)}\s*=") if line >= start)
            line = next(later, start) if key in table else start
            raise SettingsError(f"{file}:{line}: {problem}")
        entries.append(_entry(kind, table, start))
    return entries


def _entry(kind: str, table: dict[str, Any], line: int) -> WaiverEntry:
    words = {key: value.strip() for key, value in table.items() if key != "expires"}
    file, separator, test = words[SUBJECT[kind]].partition("::")
    subject = _plain_path(file) + separator + test
    subject = subject.lower() if kind == WAIVER else subject
    path = _plain_path(words["path"]) if "path" in words else None
    return WaiverEntry(
        kind, subject, words["reason"], table.get("expires"), words.get("grader"), path, line
    )


def _plain_path(path: str) -> str:
    return path.replace("\\", "/").removeprefix("./")


def _flaw(kind: str, table: dict[str, Any]) -> tuple[str, str | None]:
    """The key at fault, and what is wrong with it."""
    required = [SUBJECT[kind], *_REQUIRED[kind]]
    for key, value in table.items():
        if key not in required + _OPTIONAL[kind]:
            return key, unknown("key", key, required + _OPTIONAL[kind])
        if key == "expires" and type(value) is not date:
            return key, "`expires` must be a date with no quotes, such as 2030-01-31"
        if key != "expires" and not (isinstance(value, str) and value.strip()):
            return key, f"`{key}` must be a string that is not empty"
        if key == "fingerprint" and len(value.strip()) != 16:
            return key, "a fingerprint has 16 characters. `verel accept` writes it out in full"
    missing = next((key for key in required if key not in table), "")
    return missing, f"this {kind} needs `{missing}`" if missing else None


def _lines(text: str, start: str) -> list[int]:
    return [n for n, line in enumerate(text.split("\n"), 1) if re.match(rf"\s*{start}", line)]
