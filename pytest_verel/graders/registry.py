"""The graders that come with the gate. Each is imported only by the process that runs it."""

from collections.abc import Mapping
from functools import partial
from importlib import import_module
from typing import Any

from pytest_verel.bus import optional
from pytest_verel.bus.integrity import INTEGRITY
from pytest_verel.bus.intent import CONTRACTS, INVARIANTS, REVIEW, SPEC
from pytest_verel.bus.mutants import MUTATION, MUTMUT
from pytest_verel.bus.policy import parse_stage
from pytest_verel.bus.vocabulary import BEFORE_MERGE, GraderKind, Stage
from pytest_verel.errors import ToolError
from pytest_verel.graders.grader import GraderSpec, Scan, check_name
from pytest_verel.graders.workspace import Workspace


def _scan(module: str, *arguments: object) -> Scan:
    scan: Scan = import_module(f"{__package__}.{module}").scan(*arguments)
    return scan


def _unprepared(workspace: Workspace) -> Scan:
    raise ToolError("only a session can set it up")


def _adapter(name: str, kind: GraderKind, module: str = "", **traits: Any) -> GraderSpec:
    return GraderSpec(name, kind, partial(_scan, module or name), **traits)


def _toolchain(name: str, kind: GraderKind) -> GraderSpec:
    module = f"toolchains.{name.replace('-', '_')}"
    return _adapter(name, kind, module, stages=(), debt=True, beside_tests=True)


def for_command(name: str, table: Mapping[str, Any]) -> GraderSpec:
    check_name(name)
    kinds = {"sarif": GraderKind.LINT, "exit": GraderKind.OTHER}
    return GraderSpec(
        name,
        kinds.get(table["format"], GraderKind.TEST),
        partial(_scan, "command", table),
        stages=[*map(parse_stage, table.get("stages", BEFORE_MERGE))],
        debt=table.get("debt", table["format"] == "sarif"),
    )


_STATIC: dict[str, Any] = {"debt": True, "beside_tests": True, "cacheable": True}
RUFF = _adapter("ruff", GraderKind.LINT, **_STATIC)
MYPY = _adapter("mypy", GraderKind.TYPECHECK, **_STATIC)
BANDIT = _adapter("bandit", GraderKind.SECURITY, **_STATIC)
OWN_MUTMUT = _adapter(MUTMUT, GraderKind.MUTATION, stages=(), compares=True, mutates=True)
#: A session puts in the `scan` of its own `mutation.grader.Mutation`.
OWN_MUTATION = GraderSpec(
    MUTATION,
    GraderKind.MUTATION,
    _unprepared,
    stages=[Stage.PRE_MERGE],
    compares=True,
    mutates=True,
)
#: Likewise, that of its `scrutiny.Scrutiny`.
OWN_INTEGRITY = GraderSpec(INTEGRITY, GraderKind.INTEGRITY, _unprepared, compares=True)
OWN_REVIEW = GraderSpec(REVIEW, GraderKind.LLM_JUDGE, _unprepared, stages=(), compares=True)
#: And those of its `intent.Inquiry`. They are in no stage until the project sets them up.
OF_INTENT = (
    GraderSpec(SPEC, GraderKind.CONTRACT, _unprepared, stages=()),
    GraderSpec(INVARIANTS, GraderKind.CONTRACT, _unprepared, stages=()),
    GraderSpec(CONTRACTS, GraderKind.CONTRACT, _unprepared, stages=(), compares=True),
    OWN_REVIEW,
)
OWN_SIGHT = GraderSpec(optional.SIGHT, GraderKind.DOM, _unprepared, stages=(), debt=True)
#: A session collects their tests, and tells them how those went.
OF_SUITES = tuple(
    GraderSpec(name, GraderKind.TEST, _unprepared, stages=()) for name in optional.SUITES
)
_OTHERS = (
    _adapter(optional.SMELL, GraderKind.LINT, stages=[Stage.PRE_MERGE], compares=True),
    _toolchain(optional.ESLINT, GraderKind.LINT),
    _toolchain(optional.TSC, GraderKind.TYPECHECK),
    _toolchain(optional.NPM_AUDIT, GraderKind.SECURITY),
    _toolchain(optional.GO_VET, GraderKind.LINT),
    _adapter(optional.IAC, GraderKind.IAC, "iac.grader", stages=(), debt=True),
    OWN_SIGHT,
    _adapter(optional.PERF, GraderKind.PERF, "perf.grader", stages=(), alone=True),
)
#: A project's own grader may have had one of these names first, and keeps it.
YIELDING = (OWN_INTEGRITY, OWN_MUTATION, *OF_INTENT, *OF_SUITES, *_OTHERS)
BUILT_IN = {a.name: a for a in (RUFF, MYPY, BANDIT, *YIELDING[:2], OWN_MUTMUT, *YIELDING[2:])}
