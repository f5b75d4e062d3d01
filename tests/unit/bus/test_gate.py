"""The rules of the gate, through the public names."""

import pytest

from pytest_verel import (
    Confidence,
    GraderKind,
    Issue,
    IssueKind,
    Report,
    Severity,
    Verdict,
    assign,
    attest_report,
    gate,
    progressed,
)


def report(*severities, grader=GraderKind.LINT, verdict=Verdict.PASS, **fields):
    issues = [Issue(message=f"issue {n}", severity=s) for n, s in enumerate(severities)]
    return Report(verdict=verdict, grader=grader, issues=issues, **fields)


def failing(*messages):
    return Report(verdict=Verdict.FAIL, issues=[Issue(message=message) for message in messages])


def test_a_report_written_by_hand_gates():
    issue = Issue(
        kind=IssueKind.OTHER,
        severity=Severity.ERROR,
        source=GraderKind.TYPECHECK,
        message="wrong type returned",
        locator="shop.py:7",
    )
    written = assign(Report(verdict=Verdict.FAIL, grader=GraderKind.TYPECHECK, issues=[issue]))

    result = gate([attest_report(written)], required={GraderKind.TYPECHECK})

    assert (result.verdict, result.reasons) == (Verdict.FAIL, ["typecheck: 1 error"])
    assert str(result.verdict) == "Verdict.FAIL"
    assert (written.issues[0].path, written.issues[0].line) == ("shop.py", 7)


@pytest.mark.parametrize(
    ("severity", "verdict"),
    [("info", "pass"), ("warning", "warn"), ("error", "fail"), ("critical", "fail")],
)
def test_issues_outrank_a_report_that_says_pass(severity, verdict):
    assert gate([report(severity)]).verdict == verdict


def test_a_report_that_says_fail_fails_with_no_issues():
    result = gate([report(verdict=Verdict.FAIL, summary="out of memory")])
    assert (result.verdict, result.reasons) == (Verdict.FAIL, ["lint: out of memory"])


def test_no_reports_fail():
    assert gate([]).verdict is gate([report(status="skipped")]).verdict is Verdict.FAIL


def test_a_required_kind_can_be_given_as_a_string():
    assert gate([attest_report(report(name="ruff"))], required={"lint"}).verdict is Verdict.PASS


@pytest.mark.parametrize("grader", ["vision", "llm_judge", "acoustic", "audio_llm"])
def test_an_opinion_only_warns(grader):
    result = gate([report("critical", grader=grader, verdict=Verdict.FAIL)])
    assert (result.verdict, result.ceiling_clamped) == (Verdict.WARN, True)


@pytest.mark.parametrize("grader", ["perf", "contract", "other"])
def test_an_imprecise_grader_is_not_thereby_advisory(grader):
    assert gate([report("error", grader=grader)]).verdict is Verdict.FAIL


def test_low_confidence_only_warns():
    doubtful = Issue(message="maybe", severity=Severity.CRITICAL, confidence=Confidence.LOW)
    assert gate([Report(verdict=Verdict.WARN, issues=[doubtful])]).verdict is Verdict.WARN


def test_debt_does_not_gate():
    old = Issue(message="old", new=False)
    assert gate([Report(verdict=Verdict.PASS, issues=[old])]).verdict is Verdict.PASS


def test_strict_fails_a_warning():
    assert gate([report("warning")], strict=True).verdict is Verdict.FAIL


class TestARequiredGrader:
    def refusal(self, given, **expectations):
        result = gate([given], required={GraderKind.LINT}, **expectations)
        assert (result.verdict, result.complete) == (Verdict.FAIL, False)
        return " ".join(result.reasons)

    def test_passes_with_its_receipt(self):
        signed = attest_report(report(scanned=["a.py"], excluded=["b.md"]), inputs_digest="abc")
        result = gate(
            [signed],
            required={"lint"},
            inputs_digest="abc",
            changed_files={"a.py", "b.md"},
            suites={"lint": signed.run_receipt.suite_sha},
            allowed_algs={"ed25519"},
        )
        assert (result.verdict, result.complete) == (Verdict.PASS, True)

    def test_must_be_there(self):
        assert "gave no report" in self.refusal(report(grader=GraderKind.TEST))

    @pytest.mark.parametrize("status", ["errored", "skipped"])
    def test_must_have_run(self, status):
        assert "disk full" in self.refusal(
            attest_report(report(status=status, summary="disk full"))
        )

    def test_must_have_a_receipt(self):
        assert "no run receipt" in self.refusal(report())

    def test_cannot_shed_its_issues_after_signing(self):
        stripped = attest_report(report("error")).model_copy(update={"issues": []})
        assert "result_digest differs" in self.refusal(stripped)

    def test_cannot_claim_more_files_after_signing(self):
        padded = attest_report(report()).model_copy(update={"scanned": ["a.py"]})
        assert "coverage differs" in self.refusal(padded)

    def test_cannot_borrow_the_receipt_of_another(self):
        other = attest_report(report(grader=GraderKind.SECURITY)).run_receipt
        assert "name differs" in self.refusal(report(run_receipt=other))

    def test_cannot_replay_a_receipt_on_other_bytes(self):
        old = attest_report(report(), inputs_digest="yesterday")
        assert "other bytes" in self.refusal(old, inputs_digest="today")

    def test_cannot_edit_its_receipt(self):
        old = attest_report(report(), inputs_digest="yesterday")
        old.run_receipt.inputs_digest = "today"
        assert "bad signature" in self.refusal(old, inputs_digest="today")

    def test_cannot_swap_the_suite(self):
        assert "another suite" in self.refusal(attest_report(report()), suites={"lint": "frozen"})

    def test_must_scan_every_changed_file(self):
        signed = attest_report(report(scanned=["a.py"]))
        assert "did not scan b.py" in self.refusal(signed, changed_files={"a.py", "b.py"})

    def test_must_be_signed_by_a_trusted_key(self, monkeypatch, tmp_path):
        signed = attest_report(report())
        monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
        assert "unknown key" in self.refusal(signed)

    def test_must_use_an_allowed_algorithm(self):
        assert "not allowed" in self.refusal(attest_report(report()), allowed_algs={"hmac-sha256"})


@pytest.mark.parametrize(
    ("now", "before", "expected"),
    [
        ("a", "ab", True),
        ("", "a", True),
        ("ab", "ab", False),
        ("c", "ab", False),
        ("ab", "a", False),
    ],
)
def test_progress_is_strict_shrinkage(now, before, expected):
    current = failing(*now) if now else report()
    assert progressed(current, failing(*before)) is expected
    assert progressed(gate([current]), gate([failing(*before)])) is expected


def test_a_crash_that_hides_the_findings_is_no_progress():
    assert not progressed(Report(verdict=Verdict.FAIL, status="errored"), failing("a", "b"))
