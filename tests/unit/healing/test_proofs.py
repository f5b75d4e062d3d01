"""Which files a fix may edit, for each of VeriPy's failures."""

import pytest

from verel_hooks.gate.verdicts import Finding
from verel_hooks.healing import proofs
from verel_hooks.healing.patches import Blob

ADVICE = "the proof is incomplete: mend it in the .proofs.dfy file"
TEST = Finding("tests", "it fails", "f", path="gcd.py")


def failure(rule, path="gcd.py", detail=None):
    return Finding("contracts", "gcd is not proven", "f", rule=rule, path=path, detail=detail)


@pytest.mark.parametrize(
    ("failures", "editable", "needs_a_person"),
    [
        ([failure("invariant", detail=ADVICE)], ["gcd.proofs.dfy"], False),
        ([failure("forbidden-token", "gcd.proofs.dfy")], ["gcd.proofs.dfy"], False),
        ([failure("unknown")], ["gcd.proofs.dfy"], False),
        ([failure("unknown", None)], [], True),
        ([failure("unsupported-call")], [], False),
        ([failure("counterexample")], [], False),
        ([failure("invariant", detail=ADVICE), TEST], [], False),
    ],
)
def test_only_a_missing_proof_limits_a_fix(failures, editable, needs_a_person):
    assert proofs.only_editable(failures) == editable
    assert proofs.need_a_person(failures) is needs_a_person


def test_beside_a_failing_test_the_code_may_change_but_not_its_specification(tmp_path):
    (tmp_path / "gcd.py").write_text("#@ ensures result > 0\nx = 1\n")
    failures = [failure("invariant", detail=ADVICE), TEST]

    def faults(content):
        return [*proofs.faults({"gcd.py": Blob(content)}, failures, tmp_path)]

    assert faults(b"#@ ensures result > 0\r\nx = 2\r\n") == []
    assert faults(b"x = 2\n") == ["it changes a specification that is not proven: gcd.py"]
