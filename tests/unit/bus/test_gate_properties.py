"""What must hold of the reducer for any reports at all."""

from hypothesis import assume, given
from hypothesis import strategies as st

from pytest_verel import Confidence, GraderKind, Issue, Report, Severity, Verdict, progressed
from pytest_verel.bus.attestation import ExpectedReceipts
from pytest_verel.bus.gate import Rules, gate
from pytest_verel.bus.vocabulary import ADVISORY_GRADERS, Status

NAMES = st.sampled_from(["a", "b", "c"])
ISSUES = st.builds(
    Issue,
    message=st.sampled_from(["x", "y", "z"]),
    severity=st.sampled_from(Severity),
    confidence=st.sampled_from(Confidence),
    new=st.booleans(),
)


def reports(graders=tuple(GraderKind)):
    return st.builds(
        Report,
        name=NAMES,
        grader=st.sampled_from(graders),
        # Mostly clean, or nearly every list would fail before the property had a say.
        status=st.sampled_from([Status.RAN] * 4 + list(Status)),
        verdict=st.sampled_from([Verdict.PASS] * 4 + list(Verdict)),
        issues=st.lists(ISSUES, max_size=2),
    )


class Believing(ExpectedReceipts):
    def problem(self, report):
        return None


REPORTS = st.lists(reports(), min_size=1, max_size=3)
RULES = st.builds(
    Rules,
    required=st.sets(NAMES, max_size=1),
    advisory=st.sets(NAMES, max_size=1),
    strict=st.booleans(),
    debt_gates=st.booleans(),
)


def rank(given_reports, rules, partial=()):
    verdict = gate(given_reports, rules, Believing(lambda receipt: None), partial).verdict
    return list(Verdict).index(verdict)


def with_issue(given_reports, issue):
    first, *rest = given_reports
    return [first.model_copy(update={"issues": [*first.issues, issue]}), *rest]


@given(REPORTS, ISSUES, RULES)
def test_adding_an_issue_never_improves_a_verdict(given_reports, issue, rules):
    assert rank(with_issue(given_reports, issue), rules) >= rank(given_reports, rules)


@given(REPORTS, reports())
def test_adding_a_report_never_improves_a_verdict(given_reports, extra):
    assume(any(report.status is not Status.SKIPPED for report in given_reports))
    assert rank([*given_reports, extra], Rules()) >= rank(given_reports, Rules())


@given(st.lists(reports(sorted(ADVISORY_GRADERS)), min_size=1))
def test_advisory_graders_never_fail(given_reports):
    assume(any(report.status is not Status.SKIPPED for report in given_reports))
    assert rank(given_reports, Rules()) < 2


@given(REPORTS, ISSUES)
def test_an_issue_of_low_confidence_never_fails(given_reports, issue):
    doubtful = issue.model_copy(update={"confidence": Confidence.LOW})
    before = rank(given_reports, Rules())
    assert rank(with_issue(given_reports, doubtful), Rules()) <= max(before, 1)


@given(REPORTS, RULES, st.randoms())
def test_the_order_of_reports_does_not_matter(given_reports, rules, random):
    assert rank(random.sample(given_reports, len(given_reports)), rules) == rank(
        given_reports, rules
    )


@given(REPORTS, RULES)
def test_a_partial_run_never_passes_and_never_fails_for_that_alone(given_reports, rules):
    assert rank(given_reports, rules, ["-k"]) == max(rank(given_reports, rules), 1)


@given(REPORTS, REPORTS)
def test_progress_cannot_go_both_ways(one, other):
    assert not (progressed(one, other) and progressed(other, one))
    assert not progressed(one, one)
