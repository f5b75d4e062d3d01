"""Apply waivers, and report each waiver, quarantine and looser policy.

One that the change itself brings is a request: see `approval.py`. These notices are the one kind of
warning that strictness does not turn into a failure.
"""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from pytest_verel.bus import reporting
from pytest_verel.bus.models import WAIVED, Adjustment, Issue, Report, Tally
from pytest_verel.bus.vocabulary import GraderKind, IssueKind, Severity, Status
from pytest_verel.engine.plan import OWN_REPORTS, WAIVERS
from pytest_verel.engine.severity_overrides import change_severity
from pytest_verel.errors import SettingsError
from pytest_verel.graders import tests
from pytest_verel.graders.registry import BUILT_IN
from pytest_verel.memory.waivers import QUARANTINE, WAIVER, WaiverEntry, parse_waivers, waivers_path
from pytest_verel.messages.text import count
from pytest_verel.system.change import Change
from pytest_verel.system.inputs import Checkout
from pytest_verel.system.masking.ids import is_named


class Waivers:
    def __init__(
        self,
        entries: Sequence[WaiverEntry],
        checkout: Checkout,
        change: Change,
        protected: Sequence[WaiverEntry] | None = None,
    ) -> None:
        """`protected` are a protected branch's entries, which count instead of the project's."""
        self._entries, self._checkout, self._change = entries, checkout, change
        self._protected = protected
        self._file = waivers_path(checkout)
        self._used: set[WaiverEntry] = set()
        self._moved: dict[WaiverEntry, str | None] = {}

    @property
    def in_force(self) -> list[WaiverEntry]:
        entries = self._entries if self._protected is None else self._protected
        return [entry for entry in entries if not entry.has_expired]

    def quarantined(self) -> dict[str, str]:
        """The reason for each quarantined test, by its id from the repository's root."""
        return {self._test_id(e): e.reason for e in self.in_force if e.kind == QUARANTINE}

    def waive(self, reports: Sequence[Report], inputs: Collection[str]) -> list[Adjustment]:
        waivers = {entry.subject: entry for entry in self.in_force if entry.kind == WAIVER}
        made = []
        for report in filter(can_be_waived, reports):
            for issue in report.issues:
                entry = waivers.get(issue.fingerprint)
                # It follows a renamed file, but does not pass to a look-alike in another.
                if entry and (entry.path == issue.path or entry.path not in inputs):
                    self._used.add(entry)
                    if issue.new and entry.path not in (None, issue.path):
                        self._moved[entry] = issue.path
                    made += change_severity(issue, Severity.INFO, WAIVED, entry.reason)
        return made

    def report(
        self,
        run: tests.TestResults,
        reports: Sequence[Report],
        requests: Sequence[Issue],
        *,
        whole_suite: bool,
    ) -> list[Report]:
        issues = [
            *map(tests.quarantined, run.quarantined),
            *self._about_entries(reports, run.tally if whole_suite else None),
            *requests,
        ]
        if not (issues or self._entries or self._protected):
            return []
        waived, held = sum(e.kind == WAIVER for e in self._used), len(self.quarantined())
        summary = f"{count(waived, 'finding')} waived, {count(held, 'test')} in quarantine"
        notes = [
            f"{self._test_id(e)} is in quarantine until {e.expires}: {e.reason}"
            for e in self.in_force
            if e.kind == QUARANTINE
        ]
        accepted = (e for e in self._accepted_entries() if _kind(e) is GraderKind.INTEGRITY)
        if spent := [e for e in accepted if e in self._entries and not self._is_used(e)]:
            notes.append(f"{count(len(spent), 'waiver')} of merged integrity findings can go")
        if self._protected is not None and any(issue.rule == "new" for issue in issues):
            notes.append("a new entry does not count: the policy's branch lacks it")
        return [reporting.ran(WAIVERS, summary, issues, notes=notes)]

    def _about_entries(self, reports: Sequence[Report], tally: Tally | None) -> Iterator[Issue]:
        accepted = self._accepted_entries()
        ran = {report.name: report for report in reports if report.status is Status.RAN}
        for entry in self._entries:
            what = f"the {entry.kind} of {entry.subject}"
            if entry.kind == WAIVER:
                is_stale = not self._is_used(entry) and entry.grader in {*ran, None}
                is_stale &= _kind(entry) is not GraderKind.INTEGRITY
                if is_stale and _kind(entry) is GraderKind.MUTATION:  # it sees part of the code
                    is_stale = not (self._checkout.root / (entry.path or "")).exists()
            else:
                is_stale = tally is not None and not any(
                    is_named(name, self._test_id(entry)) for name in tally.outcomes
                )
            is_new = not (entry.has_expired or any(map(entry.is_covered_by, accepted)))
            if is_new:
                yield self._at(entry, "new", f"this change brings {what}: {entry.reason}")
            if entry.has_expired:
                yield self._at(entry, "expired", f"{what} expired on {entry.expires}: remove it")
            elif is_stale and not (is_new and self._protected is not None):
                yield self._at(entry, "stale", f"{what} is stale: it matches nothing, so remove it")
            elif path := self._moved.get(entry):
                yield self._at(entry, "moved", f"{what} now covers {path}: accept it there again")

    def _is_used(self, entry: WaiverEntry) -> bool:
        return any(entry.subject == used.subject for used in self._used)

    def _accepted_entries(self) -> Sequence[WaiverEntry]:
        if self._protected is not None:
            return self._protected
        if self._file not in self._change.files:
            return self._entries
        repository, since = self._checkout.repository, self._change.since
        with suppress(SettingsError):
            if repository and since:
                return parse_waivers(Path(self._file), repository.content(since, self._file) or b"")
        return []

    def _test_id(self, entry: WaiverEntry) -> str:
        return tests.rooted(entry.subject, self._checkout.prefix)

    def _at(self, entry: WaiverEntry, rule: str, message: str) -> Issue:
        return policy_request(message).model_copy(
            update={"rule": rule, "path": self._file, "line": entry.line}
        )


def can_be_waived(report: Report) -> bool:
    """Whether the report holds findings. Failed tests and tool errors cannot be waived."""
    return report.status is Status.RAN and report.name not in OWN_REPORTS


def _kind(entry: WaiverEntry) -> GraderKind | None:
    return BUILT_IN[entry.grader].kind if entry.grader in BUILT_IN else None


def policy_request(message: str) -> Issue:
    return Issue(kind=IssueKind.WAIVER, rule="policy", severity=Severity.WARNING, message=message)
