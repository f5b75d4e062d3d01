"""The graders that come with the gate. Each is imported only by the process that runs it."""

import re
from collections.abc import Callable, Mapping
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any, cast

from pytest_verel.bus import optional_graders
from pytest_verel.bus.integrity_types import INTEGRITY
from pytest_verel.bus.intent import CONTRACTS, INVARIANTS, REVIEW, SPEC
from pytest_verel.bus.mutation_types import MUTATION, MUTMUT
from pytest_verel.bus.policy import parse_stage
from pytest_verel.bus.vocabulary import BEFORE_MERGE, GraderKind, Stage
from pytest_verel.graders import looser_settings
from pytest_verel.graders.spec import GraderSpec, check_name
from pytest_verel.system.schema import (
    COMMAND,
    FEW,
    FLAG,
    NUMBER,
    PATHS,
    PATTERNS,
    SECONDS,
    TEXT,
    Named,
    Table,
    Value,
    is_number,
    list_of,
)

if TYPE_CHECKING:
    from pytest_verel.graders.grader import Scan
    from pytest_verel.graders.project_tool import ProjectTool
    from pytest_verel.graders.tool import ToolGrader
    from pytest_verel.graders.workspace import Workspace


def _call(module: str, function: str, *arguments: object) -> Any:
    return getattr(import_module(f"{__package__}.{module}"), function)(*arguments)


def _scans(name: str, kind: GraderKind, module: str, **traits: Any) -> GraderSpec:
    """Describe a grader whose module has `scan(workspace)`."""
    return GraderSpec(name, kind, partial(_call, module, "scan"), **traits)


def _prepares(name: str, kind: GraderKind, module: str, **traits: Any) -> GraderSpec:
    """Describe a grader whose module has `prepare(name, context)`."""
    return GraderSpec(name, kind, prepare=partial(_call, module, "prepare", name), **traits)


def _tool(name: str, kind: GraderKind, adapter: str, **traits: Any) -> GraderSpec:
    """Describe a grader whose `ToolGrader` is at `module.Class`."""
    tool = partial(_call, *adapter.rsplit(".", 1), name)
    return GraderSpec(name, kind, partial(_scan_with, tool), tool=tool, **traits)


def _scan_with(tool: "Callable[[], ToolGrader]", workspace: "Workspace") -> "Scan":
    return tool().scan(workspace)


def _is_budget(value: Any) -> bool:
    limits = value if isinstance(value, dict) else {"max": value}
    are_known = limits.keys() <= {"max", "min", "ratio", "min_ratio"}
    return bool(limits) and are_known and all(map(is_number, limits.values()))


def _too_much_agreement(table: Any) -> str | None:
    is_too_much = table.get("agreement", 1) > table.get("reviews", 1)
    return "`agreement` cannot be more than `reviews`" if is_too_much else None


def _is_page(value: Any) -> bool:
    page = value if isinstance(value, dict) else {"url": value}
    PAGE.check_keys(page, "tool.verel.sight.pages")
    return True


_VIEWPORTS = Value(
    'a list of sizes such as "1280x800"',
    lambda value: (
        PATHS.accepts(value)
        and value
        and all(re.fullmatch(r"[1-9]\d{1,3}x[1-9]\d{1,3}", size) for size in value)
    ),
)
PAGE = Table(
    {
        "url": TEXT,
        "expect": list_of("selectors"),
        "viewports": _VIEWPORTS,
        "watch": Value("seconds, up to 120", lambda v: is_number(v) and 0 <= v <= 120),
        "intent": TEXT,
    },
    required=["url"],
)
_ARGUMENTS = {"args": list_of("arguments")}
_FOLDERS = Table({"folders": PATHS, **_ARGUMENTS})
_BUDGETS = Named(Value("a number, or max, min, ratio or min_ratio", _is_budget))

_PYTHON_TOOL: dict[str, Any] = {"debt": True, "beside_tests": True, "cacheable": True}
_IF_USED: dict[str, Any] = {"stages": (), **_PYTHON_TOOL}
_OPTIONAL: dict[str, Any] = {"stages": (), "joins_by_table": True}
_CONFIGURED: dict[str, Any] = {"loosening": looser_settings.any_edit, **_OPTIONAL}
_TOOLCHAIN: dict[str, Any] = {"debt": True, "beside_tests": True, "table": _FOLDERS, **_CONFIGURED}
_MUTATING: dict[str, Any] = {
    "compares": True,
    "mutates": True,
    "reruns_tests": True,
    "requests": partial(_call, "mutation.new_pragmas", "requests"),
}
_APPLICATION: dict[str, Any] = {"stages": [Stage.PRE_MERGE]}
_CLAIMS: dict[str, Any] = {"stages": (), "has_claims": True}
_SUITE: dict[str, Any] = {"adds_tests": True, **_CONFIGURED}

#: In the order in which they run and report.
_GRADERS = [
    _tool("ruff", GraderKind.LINT, "ruff.Ruff", job="lint", **_PYTHON_TOOL),
    _tool("flake8", GraderKind.LINT, "flake8.Flake8", job="lint", **_IF_USED),
    _tool("pylint", GraderKind.LINT, "pylint.Pylint", job="lint", **_IF_USED),
    _tool("ruff-format", GraderKind.LINT, "formatters.RuffFormat", job="format", **_IF_USED),
    _tool("black", GraderKind.LINT, "formatters.Black", job="format", **_IF_USED),
    _tool("mypy", GraderKind.TYPECHECK, "mypy.Mypy", job="types", **_PYTHON_TOOL),
    _tool("pyright", GraderKind.TYPECHECK, "pyright.Pyright", job="types", **_IF_USED),
    _tool("basedpyright", GraderKind.TYPECHECK, "pyright.Basedpyright", job="types", **_IF_USED),
    _tool("ty", GraderKind.TYPECHECK, "ty.Ty", job="types", **_IF_USED),
    _tool("bandit", GraderKind.SECURITY, "bandit.Bandit", **_PYTHON_TOOL),
    _tool("checkov", GraderKind.IAC, "iac.checkov.Checkov", job="infrastructure", **_IF_USED),
    _tool("trivy", GraderKind.IAC, "iac.trivy.Trivy", job="infrastructure", **_IF_USED),
    _prepares(
        INTEGRITY,
        GraderKind.INTEGRITY,
        "integrity.prepare",
        table=Table({"changes_need_waiver": FLAG}),
        loosening=looser_settings.integrity,
        compares=True,
        reruns_tests=True,
    ),
    _prepares(
        MUTATION,
        GraderKind.MUTATION,
        "mutation.prepare",
        stages=[Stage.PRE_MERGE],
        table=Table({"cap": NUMBER, "budget": SECONDS, "jobs": NUMBER, "exclude": PATTERNS}),
        loosening=looser_settings.mutation,
        flag="verel_mutate",
        **_MUTATING,
    ),
    _prepares(MUTMUT, GraderKind.MUTATION, "mutmut", stages=(), replaces=MUTATION, **_MUTATING),
    _prepares(
        SPEC,
        GraderKind.CONTRACT,
        "claims.grader",
        table=Table({"checks": FEW, "parallel": NUMBER}),
        flag="verel_spec",
        **_CLAIMS,
    ),
    _prepares(
        INVARIANTS,
        GraderKind.CONTRACT,
        "claims.grader",
        table=Table({"checks": FEW, "examples": NUMBER, "parallel": NUMBER}),
        **_CLAIMS,
    ),
    _prepares(
        CONTRACTS,
        GraderKind.CONTRACT,
        "contracts.grader",
        table=Table({"seconds": SECONDS}),
        compares=True,
        **_OPTIONAL,
    ),
    _prepares(
        REVIEW,
        GraderKind.LLM_JUDGE,
        "review.grader",
        table=Table(
            {"model": TEXT, "reviews": FEW, "agreement": FEW}, conflict=_too_much_agreement
        ),
        compares=True,
        only_advises=True,
        **_OPTIONAL,
    ),
    _prepares(
        optional_graders.NODE_TEST,
        GraderKind.TEST,
        "suites.grader",
        table=Table({"files": PATTERNS, **_ARGUMENTS}),
        **_SUITE,
    ),
    _prepares(optional_graders.GO_TEST, GraderKind.TEST, "suites.grader", table=_FOLDERS, **_SUITE),
    _scans(
        optional_graders.SMELL,
        GraderKind.LINT,
        "smell",
        stages=[Stage.PRE_MERGE],
        table=Table({"budget": NUMBER}),
        loosening=looser_settings.smell,
        compares=True,
    ),
    _prepares(
        "migrations",
        GraderKind.LINT,
        "migrations.grader",
        debt=True,
        reruns_tests=True,  # it may need their server
        **_APPLICATION,
    ),
    _scans("lock-files", GraderKind.LINT, "lock_files", debt=True, **_APPLICATION),
    _prepares("secrets", GraderKind.SECURITY, "secrets.grader", **_APPLICATION),
    _scans("pip-audit", GraderKind.SECURITY, "pip_audit", table=Table(_ARGUMENTS), **_CONFIGURED),
    _tool("eslint", GraderKind.LINT, "toolchains.eslint.ESLint", **_TOOLCHAIN),
    _tool("tsc", GraderKind.TYPECHECK, "toolchains.tsc.Tsc", **_TOOLCHAIN),
    _tool("npm-audit", GraderKind.SECURITY, "toolchains.npm_audit.NpmAudit", **_TOOLCHAIN),
    _tool("go-vet", GraderKind.LINT, "toolchains.go_vet.GoVet", **_TOOLCHAIN),
    _scans(
        optional_graders.IAC,
        GraderKind.IAC,
        "iac.grader",
        table=Table({"plans": PATHS, "manifests": PATHS}),
        debt=True,
        **_CONFIGURED,
    ),
    _prepares(
        optional_graders.SIGHT,
        GraderKind.DOM,
        "sight.grader",
        table=Table(
            {
                "pages": list_of("pages", _is_page),
                "viewports": _VIEWPORTS,
                "browser": TEXT,
                "model": TEXT,
            }
        ),
        flag="verel_sight",
        debt=True,
        **_CONFIGURED,
    ),
    _scans(
        optional_graders.PERF,
        GraderKind.PERF,
        "perf.grader",
        table=Table({"run": COMMAND, "repeats": FEW, "budgets": _BUDGETS}),
        alone=True,
        **_CONFIGURED,
    ),
]
BUILT_IN = {grader.name: grader for grader in _GRADERS}
#: Their adapters are imported only for a project that mentions them.
SCANNERS = [grader.name for grader in _GRADERS if grader.job == "infrastructure"]


def python_tools() -> "dict[str, ToolGrader]":
    """Import and return the adapters of the tools that check Python, by name."""
    tools = (each for each in _GRADERS if each.cacheable and each.name not in SCANNERS)
    return {each.name: each.tool() for each in tools if each.tool}


def project_tools() -> "dict[str, ProjectTool]":
    """Return those of them that run as the project runs them."""
    names = (each.name for each in _GRADERS if each.job and each.name not in SCANNERS)
    return {name: project_tool(name) for name in names}


def scanners() -> "dict[str, ProjectTool]":
    return {name: project_tool(name) for name in SCANNERS}


def project_tool(name: str) -> "ProjectTool":
    return cast("Callable[[], ProjectTool]", BUILT_IN[name].tool)()


def toolchains() -> "dict[str, ToolGrader]":
    """Import and return the adapters of the other languages' tools, by name."""
    return {each.name: each.tool() for each in _GRADERS if each.tool and not each.cacheable}


def for_command(name: str, table: Mapping[str, Any]) -> GraderSpec:
    """Describe the grader of a `[tool.verel.commands.NAME]`."""
    check_name(name)
    kinds = {"sarif": GraderKind.LINT, "exit": GraderKind.OTHER}
    return GraderSpec(
        name,
        kinds.get(table["format"], GraderKind.TEST),
        partial(_call, "command", "scan", table),
        stages=[*map(parse_stage, table.get("stages", BEFORE_MERGE))],
        debt=table.get("debt", table["format"] == "sarif"),
    )
