"""Give each finding its context and its fingerprint. Both follow from it and its file's text."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial

from pytest_verel.bus.debt import FindingInContext
from pytest_verel.bus.digests import digest
from pytest_verel.bus.fingerprints import likeness, numbered, stamp
from pytest_verel.bus.models import Issue
from pytest_verel.bus.vocabulary import IssueKind
from pytest_verel.graders.file_facts import FileFacts
from pytest_verel.graders.finding_context import FindingContext

#: The name of the `FileFacts` that a `Recogniser` uses.
FINDINGS = "findings"


def fingerprinted(grader: str, issues: Sequence[Issue], code: FindingContext) -> list[Issue]:
    return stamp(grader, ((issue, _identity(issue, code)) for issue in _in_order(issues)))


class Recogniser:
    """As `fingerprinted` and `FindingContext.in_context`, but it reads only files that are new."""

    def __init__(self, grader: str, code: FindingContext, facts: FileFacts) -> None:
        self._grader, self._code, self._facts = grader, code, facts

    def in_context(self, issue: Issue) -> FindingInContext:
        def row() -> list[object]:
            return [*vars(self._code.in_context(issue)).values()]

        return FindingInContext(*self._facts.about(issue.path, f"c{_name(issue)}", row))  # type: ignore[arg-type]

    def fingerprinted(self, issues: Sequence[Issue]) -> Iterator[Issue]:
        seen: Counter[str] = Counter()
        for issue in _in_order(issues):
            alike = self._facts.about(issue.path, f"a{_name(issue)}", partial(self._alike, issue))
            work = partial(self._fingerprint, issue, seen[alike])
            found = issue.fingerprint or self._facts.about(
                issue.path, f"{alike}-{seen[alike]}", work
            )
            seen[alike] += 1
            yield issue.model_copy(update={"fingerprint": found})

    def _alike(self, issue: Issue) -> str:
        return digest(self._likeness(issue))[:24]

    def _fingerprint(self, issue: Issue, number: int) -> str:
        return numbered(self._likeness(issue), number)

    def _likeness(self, issue: Issue) -> tuple[str | None, ...]:
        return likeness(self._grader, issue, _identity(issue, self._code))


def _in_order(issues: Sequence[Issue]) -> list[Issue]:
    """Debt is numbered first, so that a new look-alike cannot take an old finding's number."""
    return sorted(issues, key=lambda issue: (issue.new, issue.path or "", issue.line or 0))


def _name(issue: Issue) -> str:
    """A digest of all that is read of an issue here. Its message may quote a secret."""
    read = issue.kind.value, issue.rule, issue.message, issue.detail, issue.path, issue.line
    return hashlib.blake2b(ascii(read).encode(), digest_size=12).hexdigest()


def _identity(issue: Issue, code: FindingContext) -> str:
    outline, line = code.around(issue)
    where = f"{outline.scope(line)} {outline.line(line)}" if issue.path else issue.locator
    if issue.kind is IssueKind.SECURITY and issue.path:  # or a waiver would outlive an edit
        where = f"{where} {digest(outline.statement(line))}"
    return f"{code.portable(issue.message)} {where}"
