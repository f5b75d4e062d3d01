"""The `review` grader."""

from pytest_verel.bus.intent import REVIEW
from pytest_verel.bus.models import Issue, Suite
from pytest_verel.bus.prose import count, some_of
from pytest_verel.bus.unverified import unverified
from pytest_verel.bus.vocabulary import Confidence, IssueKind, Severity
from pytest_verel.errors import ModelError
from pytest_verel.graders.commission import Commission
from pytest_verel.graders.grader import Scan
from pytest_verel.graders.project import Workspace
from pytest_verel.graders.review import material, panel

_TASK = "You review a change to a software project, as a second pair of eyes. Here is its diff."


def scan(commission: Commission, workspace: Workspace) -> Scan:
    diff, suite = material.diff_of(workspace), Suite(tool=REVIEW)
    unread = f"the change is too large for it to read {some_of(diff.unread)}"
    if not diff.text:
        issues = [unverified("too-large", unread)] if diff.unread else []
        return Scan(issues, (), (), suite, summary="nothing was reviewed")
    task = _TASK + (commission.focus and f" Look above all at this: {commission.focus}")
    priorities = material.priorities(workspace.checkout, workspace.since)
    try:
        opinion = panel.consult(commission, task, priorities, diff.text)
    except ModelError as error:
        return Scan([unverified("no-review", str(error))], (), (), suite, summary="no review")
    read = diff.lengths.keys() & workspace.inputs
    summary = f"a {opinion.level}" if opinion else "nothing to flag"
    issues = [_issue(opinion, diff, commission)] if opinion else []
    return Scan(issues, read, read, suite, [unread] if diff.unread else [], summary)


def _issue(opinion: panel.Opinion, diff: material.Diff, commission: Commission) -> Issue:
    """A place that the diff does not have is the model's invention, and stays part of its words."""
    path = opinion.path if opinion.path in diff.lengths else None
    is_there = path and opinion.line and opinion.line <= diff.lengths[path]
    reviews = commission.terms(REVIEW).get("reviews", 1)
    return Issue(
        kind=IssueKind.OPINION,
        rule=opinion.level,
        severity=Severity.INFO if opinion.level == panel.NOTE else Severity.WARNING,
        confidence=Confidence.LOW,
        message=opinion.message
        if path or not opinion.path
        else f"{opinion.path} {opinion.message}",
        detail=f"raised by {opinion.voices} of {count(reviews, 'review')}" if reviews > 1 else None,
        path=path,
        line=opinion.line if is_there else None,
    )
