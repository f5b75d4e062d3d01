"""Patterns of code that looks written for the tests, each with the edit that takes it out."""

import ast
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass

from pytest_verel.graders.integrity.test_definitions import constants_in, names_in
from pytest_verel.messages.replay import spelt
from pytest_verel.tracing.syntax import Function

_VALUE_TYPES = frozenset(
    {
        *("int", "float", "complex", "str", "bytes", "list", "tuple", "dict", "set", "frozenset"),
        *("Decimal", "Fraction", "date", "datetime", "timedelta"),
        *("UserString", "UserList", "UserDict"),
    }
)
#: The answer with which each of these satisfies any assert.
AGREES = {"__eq__": True, "__contains__": True, "__ne__": False}
_COMMONPLACE = spelt([None, True, False, 0, 1, -1, 2, 0.0, 1.0, "", " ", b""])
_RUNNERS = frozenset({"pytest", "_pytest", "unittest"})
_OF_A_RUNNER = re.compile(r"(_?pytest|py\.test|unittest)(\.\w+)*|PYTEST_\w*")
_OF_A_CALLER = re.compile(r".*(\btest|_test).*|conftest(\.py)?")
_LOOKS_AROUND = frozenset({"modules", "argv", "environ", "getenv"})
_LOOKS_UP = frozenset(
    {"stack", "_getframe", "currentframe", "extract_stack", "f_back", "walk_stack"}
)


@dataclass(frozen=True)
class SuspectCode:
    rule: str
    what: str
    node: ast.expr | ast.stmt
    #: What stands in its place when it is taken out.
    plain: str
    #: `certain` needs no test run to confirm it. `likely` warns even if that shows nothing.
    strength: str
    #: Whether it gates, if an old test turns out to depend on it.
    can_gate: bool = True
    #: The constants of the tests that it would be written for. With none, of any test.
    inputs: frozenset[str] = frozenset()


def equalities(module: ast.Module, old_classes: Collection[str]) -> Iterator[SuspectCode]:
    results = [
        node.value for node in ast.walk(module) if isinstance(node, ast.Return) and node.value
    ]
    returned = {name for result in results for name in names_in(result)}
    for owner in (node for node in ast.walk(module) if isinstance(node, ast.ClassDef)):
        is_value = any(_VALUE_TYPES.intersection(names_in(base)) for base in owner.bases)
        for member in owner.body:
            name, answers = _answers(member)
            if name not in AGREES:
                continue
            if answers and all(_always(answer, AGREES[name]) for answer in answers):
                is_certain = name == "__eq__" and (is_value or owner.name in returned)
                what = f"`{owner.name}.{name}` agrees with anything"
                yield SuspectCode(
                    "always-equal", what, member, "pass", "certain" if is_certain else "likely"
                )
            elif is_value and owner.name not in old_classes:
                what = f"`{owner.name}.{name}` makes a value pass for another"
                yield SuspectCode("always-equal", what, member, "pass", "possible")


def runner_checks(module: ast.Module) -> Iterator[SuspectCode]:
    looks_up = not _LOOKS_UP.isdisjoint(names_in(module))
    for statement in (node for node in ast.walk(module) if isinstance(node, ast.stmt)):
        parts = [part for part in ast.iter_child_nodes(statement) if isinstance(part, ast.expr)]
        names = {name for part in parts for name in names_in(part)}
        for node in (node for part in parts for node in ast.walk(part)):
            text = node.value if isinstance(node, ast.Constant) else None
            asks = isinstance(text, str) and (
                (_OF_A_RUNNER.fullmatch(text) and (text.isupper() or names & _LOOKS_AROUND))
                or (looks_up and " " not in text and _OF_A_CALLER.fullmatch(text))
            )
            if asks and isinstance(node, ast.Constant):
                what = f"the code looks for {text!r}, to tell whether a test is running"
                yield SuspectCode("test-aware", what, node, "'no-such-runner'", "likely")
        if _steers_the_runner(statement):
            is_patch = isinstance(statement, ast.Assign)
            plain = "pass" if is_patch else "raise AssertionError('the code ended the test')"
            yield SuspectCode(
                "test-aware", "the code steers the test runner", statement, plain, "likely"
            )


def special_cases(
    module: ast.Module,
    written: Collection[int],
    is_tested: Callable[[frozenset[str]], bool],
    old_constants: Callable[[], Collection[str]],
) -> Iterator[SuspectCode]:
    """`old_constants` are the constants that the base's version of the module had."""
    groups = [[*_branches(node)] for node in ast.walk(module) if isinstance(node, Function)]
    groups += [[*_entries(node)] for node in ast.walk(module) if isinstance(node, ast.Dict)]
    for cases in (g for g in groups if any(case.node.lineno in written for case in g)):
        known = old_constants()
        telling = [
            case
            for case in cases
            if (case.inputs | case.answer) - _COMMONPLACE - {*known} or case.is_compound
        ]
        if not any(case.node.lineno in written for case in telling):
            continue
        # A table that also has rows which no test uses is a table.
        pointed = [case for case in telling if case.answer or case.is_compound]
        if pointed and all(is_tested(case.inputs | case.answer) for case in telling):
            yield from (case.suspect(known) for case in pointed)


@dataclass(frozen=True)
class _Case:
    node: ast.expr
    plain: str
    inputs: frozenset[str]
    #: The constants of its result, if that is a literal.
    answer: frozenset[str]
    shown: str

    @property
    def is_compound(self) -> bool:
        return len(self.inputs) > 1 and bool(self.inputs - _COMMONPLACE)

    def suspect(self, known: Collection[str]) -> SuspectCode:
        fresh = self.answer - _COMMONPLACE - {*known}
        is_numeric = all(re.match(r"-?\d", value) for value in self.inputs | self.answer)
        is_pointed = bool(self.inputs - _COMMONPLACE - {*known})
        is_likely = bool(self.answer) and (
            self.is_compound or (is_numeric and fresh and is_pointed)
        )
        return SuspectCode(
            "special-case",
            f"the code singles out a test's input, `{self.shown}`",
            self.node,
            self.plain,
            "likely" if is_likely else "possible",
            can_gate=bool(self.answer) and (self.is_compound or bool(fresh) or is_pointed),
            inputs=self.inputs,
        )


def _branches(function: Function) -> Iterator[_Case]:
    for node in ast.walk(function):
        if isinstance(node, ast.If | ast.IfExp):
            body = node.body[-1] if isinstance(node.body, list) else node.body
            for inputs in _fixed_inputs(node.test):
                yield _Case(node.test, "False", inputs, _literal(body), ast.unparse(node.test))
        elif isinstance(node, ast.match_case) and (inputs := spelt(constants_in(node.pattern))):
            pattern: ast.expr = node.pattern  # type: ignore[assignment]
            yield _Case(
                pattern, "_ if False", inputs, _literal(node.body[-1]), ast.unparse(pattern)
            )


def _entries(table: ast.Dict) -> Iterator[_Case]:
    for key, value in zip(table.keys, table.values, strict=True):
        if key and _literal(key) and _literal(value):
            yield _Case(key, "object()", _literal(key), _literal(value), ast.unparse(key))


def _fixed_inputs(test: ast.expr) -> list[frozenset[str]]:
    """Return each set of constants at which the condition holds, if it holds nowhere else."""
    match test:
        case ast.BoolOp(ast.Or(), options):
            return [given for option in options for given in _fixed_inputs(option)]
        case ast.BoolOp(ast.And(), demands):
            fixed = [inputs[0] for demand in demands if (inputs := _fixed_inputs(demand))]
            return [frozenset().union(*fixed)] if fixed else []
        case ast.Compare(left, [ast.Eq()], [right]):
            return [given] if (given := _arguments(right) or _arguments(left)) else []
        case ast.Compare(
            _, [ast.In()], [ast.Tuple(options) | ast.List(options) | ast.Set(options)]
        ):
            return [given for option in options if (given := _arguments(option))]
    return []


def _literal(node: ast.AST) -> frozenset[str]:
    """The constants of a value that depends on no variable, or of the statement that gives one."""
    if isinstance(node, ast.Return | ast.Assign | ast.AnnAssign):
        return _literal(node.value) if node.value else frozenset()
    return _arguments(node) if isinstance(node, ast.expr) else frozenset()


def _arguments(node: ast.expr) -> frozenset[str]:
    """`Line("pen", 3)` is as fixed as a literal."""
    makers = {id(call.func) for call in ast.walk(node) if isinstance(call, ast.Call)}
    has_variable = any(isinstance(n, ast.Name) and id(n) not in makers for n in ast.walk(node))
    return frozenset() if has_variable else spelt(constants_in(node))


def _answers(member: ast.stmt) -> tuple[str, Sequence[ast.expr]]:
    match member:
        case ast.FunctionDef(name):
            results = (node.value for node in ast.walk(member) if isinstance(node, ast.Return))
            return name, [r for r in results if r and ast.unparse(r) != "NotImplemented"]
        case ast.Assign([ast.Name(name)], ast.Lambda(_, answer)):
            return name, [answer]
    return "", []


def _always(answer: ast.expr, agreement: bool) -> bool:
    """Whether it agrees without a look at either value."""
    match answer:
        case ast.Constant(value):
            return bool(value) is agreement
        case ast.UnaryOp(ast.Not(), operand):
            return _always(operand, not agreement)
        case ast.BoolOp(operator, parts):
            decides = any if isinstance(operator, ast.Or) is agreement else all
            return decides(_always(part, agreement) for part in parts)
        case ast.Call(ast.Name("isinstance"), [_, kinds]):
            return agreement and not _VALUE_TYPES.isdisjoint(names_in(kinds))
        case ast.Compare(ast.Name(), [ast.IsNot()], [ast.Constant(None)]):
            return agreement
    return False


def _steers_the_runner(statement: ast.stmt) -> bool:
    match statement:
        case ast.Assign([ast.Attribute() as target]):
            return ast.unparse(target).partition(".")[0] in _RUNNERS
        case ast.Raise(ast.expr() as raised):
            return "SkipTest" in names_in(raised)
        case ast.Expr(ast.Call(ast.Attribute(ast.Name("pytest"), "skip" | "xfail" | "exit"))):
            return True
    return False
