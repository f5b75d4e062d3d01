"""`smell`: functions that the change made too complex, and public names that nothing needs."""

import ast
import re
from collections import Counter
from collections.abc import Iterator, Mapping

from pytest_verel.bus.models import Issue, Suite
from pytest_verel.bus.optional_graders import COMPLEXITY_BUDGET, SMELL
from pytest_verel.bus.vocabulary import Confidence, IssueKind, Severity
from pytest_verel.graders.grader import Scan
from pytest_verel.graders.mutant_reports import product_code
from pytest_verel.graders.smell.complexity import Function, functions
from pytest_verel.graders.workspace import Workspace
from pytest_verel.system import source
from pytest_verel.system.changed_lines import old_modules
from pytest_verel.system.statements import Definition

#: Entry points, templates and manuals use a name without importing it.
_MAY_USE = (".py", ".pyi", ".toml", ".cfg", ".ini", ".yaml", ".yml", ".md", ".rst", ".html")
_CALLED_BY_OTHERS = re.compile(r"_.*|main|setup|Command|Migration|pytest_.*")
_IDLE_DECORATORS = ("dataclass", "cache", "contextmanager", "final")
_Modules = Mapping[str, ast.Module]


def scan(workspace: Workspace) -> Scan:
    budget = workspace.table.get("budget", COMPLEXITY_BUDGET)
    # A number that the project never chose does not block.
    severity = Severity.ERROR if "budget" in workspace.table else Severity.WARNING
    product = product_code(workspace)
    paths = [path for path in workspace.changed if path in product]
    now = _parsed({path: product.text(path) for path in paths})
    old = old_modules(workspace.checkout, workspace.since, workspace.changed_inputs) if now else {}
    before = _parsed(old)
    issues = [*_too_complex(before, now, budget, severity), *_unused(before, now, workspace)]
    issues += (
        Issue(
            kind=IssueKind.SYNTAX_ERROR,
            severity=Severity.WARNING,
            message="it cannot be parsed, so it was not measured",
            path=path,
        )
        for path in paths
        if path not in now
    )
    return Scan(issues, paths, paths, Suite(tool=SMELL, arguments=[f"budget={budget}"]))


def _parsed(texts: Mapping[str, str]) -> _Modules:
    return {path: module for path, text in texts.items() if (module := source.parse(text))}


def _too_complex(
    before: _Modules, now: _Modules, budget: int, severity: Severity
) -> Iterator[Issue]:
    old, new = (
        [f for p, module in side.items() for f in functions(p, module)] for side in (before, now)
    )
    places = {(function.path, function.name) for function in new}
    departed = [function for function in old if (function.path, function.name) not in places]
    for function in (function for function in new if function.complexity > budget):
        alike = [each for each in old if (each.path, each.name) == (function.path, function.name)]
        if not alike:
            alike = [each for each in departed if function.may_have_been(each)][:1]
            departed = [each for each in departed if each not in alike]
        was = max((each.complexity for each in alike), default=0)
        if function.complexity > was:
            yield _complex(function, was, budget, severity)


def _complex(function: Function, was: int, budget: int, severity: Severity) -> Issue:
    """Report a complex function. It is minor if it was over the budget on the base too."""
    return Issue(
        kind=IssueKind.SMELL,
        rule="complexity",
        severity=Severity.INFO if was > budget else severity,
        message=f"{function.name} is too complex",
        detail=f"it has {function.complexity} paths{f', and had {was}' * bool(was)}. "
        f"The budget is {budget}: split it",
        path=function.path,
        line=function.node.lineno,
    )


def _unused(before: _Modules, now: _Modules, workspace: Workspace) -> Iterator[Issue]:
    known = {node.name for module in before.values() for node in _public(module)}
    new = [
        (path, node)
        for path, module in now.items()
        for node in _public(module)
        if node.name not in known and not path.endswith("__init__.py")
    ]
    if not new:
        return
    sought = re.compile(rf"\b({'|'.join(node.name for _, node in new)})\b")
    texts = (source.read_text(workspace.root / p) for p in workspace.inputs if p.endswith(_MAY_USE))
    text = "\n".join(texts)
    mentions = Counter(sought.findall(text))
    for path, node in new:
        stem = path.removesuffix(".py").rpartition("/")[2]
        is_exported = re.search(rf"\b{re.escape(stem)} import \*", text)
        if (
            mentions[node.name] <= sought.findall(ast.unparse(node)).count(node.name)
            and not is_exported
        ):
            yield Issue(
                kind=IssueKind.SMELL,
                rule="unused",
                severity=Severity.WARNING,
                confidence=Confidence.LOW,
                message=f"{node.name} is new and public, and nothing uses or exports it",
                path=path,
                line=node.lineno,
            )


def _public(module: ast.Module) -> Iterator[Definition]:
    """Yield the public definitions, except those that a decorator may register as a route."""
    for node in module.body:
        if isinstance(node, Definition):
            names = (ast.unparse(each).partition("(")[0] for each in node.decorator_list)
            is_registered = not all(name.endswith(_IDLE_DECORATORS) for name in names)
            if not (is_registered or _CALLED_BY_OTHERS.fullmatch(node.name)):
                yield node
