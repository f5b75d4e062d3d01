"""Failure memory's fixes, as records."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pytest_verel.bus.digests import digest
from pytest_verel.bus.fact_words import name_key
from pytest_verel.memory.database import vacuum
from pytest_verel.memory.failure_history import TESTS
from pytest_verel.memory.fixes import Fix, recent_fixes
from pytest_verel.memory.records import Kind, Record
from pytest_verel.memory.stores.local import connected
from pytest_verel.messages.text import escape_controls
from pytest_verel.system.masking import redacted

ASSERTION, GATE = "assertion", "gate"
_EXCEPTION = re.compile(r"\b(?!Assertion)(?:[A-Z]\w*)?(?:Error|Exception|Warning|Exit)\b")
_NAMED = re.compile(r": (?:\w+\.)*(?!Assertion)([A-Z]\w+)(?::|$)")


def failure_text(grader: str, rule: str | None, path: str | None, message: str) -> str:
    """The text of a failure, as rules see it. A test's message starts with its id."""
    return message if grader == TESTS else f"{path}: {grader} {rule or ''} {message}"


def is_about(failure: str, subject: str) -> bool:
    """Whether `subject` is the failure's test id, with or without parameters, or its file."""
    return name_key(subject) in map(
        name_key, (failure, *(failure.partition(c)[0] for c in ("[", "::")))
    )


def family_of(text: str) -> str:
    """What kind of failure it is: only those of one family make a rule together."""
    said = text.partition(": ")[2]
    if said.startswith(("assert ", "AssertionError")):
        return ASSERTION
    named = _NAMED.match(f": {said}")
    found = _EXCEPTION.search(text)
    return named[1] if named else found[0] if found else ASSERTION


@dataclass(frozen=True)
class FixRecords:
    file: Path
    project: str
    scope: str
    environ: Mapping[str, str]

    def read(self, words: Sequence[str] | None = None) -> list[Record]:
        if not self.file.exists():
            return []
        with connected(self.file, writing=False) as database:
            return [*map(self._record, recent_fixes(database, self.project, words))]

    def erase(self, subject: str) -> int:
        """Delete a test's or a file's failures and fixes, and return how many there were."""
        if not self.file.exists():
            return 0
        about = "project = ? AND is_about(iif(grader = ?, key, coalesce(path, '')))"
        values = [escape_controls(self.project), TESTS]
        with connected(self.file, writing=True) as database:
            database.create_function("is_about", 1, lambda name: is_about(name, subject))
            deletions = (f"DELETE FROM {table} WHERE {about}" for table in ("fixes", "failures"))  # nosec B608
            number = sum(database.execute(each, values).rowcount for each in deletions)
            if number or "." in subject:  # recent runs list tests and files by name
                database.execute("UPDATE moments SET passed = NULL, edits = NULL, lines = NULL")
                vacuum(database)
        return number

    def _record(self, fix: Fix) -> Record:
        text = redacted(failure_text(fix.grader, fix.rule, fix.path, fix.message), self.environ)
        is_test = fix.grader == TESTS
        return Record(
            id=digest([self.project, fix.key, repr(fix.time)])[:12],
            scope=self.scope,
            kind=Kind.FAILURE,
            subject=redacted(fix.key, self.environ) if is_test else fix.path or fix.grader,
            predicate=family_of(text) if is_test else f"{fix.grader} {fix.rule or ''}".strip(),
            text=text,
            source=GATE,
            supporters=(GATE,),
            created=fix.time,
            affirmed=fix.time,
            places=tuple(map(escape_controls, fix.blobs)),
        )
