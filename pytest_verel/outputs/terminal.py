"""The summary at the end of a session. pytest's writer prints it, so colour follows pytest's."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from pytest_verel.bus.models import Issue, Report
from pytest_verel.bus.rewrites import about_rewrites
from pytest_verel.bus.vocabulary import GraderKind, IssueKind, Status, Verdict
from pytest_verel.messages.pytest_session import Writer
from pytest_verel.messages.text import clip, count, escape_controls
from pytest_verel.outputs import advice
from pytest_verel.outputs.outcome import Outcome
from pytest_verel.outputs.progress import Progress
from pytest_verel.outputs.stdout_writer import StdoutWriter

_COLOURS = {Verdict.PASS: "green", Verdict.WARN: "yellow", Verdict.FAIL: "red"}
_ISSUES_PER_GRADER = 20
_MAX_EVIDENCE = 10


class Terminal:
    def __init__(self, writer: Writer, here: Path, *, verbose: bool = False) -> None:
        self._writer, self._here, self._verbose = writer, here, verbose
        self.progress = Progress(writer)

    @classmethod
    def plain(cls) -> "Terminal":
        """For a command that has no pytest session."""
        return cls(StdoutWriter(), Path.cwd())

    def verbatim(self, lines: Iterable[str]) -> None:
        for line in lines:
            self._writer.line(line)

    def summary(self, outcome: Outcome, receipt: Path, notes: Sequence[str]) -> None:
        result = outcome.result
        self._rule("verel")
        self._line(advice.about_the_change(outcome), yellow=outcome.graded.change.base.hidden)
        self._rewrites(outcome)
        width = max(len(report.name) for report in result.reports)
        for report in result.reports:
            self._grader(report, width)
        for report in result.reports:
            self._issues(report, outcome)
        self._evidence(outcome)
        self._line()
        self._labelled("debt", advice.debt(outcome))
        self._labelled("note", [*advice.notes(outcome), *notes])
        together = "; ".join(result.reasons)
        self._labelled("why", [together] if 0 < len(together) < 90 else result.reasons)
        self._labelled("next", advice.next_steps(outcome))
        self._labelled("receipt", [self._spell(receipt)])
        self._rule(
            f"verel: {advice.headline(outcome)}", bold=True, **{_COLOURS[result.verdict]: True}
        )

    def why_tests_ran(self, reasons: Iterable[str]) -> None:
        for number, reason in enumerate(reasons if self._verbose else ()):
            if not number:
                self._rule("why each test ran")
            self._line(reason)

    def no_verdict(self, why: str) -> None:
        self.progress.clear()
        self._rule(f"verel: {why}, so there is no verdict and no receipt", red=True)

    def _rewrites(self, outcome: Outcome) -> None:
        found = [(r, issue) for r in outcome.result.reports for issue in r.issues if issue.rewrite]
        if not found:
            return
        self._line()
        self._labelled("rewritten", [about_rewrites(len(found))])
        for number, (report, issue) in enumerate(found):
            is_brief = number >= _ISSUES_PER_GRADER and not self._verbose
            shown = issue.model_copy(update={"detail": None}) if is_brief else issue
            self._issue(shown, report, outcome.graded.checkout.root)
        if found[_ISSUES_PER_GRADER:] and not self._verbose:
            self._line("... -v gives the values and the cause for all")
        self._line()

    def _grader(self, report: Report, width: int) -> None:
        muted = report.status is Status.SKIPPED and report.verdict is Verdict.PASS
        self._write(f"  {report.name:{width}}  ")
        self._write(
            f"{advice.result_word(report):7}",
            **{"light" if muted else _COLOURS[report.verdict]: True},
        )
        self._line(f"{advice.time(report):>7}  {advice.about_the_report(report)}".rstrip())

    def _issues(self, report: Report, outcome: Outcome) -> None:
        rules = outcome.rules
        issues = rules.issues(report, Verdict.FAIL) + rules.issues(report, Verdict.WARN)
        if not rules.debt_gates:
            issues += [i for i in report.issues if i.kind is IssueKind.CONFIGURATION and not i.new]
        if self._verbose:
            issues += rules.issues(report, Verdict.PASS)
        issues = [issue for issue in issues if not issue.rewrite]
        shown = issues if self._verbose else issues[:_ISSUES_PER_GRADER]
        if shown:
            self._line()
        for issue in shown:
            self._issue(issue, report, outcome.graded.checkout.root)
        if rest := len(issues) - len(shown):
            self._line(f"... and {count(rest, 'more finding')} from {report.name}: -v lists all")

    def _issue(self, issue: Issue, report: Report, root: Path) -> None:
        if issue.path:
            line = f":{issue.line}" if issue.line else ""
            self._write(f"{self._spell(root / issue.path)}{line}: ", bold=True)
        self._write(f"{issue.severity.value}: ", **{_COLOURS[issue.severity.verdict]: True})
        self._write(clip(advice.brief(issue), 500 if issue.rewrite else 300))
        # What `verel accept` takes. Only a finding can be accepted.
        is_finding = report.status is Status.RAN and issue.path and not issue.locator
        handle = (
            issue.fingerprint[:8] if is_finding and issue.kind is not IssueKind.WAIVER else None
        )
        tag = " ".join(filter(None, [report.name, issue.rule]))
        self._line(f"  [{tag}] {handle or ''}".rstrip(), light=True)
        shown_by_pytest = report.grader is GraderKind.TEST and issue.locator
        if issue.detail and not shown_by_pytest:
            for line in issue.detail.split("\n")[: None if issue.rewrite else 20]:
                self._line(f"  | {clip(line, 300)}")
        for lesson in issue.lessons:
            self._write("  memory: ", bold=True)
            self._line(lesson.text)

    def _evidence(self, outcome: Outcome) -> None:
        proofs = outcome.graded.evidence
        shown = proofs if self._verbose else proofs[:_MAX_EVIDENCE]
        if shown:
            self._line()
            self._labelled("evidence", [advice.about_the_evidence(outcome)])
        for proof in shown:
            self._write(f"  + {clip(proof.test, 200)}")
            self._line(f"  {clip(proof.failure, 100)}", light=True)
        if rest := len(proofs) - len(shown):
            self._line(f"... and {rest} more: -v lists all")

    def _labelled(self, label: str, texts: Iterable[str]) -> None:
        for text in texts:
            self._write(f"{label}: ", bold=True)
            self._line(text)

    def _spell(self, path: Path) -> str:
        """Return the path from where pytest was started, which terminals and editors can open."""
        try:
            spelling = os.path.relpath(path, self._here)
        except ValueError:  # on another drive
            return str(path)
        # CI takes a line that starts with "::" for a command.
        if spelling.lstrip().startswith("::"):
            spelling = f"./{spelling}"
        return min(spelling, str(path), key=len)

    def _write(self, text: str, **markup: Any) -> None:
        # GitHub's runner obeys "##[command]" anywhere in a line.
        self._writer.write(escape_controls(text).replace("##[", r"##\["), **markup)

    def _line(self, text: str = "", **markup: bool) -> None:
        self._write(text, **markup)
        self._writer.line()

    def _rule(self, title: str, **markup: Any) -> None:
        self._writer.sep("=", title, **markup)
        self._writer.flush()
