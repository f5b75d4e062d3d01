"""The `review` grader."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from pytest_verel.bus.intent import REVIEW
from pytest_verel.bus.models import Issue, Suite
from pytest_verel.bus.unverified import unverified
from pytest_verel.bus.vocabulary import Confidence, IssueKind, Severity
from pytest_verel.errors import ModelError
from pytest_verel.graders.context import GraderContext
from pytest_verel.graders.grader import Scan
from pytest_verel.graders.review import consensus, prompt_input
from pytest_verel.graders.workspace import Workspace
from pytest_verel.messages.text import count, some_of
from pytest_verel.system import prompt_size
from pytest_verel.system.paths import is_source

_TASK = "You review a change to a software project, as a second pair of eyes. Here is its diff."


def prepare(name: str, context: GraderContext) -> dict[str, Any]:
    return {"scan": partial(scan, context.with_chat(name))}


def scan(context: GraderContext, workspace: Workspace) -> Scan:
    try:
        return prompt_size.fitted(partial(_review, context, workspace), consensus.TOKENS)
    except ModelError as error:
        issues = [unverified("no-review", str(error))]
        return Scan(issues, (), (), Suite(tool=REVIEW), summary="no review")


def _review(context: GraderContext, workspace: Workspace, budget: int) -> Scan:
    diff, suite = (
        prompt_input.diff_of(workspace, prompt_size.characters_in(budget)),
        Suite(tool=REVIEW),
    )
    unread = f"the change is too large for it to read {some_of(diff.unread)}"
    if not diff.text:
        issues = [unverified("too-large", unread)] if diff.unread else []
        return Scan(issues, (), (), suite, summary="nothing was reviewed")
    task = _TASK + (context.focus and f" Look above all at this: {context.focus}")
    priorities = prompt_input.priorities(workspace.checkout, workspace.since)
    opinion = consensus.consult(context, task, priorities, diff.text)
    read = diff.lengths.keys() & workspace.inputs
    summary = f"a {opinion.level}" if opinion else "nothing to flag"
    reviews = context.table(REVIEW).get("reviews", 1)
    issues = [issue_of(opinion, diff.lengths, reviews)] if opinion else []
    issues += [unverified("too-large", unread)] if any(map(is_source, diff.unread)) else []
    return Scan(issues, read, read, suite, [unread] if diff.unread else [], summary)


def issue_of(opinion: consensus.Opinion, lengths: Mapping[str, int], reviews: int) -> Issue:
    """Make the issue. A place that is not among these files stays in the message only."""
    path = opinion.path if opinion.path in lengths else None
    is_there = path and opinion.line and opinion.line <= lengths[path]
    is_elsewhere = opinion.path and not path
    return Issue(
        kind=IssueKind.OPINION,
        rule=opinion.level,
        severity=Severity.INFO if opinion.level == consensus.NOTE else Severity.WARNING,
        confidence=Confidence.LOW,
        message=f"{opinion.path} {opinion.message}" if is_elsewhere else opinion.message,
        detail=f"raised by {opinion.votes} of {count(reviews, 'review')}" if reviews > 1 else None,
        path=path,
        line=opinion.line if is_there else None,
    )
