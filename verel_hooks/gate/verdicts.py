"""Read a `report.json`: does it pass, what fails, and is it better than the last one?"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, cast

from pytest_verel.bus.integrity_types import INTEGRITY
from pytest_verel.bus.rewrites import Rewrite
from pytest_verel.bus.vocabulary import Action, IssueKind
from pytest_verel.messages.text import clip, count, escape_controls, fenced
from pytest_verel.outputs.report_json import GraderJson, IssueJson, ReportJson
from verel_hooks.project.result_entries import FindingJson

#: After one of these, a grader could not check the rest.
_BLINDING = (IssueKind.COLLECTION_ERROR, IssueKind.SYNTAX_ERROR)
_DETAIL_LINES = 4
_ADVICE = {
    Action.RETRY: "This may be no fault of the code: run it again.",
    Action.REGEN_LOCKFILE: "A dependency is missing, or is misnamed.",
    Action.QUARANTINE: "This test is known to be flaky.",
}


@dataclass(frozen=True)
class Finding:
    grader: str
    message: str
    fingerprint: str
    kind: str = IssueKind.MISSING_EVIDENCE.value
    rule: str | None = None
    path: str | None = None
    line: int | None = None
    locator: str | None = None
    detail: str | None = None
    action: str = Action.FIX.value
    lessons: Sequence[Mapping[str, Any]] = ()

    def as_json(self) -> FindingJson:
        return cast(FindingJson, asdict(self))

    @classmethod
    def of(cls, grader: str, issue: Mapping[str, Any]) -> "Finding":
        """Shorten an issue of the report, so that a model can read it at a glance."""
        fields = {name: issue[name] for name in cls.__annotations__ if name in issue}
        lines = (issue["detail"] or "").strip().splitlines()[:_DETAIL_LINES]
        fields.update(message=clip(issue["message"], 300), detail=clip("\n".join(lines)) or None)
        return cls(grader, **fields)

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.path, self.line) if part)
        rule = f" [{self.rule}]" if self.rule else ""
        first, *rest = self.message.split("\n")
        head = " ".join(filter(None, [f"- {self.grader}:", place, first + rule]))
        rest += [*(self.detail or "").splitlines(), _ADVICE.get(Action(self.action), "")]
        rest += fenced(lesson["text"] for lesson in self.lessons).split("\n")
        return "\n    ".join(map(escape_controls, filter(None, [head, *rest])))


def lets_through(report: ReportJson) -> bool:
    return report["verdict"] != "fail" and (report["complete"] or _lacks_only_the_base(report))


def failures(report: ReportJson) -> list[Finding]:
    """Return the findings that block the work. The list is empty only if the report passes."""
    if lets_through(report):
        return []
    failing = set(report.get("failing", ()))
    found = [
        Finding.of(grader["name"], issue)
        for grader, issue in issues(report)
        if issue["fingerprint"] in failing
        or (grader["name"] in failing and grader["status"] == "errored")
    ]
    untold = failing - {finding.grader for finding in found}
    reasons = [(reason.partition(": ")[0], clip(reason, 1500)) for reason in report["reasons"]]
    found += [Finding("gate", reason, name) for name, reason in reasons if name in untold]
    return found or [Finding("gate", reason, "gate") for _, reason in reasons]


def without(report: ReportJson, excused: Sequence[IssueJson]) -> ReportJson | None:
    """Return a failing report less these failures of tests, or None if it has no others."""
    gone = {issue["fingerprint"] for issue in excused}
    tests = {issue["locator"] for issue in excused}
    for _, issue in issues(report):
        if issue["kind"] == IssueKind.REGRESSION and issue["locator"] in tests:
            gone.add(issue["fingerprint"])
    failing = [name for name in report["failing"] if name not in gone]
    return {**report, "failing": failing} if failing else None


def warnings(report: ReportJson) -> list[Finding]:
    failing = report.get("failing", ())
    return [
        Finding.of(grader["name"], issue)
        for grader, issue in issues(report)
        if issue["new"] and issue["severity"] == "warning" and issue["fingerprint"] not in failing
    ]


def rewrites(report: ReportJson) -> list[Rewrite]:
    """Return the rewritten expectations. A report of an earlier version has none."""
    found = (issue.get("rewrite") for _, issue in issues(report))
    return [Rewrite.from_json(rewrite) for rewrite in found if rewrite]


def issues(report: ReportJson) -> Iterator[tuple[GraderJson, IssueJson]]:
    return ((grader, issue) for grader in report["reports"] for issue in grader["issues"])


def first_of_each(findings: Sequence[Finding], limit: int) -> list[Finding]:
    """Pick up to `limit` findings, taking from each grader in turn so that none is hidden."""
    seen: dict[str, int] = {}
    ranks = []
    for position, finding in enumerate(findings):
        seen[finding.grader] = seen.get(finding.grader, 0) + 1
        ranks.append((seen[finding.grader], position))
    return [findings[position] for position in sorted(p for _, p in sorted(ranks)[:limit])]


def listing(findings: Sequence[Finding], limit: int = 10) -> str:
    rest = [f"- and {count(len(findings) - limit, 'more finding')}"] if findings[limit:] else []
    return "\n".join([*map(str, first_of_each(findings, limit)), *rest])


@dataclass(frozen=True)
class FailureSet:
    """The failures of one run, kept to tell whether the next run is an improvement."""

    #: The fingerprints that fail, by grader.
    failing: Mapping[str, Sequence[str]]
    #: The graders that ran to the end.
    heard: Sequence[str]

    @classmethod
    def of(cls, report: ReportJson) -> "FailureSet":
        failing: dict[str, list[str]] = {}
        for finding in failures(report):
            failing.setdefault(finding.grader, []).append(finding.fingerprint)
        blind = {grader["name"] for grader, issue in issues(report) if issue["kind"] in _BLINDING}
        ran = {grader["name"] for grader in report["reports"] if grader["status"] == "ran"}
        return cls(failing, ["gate", *sorted(ran - blind)])

    def improves_on(self, before: "FailureSet") -> bool:
        """Return whether some failure is gone and none is new, among graders that ran in full.

        Mutation testing waits for passing tests, and a syntax error hides all that follows it.
        """
        was = {name for names in before.failing.values() for name in names}
        now = {name for names in self.failing.values() for name in names}
        comparable = {name for grader in before.heard for name in self.failing.get(grader, ())}
        return bool(was - now) and comparable <= was


def _lacks_only_the_base(report: ReportJson) -> bool:
    """A missing base is tolerated, since otherwise nobody could commit in a shallow clone."""
    lacking = {shortfall["about"] for shortfall in report.get("shortfalls", ())}
    own = (each for each in report["reports"] if each["name"] == INTEGRITY)
    return lacking == {INTEGRITY} and any(each["verdict"] == "warn" for each in own)
