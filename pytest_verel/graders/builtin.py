"""The graders that come with the gate. Each is imported only by the process that runs it."""

from functools import partial
from importlib import import_module
from typing import Any

from pytest_verel.bus.integrity import INTEGRITY
from pytest_verel.bus.intent import CONTRACTS, INVARIANTS, REVIEW, SPEC
from pytest_verel.bus.mutants import MUTATION, MUTMUT
from pytest_verel.bus.vocabulary import GraderKind, Stage
from pytest_verel.errors import ToolError
from pytest_verel.graders.grader import Adapter, Scan
from pytest_verel.graders.project import Workspace


def _scan(name: str, workspace: Workspace) -> Scan:
    scan: Scan = import_module(f"{__package__}.{name}").scan(workspace)
    return scan


def _unprepared(workspace: Workspace) -> Scan:
    raise ToolError("only a session can set it up")


def _adapter(name: str, kind: GraderKind, **traits: Any) -> Adapter:
    return Adapter(name, kind, partial(_scan, name), **traits)


RUFF = _adapter("ruff", GraderKind.LINT, debt=True, beside_tests=True)
MYPY = _adapter("mypy", GraderKind.TYPECHECK, debt=True, beside_tests=True)
BANDIT = _adapter("bandit", GraderKind.SECURITY, debt=True, beside_tests=True)
_MUTMUT = _adapter(MUTMUT, GraderKind.MUTATION, stages=(), compares=True, mutates=True)
#: A session puts in the `scan` of its own `mutation.grader.Mutation`.
OWN_MUTATION = Adapter(
    MUTATION,
    GraderKind.MUTATION,
    _unprepared,
    stages=[Stage.PRE_MERGE],
    compares=True,
    mutates=True,
)
#: Likewise, that of its `scrutiny.Scrutiny`.
OWN_INTEGRITY = Adapter(INTEGRITY, GraderKind.INTEGRITY, _unprepared, compares=True)
OWN_REVIEW = Adapter(REVIEW, GraderKind.LLM_JUDGE, _unprepared, stages=(), compares=True)
#: And those of its `intent.Inquiry`. They are in no stage until the project sets them up.
OF_INTENT = (
    Adapter(SPEC, GraderKind.CONTRACT, _unprepared, stages=()),
    Adapter(INVARIANTS, GraderKind.CONTRACT, _unprepared, stages=()),
    Adapter(CONTRACTS, GraderKind.CONTRACT, _unprepared, stages=(), compares=True),
    OWN_REVIEW,
)
BUILT_IN = {
    adapter.name: adapter
    for adapter in (RUFF, MYPY, BANDIT, OWN_INTEGRITY, OWN_MUTATION, _MUTMUT, *OF_INTENT)
}
