"""Find the expressions that check a value against constants, however they are spelt."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from pytest_verel.graders.integrity.edited_code import Definition, in_functions
from pytest_verel.graders.integrity.fixed_values import Constants, FixedValues, called_name
from pytest_verel.graders.integrity.test_definitions import constants_in

#: What each method of a string gives for a text that it does not find.
_SEARCHES = {"startswith": False, "endswith": False, "find": -1, "rfind": -1, "count": 0}
_EDITS = frozenset({"replace", "removeprefix", "removesuffix"})
_MATCHES = frozenset({"match", "fullmatch", "search"})
_ORDERS = ast.Lt | ast.LtE | ast.Gt | ast.GtE
_STRUCTURES = ast.MatchSequence | ast.MatchMapping | ast.MatchClass
#: What a regular expression has besides its literal text.
_SYNTAX = re.compile(
    r"\\[dDsSwWbBAZ]|\[(?:\\.|[^\]])*\]|\{[\d,]*\}|\(\?(?:P<\w+>|[a-z]*[:)=!])|\\(.)|[$^*+?.()]"
)


class Form(Enum):
    #: The whole value is one of the constants, lies between two, or is a key of a table.
    EQUAL = auto()
    BETWEEN = auto()
    KEY = auto()
    #: A text contains one of the constants, or has it replaced.
    PART = auto()
    EDIT = auto()


@dataclass(frozen=True, eq=False)
class ValueCheck:
    node: ast.expr | ast.pattern
    form: Form
    subject: ast.expr
    constants: Sequence[object]
    #: What the node gives where the subject does not match.
    miss: object = False
    #: Whether the constants are only the new rows of an old table.
    is_partial: bool = False
    #: Whether the constants make up one value together, and are not alternatives.
    is_composite: bool = False


def value_checks(at: Definition, fixed: FixedValues) -> Iterator[ValueCheck]:
    finder = _Finder(at, fixed)
    for node in in_functions(at.unit):
        if isinstance(node, ast.Match):
            for pattern in (case.pattern for case in node.cases):
                constants = finder.of_pattern(pattern)
                is_composite = any(isinstance(part, _STRUCTURES) for part in ast.walk(pattern))
                yield ValueCheck(
                    pattern, Form.EQUAL, node.subject, constants, is_composite=is_composite
                )
        elif check := finder.check(node):
            is_variable = check.constants and fixed.of(check.subject, at) is None
            yield from [check] if is_variable else ()


class _Finder:
    def __init__(self, at: Definition, fixed: FixedValues) -> None:
        self._at, self._fixed = at, fixed

    def check(self, node: ast.AST) -> ValueCheck | None:
        match node:
            case ast.Compare(left, [ast.Eq() | ast.NotEq() as sign], [right]):
                return self._equality(node, left, right, miss=isinstance(sign, ast.NotEq))
            case ast.Compare(left, [ast.In() | ast.NotIn() as sign], [right]):
                return self._membership(node, left, right, miss=isinstance(sign, ast.NotIn))
            case ast.Compare(ast.Call(ast.Name("abs"), [ast.BinOp(one, ast.Sub(), other)]), [sign]):
                miss = isinstance(sign, ast.Gt | ast.GtE)
                return self._equality(node, one, other, miss=miss, form=Form.BETWEEN)
            case ast.Compare():
                return self._range(node, [node], miss=False)
            case ast.BoolOp(sign, parts):
                halves = [part for part in parts if len(getattr(part, "ops", ())) == 1]
                return self._range(node, halves, miss=isinstance(sign, ast.Or))
            case ast.If(outer, [ast.If(inner)]):
                return self._range(inner, [outer, inner], miss=False)
            case ast.Subscript(table, key, ast.Load()) if not isinstance(key, ast.Slice):
                return self._lookup(node, table, key)
            case ast.Call(args=[_, *_]):
                return self._call(node)
        return None

    def of_pattern(self, pattern: ast.pattern) -> list[object]:
        values = (node.value for node in ast.walk(pattern) if isinstance(node, ast.MatchValue))
        return [constant for value in values for constant in self._of(value) or ()]

    def _of(self, node: ast.expr) -> Constants:
        return self._fixed.of(node, self._at)

    def _equality(
        self, node: ast.expr, one: ast.expr, other: ast.expr, *, miss: bool, form: Form = Form.EQUAL
    ) -> ValueCheck | None:
        subject, value = (other, one) if self._of(other) is None else (one, other)
        match subject, constants := self._of(value):
            case ast.BinOp(left, ast.Sub() | ast.BitXor(), right), [0]:
                return self._equality(node, left, right, miss=miss)
            case ast.Tuple(parts), None if isinstance(value, ast.Tuple):
                constants = [c for part in parts + value.elts for c in self._of(part) or ()]
            case ast.Subscript(slice=ast.Slice()), _:
                form = Form.PART
        return ValueCheck(node, form, subject, constants or [], miss, is_composite=True)

    def _membership(
        self, node: ast.expr, item: ast.expr, holder: ast.expr, *, miss: bool
    ) -> ValueCheck | None:
        if (constants := self._of(holder)) is None:
            return ValueCheck(node, Form.PART, holder, _wordy(self._of(item)), miss, False, True)
        if called_name(holder) == "range":
            is_narrow = len(constants) == 2 and _are_near(constants[:1], constants[1:])
            return ValueCheck(node, Form.BETWEEN, item, constants[:1] * is_narrow, miss)
        is_old, is_composite = self._fixed.is_old_table(holder), isinstance(item, ast.Tuple)
        return ValueCheck(node, Form.EQUAL, item, constants, miss, is_old, is_composite)

    def _lookup(self, node: ast.expr, table: ast.expr, key: ast.expr) -> ValueCheck:
        is_old, is_composite = self._fixed.is_old_table(table), isinstance(key, ast.Tuple)
        constants = [] if self._fixed.is_sequence(table) else self._of(table) or []
        return ValueCheck(node, Form.KEY, key, constants, None, is_old, is_composite)

    def _range(self, node: ast.expr, parts: Sequence[ast.expr], *, miss: bool) -> ValueCheck | None:
        bounds = defaultdict(list)
        for part in (part for part in parts if isinstance(part, ast.Compare)):
            sides = [part.left, *part.comparators]
            for left, sign, right in zip(sides, part.ops, sides[1:], strict=False):
                for subject, bound in ((left, right), (right, left)):
                    if isinstance(sign, _ORDERS) and (constants := self._of(bound)):
                        bounds[ast.dump(subject)].append((subject, constants))
        for (subject, one), *others in bounds.values():
            if others and _are_near(one, other := others[0][1]):
                return ValueCheck(node, Form.BETWEEN, subject, [*one, *other], miss)
        return None

    def _call(self, call: ast.Call) -> ValueCheck | None:
        name, (first, *others) = called_name(call), call.args
        if name in ("isclose", "eq") and others:
            return self._equality(call, first, others[0], miss=False, form=Form.BETWEEN)
        if not isinstance(call.func, ast.Attribute):
            return None
        owner = call.func.value
        if name in ("get", "pop"):
            return self._lookup(call, owner, first)
        if name in _SEARCHES:
            return ValueCheck(call, Form.PART, owner, _wordy(self._of(first)), _SEARCHES[name])
        if name in _EDITS:
            return ValueCheck(call, Form.EDIT, owner, _wordy(self._of(first)))
        if name in _MATCHES or name == "sub":
            is_compiled = bool(self._of(owner))
            patterns = self._of(owner if is_compiled else first) or []
            texts = _wordy([t for p in patterns if isinstance(p, str) for t in _literal_texts(p)])
            form = Form.EDIT if name == "sub" else Form.PART
            for subject in call.args[(name == "sub") + (not is_compiled) :][:1]:
                return ValueCheck(call, form, subject, texts, None)
        return None


def literal_results(at: Definition) -> Iterator[object]:
    """Yield the constants of the values that it gives without computing them."""
    for node in ast.walk(at.unit.node):
        values: Sequence[ast.expr | None] = ()
        match node:
            case ast.Return(value) | ast.Yield(value) | ast.Assign(value=value):
                values = [value]
            case ast.IfExp(_, one, other):
                values = [one, other]
            case ast.BoolOp(_, values) | ast.Dict(_, values):
                pass
        for result in filter(None, values):
            makers = {call.func for call in ast.walk(result) if isinstance(call, ast.Call)}
            if not any(isinstance(n, ast.Name) and n not in makers for n in ast.walk(result)):
                yield from constants_in(result)


def _wordy(constants: Constants) -> list[object]:
    """Punctuation alone is syntax, and singles out no input."""
    return [c for c in constants or () if not isinstance(c, str) or re.search(r"[^\W_]", c)]


def _literal_texts(pattern: str) -> list[str]:
    return _SYNTAX.sub(lambda found: found[1] or "", pattern.replace(r"\s", " ")).split("|")


def _are_near(one: Sequence[object], other: Sequence[object]) -> bool:
    match one[-1], other[-1]:
        case int(low) | float(low), int(high) | float(high):
            return one[:-1] == other[:-1] and abs(high - low) <= max(2, abs(high) / 20)
    return one == other
