"""The wording of the replay's findings, and the command that accepts any finding of this grader."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from pytest_verel.bus.integrity_types import IntegritySettings
from pytest_verel.bus.models import Issue
from pytest_verel.bus.rewrites import Rewrite
from pytest_verel.bus.vocabulary import IssueKind, Severity
from pytest_verel.execution.allowances import Refusal, explain
from pytest_verel.messages.replay import ReplayFailure
from pytest_verel.messages.test_id import TestId
from pytest_verel.messages.text import clip, count, some_of

_MAX_FAILURE_LINES = 5


class Place(NamedTuple):
    path: str
    line: int | None


def hidden_failure(rows: Sequence[TestId], failure: ReplayFailure, how: str, place: Place) -> Issue:
    return Issue(
        kind=IssueKind.HIDDEN_FAILURE,
        rule="hidden-failure",
        message=f"{_name(rows, place)} fails on the new code, and this change {how}",
        detail=shown("the base's test, on the new code", failure),
        path=place.path,
        line=place.line,
    )


def behaviour_changed(
    rows: Sequence[TestId],
    failure: ReplayFailure | None,
    rewrite: Rewrite,
    place: Place,
    terms: IntegritySettings,
) -> tuple[Issue, str]:
    """Return the issue and its identity. `failure` is the first row's, if each run has the same."""
    name = _name(rows if failure else [rows[0].without_row], place)
    first, more = rewrite.values[0], len(rewrite.values) + rewrite.left_out - 1
    what = f"was {clip(first.old, 120)}, and is now {clip(first.new, 120)}"
    issue = Issue(
        kind=IssueKind.BEHAVIOUR_CHANGE,
        rule="behaviour-changed",
        severity=Severity.ERROR if terms.changes_need_waiver else Severity.WARNING,
        message=f"behaviour changed in {name}: {what}"
        + (f" (and {count(more, 'more value')})" if more and not (failure and rows[1:]) else ""),
        detail="\n".join(rewrite.lines()),
        path=place.path,
        line=place.line,
        rewrite=rewrite,
    )
    return issue, f"behaviour changed in {name}: {_identity(failure) if failure else what}"


def _identity(failure: ReplayFailure) -> str:
    """Never edit this wording: a finding would get another fingerprint, and lose its waiver."""
    first = next((line for line in failure.message.split("\n") if line.strip()), "")
    headline = failure.message.strip().partition("\n")[0]
    what = f"its old form fails with `{clip(headline, 160)}`"
    if failure.values:
        what = f"was {failure.values[0]}, and is now {failure.values[1]}"
    return f"{what}   E {first}"


def fails_on_base(failures: Mapping[TestId, ReplayFailure], on_base: ReplayFailure | None) -> Issue:
    """`on_base` is the first test's failure in a copy of the base, if that has the test."""
    first = next(iter(failures))
    names = some_of({test.function or test.path for test in failures}, 5)
    there = "it fails in a copy of the base too" if on_base else "a copy of the base lacks it"
    detail = [shown("the base's test, on the new code", failures[first])]
    detail += [shown("the same test, in a copy of the base", on_base)] if on_base else []
    return Issue(
        kind=IssueKind.MISSING_EVIDENCE,
        rule="fails-on-base",
        severity=Severity.WARNING,
        message=f"{names} fails on the new code, and this change drops or edits it. "
        f"Whether the change broke it is unknown, since {there}",
        detail="\n".join(detail),
        path=first.path,
    )


def unavailable(paths: Collection[str], *, gates: bool) -> Issue:
    return unproven(
        f"git cannot check out the base's {some_of(paths, 3)} here\n"
        "for Git LFS, run `git lfs fetch REMOTE BASE` first. Any other filter has failed",
        gates=gates,
    )


def api_change(cause: str, tests: Sequence[TestId]) -> Issue:
    return Issue(
        kind=IssueKind.API_CHANGE,
        rule="api-change",
        severity=Severity.INFO,
        message=f"API change: {cause}",
        detail=f"so these cannot run: {some_of({str(test.without_row) for test in tests}, 10)}",
        path=tests[0].path,
    )


def unproven(why: str, *, gates: bool = False) -> Issue:
    headline, _, rest = why.partition("\n")
    return Issue(
        kind=IssueKind.MISSING_EVIDENCE,
        rule="unproven",
        severity=Severity.ERROR if gates else Severity.WARNING,
        message=f"a replay proves nothing: {headline}",
        detail=rest or None,
    )


def refused(tests: Mapping[TestId, Collection[Refusal]], *, gates: bool) -> Issue:
    names = some_of({str(test.without_row).removesuffix("::") for test in tests}, 3)
    return Issue(
        kind=IssueKind.MISSING_EVIDENCE,
        rule="refused",
        severity=Severity.ERROR if gates else Severity.WARNING,
        message=f"{names} could not be replayed" + ", and this change drops it" * gates,
        detail=explain({refusal for refusals in tests.values() for refusal in refusals}),
        path=min(tests).path,
    )


def fails_only_in_copy(test: TestId, message: str) -> Issue:
    return unproven(
        f"{test} fails in a copy of the project, where today's tests fail too\n"
        f"a copy lies in another folder, and runs confined\n{clip(message, 300)}"
    )


def shown(title: str, failure: ReplayFailure) -> str:
    lines = [line for line in failure.message.split("\n") if line.strip()][:_MAX_FAILURE_LINES]
    statement = [f"  > {failure.statement}"] if failure.statement else []
    return "\n".join([f"{title}:", *statement, *(f"  E {line}" for line in lines)])


def with_remedy(issue: Issue) -> Issue:
    """Add the `verel accept` command to an issue, which must have its fingerprint already."""
    if issue.severity is Severity.INFO or issue.rule == "unproven":
        return issue
    command = f"if this was meant: verel accept {issue.fingerprint[:8]} --reason '...'"
    return issue.model_copy(update={"detail": "\n".join(filter(None, [issue.detail, command]))})


def _name(rows: Sequence[TestId], place: Place) -> str:
    first = rows[0]
    name = f"{first.function}{first.row}" if first.path == place.path else str(first)
    more = f" (and {count(len(rows) - 1, 'more row')})" if rows[1:] else ""
    return clip(name, 120) + more
