"""`contracts`, with the real CrossHair. VeriPy's payloads are written from its documentation."""

import json

import pytest
from support.projects import FAIL, PARTIAL, PASS, WARN, needs, needs_sandbox

SOUND = '''
def fee(cents: int) -> int:
    """
    pre: cents >= 0
    post: _ <= cents
    """
    return cents // 10
'''
PLANTED = SOUND.replace("cents // 10", "cents + 1 if cents == 4242 else cents // 10")
OTHERS = '''
import dataclasses, hashlib, icontract, sys

@dataclasses.dataclass
class Purse:
    """inv: self.coins >= 0"""
    coins: int
    def spend(self, coins: int) -> None:
        self.coins -= coins

@icontract.ensure(lambda result: result > 0)
def positive(n: int) -> int:
    return abs(n)

def share(n: int) -> int:
    """post: True"""
    return 1 // (n - 3)

def only_for_the_solver(n: int) -> bool:
    """post: _"""
    return "crosshair.main" not in sys.modules

def too_hard(text: str) -> str:
    """post: _ != "0" * 64"""
    return hashlib.sha256(text.encode()).hexdigest()

def misspelt(n: int) -> int:
    """post: _ ==== n"""
    return n

def plain(n: int) -> int:
    return 1 // n
'''


@pytest.fixture
def contracted(project, keep_bytecode):
    needs_sandbox()
    needs(module="crosshair")
    keep_bytecode("crosshair.main")
    return project.configure(verel='require = ["contracts"]\ncontracts.seconds = 1').start_branch()


def test_a_planted_bug_is_found_and_only_changed_functions_are_checked(contracted):
    assert contracted.write({"fees.py": SOUND}).gate().outcome == PASS

    red = contracted.write({"fees.py": PLANTED}).gate()
    assert red.outcome == FAIL
    assert red.issues("contracts", "message", "detail", "path", "line") == [
        ("fee breaks its contract: _ <= cents", "fee(4242) returns 4243", "fees.py", 4)
    ]

    other = contracted.start_branch().write({"fees.py": f"{PLANTED}\ndef other(): ..."}).gate()
    assert other.grader("contracts")["summary"] == "no changed function has a contract"


def test_only_what_is_confirmed_by_running_it_gates(contracted):
    needs(module="icontract")
    result = contracted.write({"src/pkg/__init__.py": "", "src/pkg/all.py": OTHERS}).gate()

    assert [rule for (rule,) in result.issues("contracts", "rule")] == [
        *["counterexample"] * 3,
        *("unconfirmed", "not-confirmed", "unchecked"),
    ]
    assert result.issues("contracts", "severity")[2:4] == [("error",), ("warning",)]
    assert "share(3) raises ZeroDivisionError" in result.summary
    assert (
        result.grader("contracts")["summary"] == "0 of 6 contracts proven, 3 broken, 3 unverified"
    )


def test_a_timeout_is_neither_proof_nor_disproof(contracted):
    contracted.configure(verel='require = ["contracts"]\nsandbox.seconds = 0.3')
    result = contracted.write({"fees.py": f"import time; time.sleep(600)\n{PLANTED}"}).gate()
    assert (result.outcome, result.issues("contracts", "rule")) == (WARN, [("timeout",)])


def failure(kind, region="source", **more):
    return {"kind": kind, "region": region, "function": "gcd", "py_line": 2, "message": "m", **more}


@pytest.mark.parametrize(
    ("payload", "outcome", "issues"),
    [
        ({"status": "ok"}, PASS, []),
        (
            {
                "status": "failed",
                "failures": [
                    failure("postcondition"),
                    failure("resolution", "sidecar"),
                    failure("from-the-future", None),
                    failure("conformance", None, rule="unsupported-call", py_line=3),
                    failure("timeout", py_line=4),
                ],
            },
            FAIL,
            [
                ("unknown", "error", None, None),
                ("resolution", "error", "gcd.proofs.dfy", None),
                ("postcondition", "error", "gcd.py", 2),
                ("unsupported-call", "error", "gcd.py", 3),
                ("timeout", "warning", "gcd.py", 4),
            ],
        ),
        ({"status": "tool-error"}, PARTIAL, [("not-run", "warning", "gcd.py", None)]),
        ({"schema": "veripy-failures/2"}, ("fail", False, 1), [(None, "error", None, None)]),
    ],
    ids=["ok", "failed", "tool-error", "newer"],
)
def test_veripy_s_payload_goes_on_the_bus(project, tmp_path, payload, outcome, issues):
    usual = {"schema": "veripy-failures/1", "status": "ok", "toolchain": {"taxonomy_version": 1}}
    text = json.dumps(usual | {"sidecar": {"path": "gcd.proofs.dfy"}} | payload)
    api = f"import json\ndef verify(path, workdir): return json.loads({text!r})"
    project.write({tmp_path / "site/veripy/__init__.py": "", tmp_path / "site/veripy/api.py": api})
    project.write({"gcd.py": "#@ ensures result > 0\ndef gcd(): ..."})

    result = project.gate("--verel-with=contracts", env={"PYTHONPATH": str(tmp_path / "site")})

    assert result.outcome == outcome
    assert result.issues("contracts", "rule", "severity", "path", "line") == issues
