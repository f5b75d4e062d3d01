"""Apply waivers, and report on everything that lets a change off.

A waiver, quarantine or looser policy that the change itself brings makes the verdict `warn` at
best. These notices are the one kind of warning that strictness does not turn into a failure.
"""

import ast
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from pytest_verel.bus.fingerprints import assign
from pytest_verel.bus.models import WAIVED, Adjustment, Issue, Report, Tally
from pytest_verel.bus.policy import Role, Terms
from pytest_verel.bus.prose import count
from pytest_verel.bus.vocabulary import IssueKind, Severity, Status, Verdict
from pytest_verel.errors import SettingsError
from pytest_verel.graders import tests
from pytest_verel.memory.waivers import QUARANTINE, WAIVER, Entry, parse_waivers, waivers_path
from pytest_verel.session.adjustments import change_severity
from pytest_verel.session.plan import OWN_REPORTS, WAIVERS, Plan
from pytest_verel.session.settings import settings_at
from pytest_verel.system import source
from pytest_verel.system.change import Change
from pytest_verel.system.inputs import Checkout

_CONFIGURE, _MODIFY = "pytest_verel_configure", "pytest_verel_modify_reports"


class Excuses:
    def __init__(self, entries: Sequence[Entry], checkout: Checkout, change: Change) -> None:
        self._entries, self._checkout, self._change = entries, checkout, change
        self._file = waivers_path(checkout)
        self._used: set[Entry] = set()
        touched = change.files | change.others
        self._policy_files = [p for p in touched if p.endswith(("pyproject.toml", "conftest.py"))]

    @property
    def in_force(self) -> list[Entry]:
        return [entry for entry in self._entries if not entry.has_expired]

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
                    made += change_severity(issue, Severity.INFO, WAIVED, entry.reason)
        return made

    def report(
        self,
        plan: Plan,
        run: tests.TestRun,
        reports: Sequence[Report],
        adjustments: Sequence[Adjustment],
        *,
        whole_suite: bool,
    ) -> list[Report]:
        issues = [
            *map(tests.quarantined, run.quarantined),
            *self._about_entries(reports, run.tally if whole_suite else None),
            *map(_notice, self._loosened(plan, adjustments)),
        ]
        if not (issues or self._entries):
            return []
        waived, held = sum(e.kind == WAIVER for e in self._used), len(self.quarantined())
        summary = f"{count(waived, 'finding')} waived, {count(held, 'test')} in quarantine"
        notes = [
            f"{self._test_id(e)} is in quarantine until {e.expires}: {e.reason}"
            for e in self.in_force
            if e.kind == QUARANTINE
        ]
        report = Report(name=WAIVERS, verdict=Verdict.PASS, summary=summary, issues=issues)
        return [assign(report.model_copy(update={"notes": notes}))]

    def _about_entries(self, reports: Sequence[Report], tally: Tally | None) -> Iterator[Issue]:
        accepted = self._accepted_entries()
        ran = {report.name for report in reports if report.status is Status.RAN}
        for entry in self._entries:
            what = f"the {entry.kind} of {entry.subject}"
            if entry.kind == WAIVER:
                is_stale = entry not in self._used and entry.grader in (*ran, None)
            else:
                is_stale = tally is not None and not any(
                    tests.is_named(name, self._test_id(entry)) for name in tally.outcomes
                )
            if entry.has_expired:
                yield self._at(entry, "expired", f"{what} expired on {entry.expires}: remove it")
            elif not any(map(entry.is_covered_by, accepted)):
                yield self._at(entry, "new", f"this change brings {what}: {entry.reason}")
            elif is_stale:
                yield self._at(entry, "stale", f"{what} is stale: it matches nothing, so remove it")

    def _accepted_entries(self) -> Sequence[Entry]:
        if self._file not in self._change.files:
            return self._entries
        with suppress(SettingsError):
            return parse_waivers(Path(self._file), self._before(self._file))
        return []

    def _loosened(self, plan: Plan, adjustments: Sequence[Adjustment]) -> Iterator[str]:
        """The ways in which the project's policy asks less than it did at the base."""
        if not (self._change.since and self._policy_files):
            return
        before, now = self._hooks(_MODIFY, self._before), self._hooks(_MODIFY, self._now)
        lowered = any(made.by == _MODIFY and made.lowers for made in adjustments)
        if before != now and (before or lowered):
            yield f"this change edits {_MODIFY}, which can let findings pass"

        # The base's hooks cannot be run here. Where it has none, its settings are all its policy.
        before, now = self._hooks(_CONFIGURE, self._before), self._hooks(_CONFIGURE, self._now)
        if before and before != now:
            yield f"this change edits {_CONFIGURE}, which can loosen the policy"
        with suppress(SettingsError):  # the base's settings are broken, and this change mends them
            accepted = plan.terms_under(settings_at(self._checkout, self._change.since))
            brings_hook = now and not before
            yield from _looser(
                accepted, plan.declared if brings_hook else plan.terms_under(plan.settings)
            )

    def _hooks(self, name: str, read: Callable[[str], bytes]) -> list[str]:
        """That hook in the edited files, whatever its layout."""
        contents = [text for text in map(read, self._policy_files) if name.encode() in text]
        modules = filter(None, (source.parse(source.decode(content)) for content in contents))
        nodes = (node for module in modules for node in ast.walk(module))
        return sorted(
            ast.dump(n) for n in nodes if isinstance(n, ast.FunctionDef) and n.name == name
        )

    def _before(self, path: str) -> bytes:
        repository, since = self._checkout.repository, self._change.since
        return (repository.content(since, path) if repository and since else None) or b""

    def _now(self, path: str) -> bytes:
        return (self._checkout.root / path).read_bytes() if path in self._change.files else b""

    def _test_id(self, entry: Entry) -> str:
        return tests.rooted(entry.subject, self._checkout.prefix)

    def _at(self, entry: Entry, rule: str, message: str) -> Issue:
        return _notice(message).model_copy(
            update={"rule": rule, "path": self._file, "line": entry.line}
        )


def can_be_waived(report: Report) -> bool:
    """Only findings can. A failing test has quarantine, and a tool that did not run has nothing."""
    return report.status is Status.RAN and report.name not in OWN_REPORTS


def _looser(before: Terms, now: Terms) -> Iterator[str]:
    tightest = now.tightened(before)
    for name, role in tightest.roles.items():
        if now.roles.get(name) is not role and role is not Role.SKIPPED:
            yield f"this change loosens the policy: {name} was {role.name.lower()}"
    for name, attribute in {"strict": "strict", "all": "debt_gates"}.items():
        if getattr(before, attribute) and not getattr(now, attribute):
            yield f"this change loosens the policy: it turns off `{name}`"
    if before.base != now.base:
        yield f"this change moves the base to {now.base or 'the default'}"


def _notice(message: str) -> Issue:
    return Issue(kind=IssueKind.WAIVER, rule="policy", severity=Severity.WARNING, message=message)
