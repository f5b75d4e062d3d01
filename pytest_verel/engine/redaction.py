"""Mask the secrets in a run's results, before anything is signed or shown.

Fingerprints are made first, so they do not depend on which secrets a machine knows. Paths, rules
and the names of graders stay as they are.
"""

from collections.abc import Mapping
from dataclasses import astuple, replace

from pytest_verel.bus.fingerprints import assign
from pytest_verel.bus.integrity_types import Proof
from pytest_verel.bus.models import Issue, Report, Tally
from pytest_verel.bus.mutation_types import MutantRecord
from pytest_verel.bus.rewrites import Rewrite, ValueChange
from pytest_verel.outputs.outcome import GradedRun
from pytest_verel.system.masking import Redactor


def redacted_run(graded: GradedRun) -> GradedRun:
    redactor = graded.redactor
    text = redactor.text
    return replace(
        graded,
        tests=_tally(graded.tests, redactor),
        reports=[redacted_report(report, redactor) for report in graded.reports],
        shortfalls=[s.model_copy(update={"text": text(s.text)}) for s in graded.shortfalls],
        adjustments=[a.model_copy(update={"reason": text(a.reason)}) for a in graded.adjustments],
        sources=[_source(source, redactor) for source in graded.sources],
        mutants=[_mutant(record, redactor) for record in graded.mutants],
        evidence=[Proof(redactor.test_id(p.test), text(p.failure)) for p in graded.evidence],
    )


def redacted_report(report: Report, redactor: Redactor) -> Report:
    arguments = redactor.arguments(report.suite.arguments)
    return report.model_copy(
        update={
            "summary": redactor.text(report.summary),
            "issues": [_issue(issue, redactor) for issue in assign(report).issues],
            "notes": [*map(redactor.text, report.notes)],
            "suite": report.suite.model_copy(update={"arguments": arguments}),
            "screenshots": {redactor.test_id(k): sha for k, sha in report.screenshots.items()},
        }
    )


def _issue(issue: Issue, redactor: Redactor) -> Issue:
    lessons = [each.model_copy(update={"text": redactor.text(each.text)}) for each in issue.lessons]
    return issue.model_copy(
        update={
            "message": redactor.about(issue.locator, issue.message),
            "detail": issue.detail and redactor.about(issue.locator, issue.detail),
            "locator": issue.locator and redactor.test_id(issue.locator),
            "lessons": lessons,
            "rewrite": issue.rewrite and _rewrite(issue.rewrite, redactor),
        }
    )


def _rewrite(rewrite: Rewrite, redactor: Redactor) -> Rewrite:
    values = [ValueChange(*map(redactor.text, astuple(value))) for value in rewrite.values]
    causes = [replace(cause, diff=[*map(redactor.text, cause.diff)]) for cause in rewrite.causes]
    return replace(rewrite, test=redactor.test_id(rewrite.test), values=values, causes=causes)


def _tally(tally: Tally, redactor: Redactor) -> Tally:
    reused = set(tally.reused)  # an id with a secret is never recorded
    outcomes = {
        test if test in reused else redactor.test_id(test): outcome
        for test, outcome in tally.outcomes.items()
    }
    facts = {fact: [*map(redactor.test_id, tests)] for fact, tests in tally.facts.items()}
    missed = [*map(redactor.test_id, tally.missed)]
    return tally.model_copy(update={"outcomes": outcomes, "facts": facts, "missed": missed})


def _source(source: Mapping[str, object], redactor: Redactor) -> Mapping[str, object]:
    arguments = source.get("args")
    return (
        {**source, "args": redactor.arguments(arguments)} if isinstance(arguments, list) else source
    )


def _mutant(record: MutantRecord, redactor: Redactor) -> MutantRecord:
    before, after = (
        redactor.source("\n".join(lines)).split("\n") if lines else lines
        for lines in (record.before, record.after)
    )
    return replace(
        record,
        before=before,
        after=after,
        tests=[*map(redactor.test_id, record.tests)],
        why=redactor.text(record.why),
        killer=redactor.test_id(record.killer),
    )
