"""A change cannot excuse itself: a waiver or looser setting that it brings is only a request.

On the author's machine a request holds, with a warning. In CI it fails until it is approved.
"""

from collections.abc import Iterable, Iterator, Mapping

from pytest_verel.bus import reporting
from pytest_verel.bus.models import Issue, Report
from pytest_verel.bus.policy import Approval
from pytest_verel.bus.vocabulary import IssueKind, Severity, Stage, worst
from pytest_verel.engine.plan import BASE_COMMIT, WAIVERS
from pytest_verel.engine.settings import settings_at
from pytest_verel.system.base_commit import Base, find_base
from pytest_verel.system.ci import actor, in_ci, read_pipeline
from pytest_verel.system.inputs import Checkout

#: The rules of a new entry in the waivers file, a looser policy, and a new pragma.
_REQUESTS = ("new", "policy", "pragma")
_HOW_TO_APPROVE = "a person must approve this, with `verel check --approve`"


def accepted_base(checkout: Checkout, requested: str | None, stage: str | None) -> Base:
    """Find the base without reading any file of the change."""
    base = find_base(checkout.repository, requested)
    if (
        base.commit
        and not requested
        and (ref := settings_at(checkout, base.commit).policy(stage).base)
    ):
        return find_base(checkout.repository, ref)
    return base


def approval_of(base: Base | None, environ: Mapping[str, str], *, by_flag: bool) -> Approval | None:
    is_merged = base and base.is_merged and in_ci(environ)
    return (
        Approval("flag" if by_flag else "merge", actor(environ)) if by_flag or is_merged else None
    )


def requests_in(reports: Iterable[Report]) -> Iterator[Issue]:
    issues = (issue for report in reports if report.name == WAIVERS for issue in report.issues)
    return (issue for issue in issues if issue.rule in _REQUESTS)


def settle_requests(
    reports: Iterable[Report], approval: Approval | None, environ: Mapping[str, str]
) -> None:
    """Make each request an error if it needs an approval and has none, and else a warning."""
    needs_approval = in_ci(environ) and not approval
    for report in (report for report in reports if report.name == WAIVERS):
        for request in requests_in([report]):
            request.severity = Severity.ERROR if needs_approval else Severity.WARNING
            request.detail = _HOW_TO_APPROVE if needs_approval else _standing(approval)
        report.verdict = worst(issue.severity.verdict for issue in report.issues)


def missing_base(base: Base, stage: Stage, environ: Mapping[str, str]) -> list[Report]:
    """Fail a job that was started for a change, and can read neither that nor the base's policy."""
    pipeline = read_pipeline(environ)
    is_asked = pipeline.pull_request or pipeline.push or stage is Stage.PRE_MERGE
    if not (base.hidden and in_ci(environ) and is_asked) or stage is Stage.POST_MERGE:
        return []
    message = "the change cannot be graded without its base"
    issue = Issue(kind=IssueKind.CONFIGURATION, rule="no-base", message=message, detail=base.origin)
    return [reporting.ran(BASE_COMMIT, "it is not in this clone", [issue])]


def _standing(approval: Approval | None) -> str:
    if approval is None:
        return f"in CI, {_HOW_TO_APPROVE}"
    if approval.how == "merge":
        return "it holds, since the change was merged"
    return f"approved by {approval.by}" if approval.by else "approved"
