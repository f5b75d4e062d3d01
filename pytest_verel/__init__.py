"""One gate for tests, lint, types, security and mutation testing, with a signed receipt.

The names below are the whole public API; every submodule is private. They load on first use,
because pytest imports this package on every run, with or without the gate.

PYTEST_DONT_REWRITE
"""

__version__ = "0.1.0"
#: Our own interpreter, if this is the project's. `execution/child/importable/` sets it.
_engine_python: str | None = None

TYPE_CHECKING = False  # an agent's hook has no time to import `typing`
if TYPE_CHECKING:
    from pytest_verel.bus.fingerprints import assign as assign
    from pytest_verel.bus.gate import GateResult as GateResult
    from pytest_verel.bus.gate import progressed as progressed
    from pytest_verel.bus.models import Issue as Issue
    from pytest_verel.bus.models import Report as Report
    from pytest_verel.bus.models import RunReceipt as RunReceipt
    from pytest_verel.bus.models import Suite as Suite
    from pytest_verel.bus.policy import Policy as Policy
    from pytest_verel.bus.vocabulary import Action as Action
    from pytest_verel.bus.vocabulary import Confidence as Confidence
    from pytest_verel.bus.vocabulary import GraderKind as GraderKind
    from pytest_verel.bus.vocabulary import IssueKind as IssueKind
    from pytest_verel.bus.vocabulary import Severity as Severity
    from pytest_verel.bus.vocabulary import Status as Status
    from pytest_verel.bus.vocabulary import Verdict as Verdict
    from pytest_verel.graders.grader import Grader as Grader
    from pytest_verel.graders.workspace import Project as Project
    from pytest_verel.memory.library import Memory as Memory
    from pytest_verel.memory.stores import open_store as open_store
    from pytest_verel.memory.stores.mem0 import Mem0Store as Mem0Store
    from pytest_verel.receipts.library import GateReceipt as GateReceipt
    from pytest_verel.receipts.library import Verification as Verification
    from pytest_verel.receipts.library import attest_report as attest_report
    from pytest_verel.receipts.library import build_gate_receipt as build_gate_receipt
    from pytest_verel.receipts.library import gate as gate
    from pytest_verel.receipts.library import verify_gate_receipt as verify_gate_receipt
    from pytest_verel.receipts.library import verify_receipt as verify_receipt

_HOMES = {
    "Action": "bus.vocabulary",
    "Confidence": "bus.vocabulary",
    "GateReceipt": "receipts.library",
    "GateResult": "bus.gate",
    "Grader": "graders.grader",
    "GraderKind": "bus.vocabulary",
    "Issue": "bus.models",
    "IssueKind": "bus.vocabulary",
    "Mem0Store": "memory.stores.mem0",
    "Memory": "memory.library",
    "Policy": "bus.policy",
    "Project": "graders.workspace",
    "Report": "bus.models",
    "RunReceipt": "bus.models",
    "Severity": "bus.vocabulary",
    "Status": "bus.vocabulary",
    "Suite": "bus.models",
    "Verdict": "bus.vocabulary",
    "Verification": "receipts.library",
    "assign": "bus.fingerprints",
    "attest_report": "receipts.library",
    "build_gate_receipt": "receipts.library",
    "gate": "receipts.library",
    "open_store": "memory.stores",
    "progressed": "bus.gate",
    "verify_gate_receipt": "receipts.library",
    "verify_receipt": "receipts.library",
}

# There is no `__dir__`: freezegun reads each name that a module lists, and would load them all.
if not TYPE_CHECKING:  # hidden, so that type checkers still catch a misspelt import
    __all__ = [*_HOMES]

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from importlib import import_module

        if _engine_python is not None:
            return import_module(f"{__name__}.session.engine_client").public(_HOMES[name], name)
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
