"""Edits that plainly change nothing, or nothing that a useful test would notice."""

import ast
import re
from collections.abc import Sequence

from pytest_verel.graders.mutation.exemptions import dotted

_TOLERANT_CALLS = re.compile(
    r"\.(most_common|r?find|[lr]just)$|^getattr$|(^|\.)(token_(urlsafe|hex|bytes)|urandom)$"
)
_CLOCK = re.compile(r"(^|[._])((utc)?now(_?utc)?|monotonic|perf_counter)$|^(time\.)?time$")


def is_neutral(op: ast.operator, left: ast.expr, right: ast.expr) -> bool:
    """`x + 0` is `x - 0`, `x * 1` is `x / 1`, and `2 ** 2` is `2 * 2`."""
    match op, right:
        case ast.Add() | ast.Sub() | ast.LShift() | ast.RShift(), ast.Constant(value=0):
            return True
        case ast.Mult() | ast.Div() | ast.FloorDiv() | ast.Pow(), _:
            return _text(right) in ("1", "1.0", "-1") or (
                isinstance(op, ast.Pow) and _text(left) == _text(right) == "2"
            )
    return False


def is_clamp(test: ast.Compare, parent: ast.AST, following: ast.stmt | None) -> bool:
    """Whether both branches do the same when the two sides are equal, as in `max` or `abs`."""
    if len(test.ops) > 1 or test is not getattr(parent, "test", None):
        return False
    sides = {_text(test.left), _text(test.comparators[0])}
    if "0" in sides:
        sides |= {f"-{side}" for side in sides}
    match parent, following:
        case ast.IfExp(body=one, orelse=other), _:
            return {_text(one), _text(other)} <= sides
        case (ast.If(body=[ast.Return(value=one)], orelse=[ast.Return(value=other)]), _) | (
            ast.If(body=[ast.Return(value=one)], orelse=[]),
            ast.Return(value=other),
        ):
            return {_text(one), _text(other)} <= sides
        case ast.If(body=[ast.Return(value=one)], orelse=[]), ast.If(
            test=ast.Compare(left=same, comparators=[limit]), body=[ast.Return(value=bound)]
        ):  # the first of two bounds
            return {_text(one), _text(same)} == sides and _text(bound) == _text(limit)
        case ast.If(body=[ast.Assign(targets=[target], value=value)], orelse=orelse), _:
            is_chain = all(isinstance(other, ast.If) for other in orelse)
            return is_chain and {_text(target), _text(value)} <= sides
    return False


def reads_clock(test: ast.Compare) -> bool:
    """Whether a side is the present moment, which the other never equals."""
    calls = (node for node in ast.walk(test) if isinstance(node, ast.Call))
    return any(_CLOCK.search(dotted(call)) for call in calls)


def has_slack(number: ast.Constant, ancestors: Sequence[ast.AST]) -> bool:
    """Whether one more seldom matters, as in `text.split(",", 1)[0]` or `max(x, default=0)`."""
    match ancestors:
        case [*_, ast.Subscript(slice=index), ast.Call(args=[_, limit]) as call] if (
            limit is number and dotted(call).endswith("split")
        ):
            return (dotted(call).endswith("rsplit"), _text(index)) in ((False, "0"), (True, "-1"))
        case [*_, ast.Call(ast.Attribute(attr="replace"), [_, _, count])] if count is number:
            return number.value == 1
        case [ast.Assign(targets=[ast.Name(id=name)]), ast.UnaryOp(op=ast.USub())]:
            return number.value == 1 and name.islower()  # a variable's "none yet"
        case [*_, ast.Call() as call, ast.UnaryOp(op=ast.USub())]:
            return dotted(call).endswith((".read", ".readline", ".reshape", "split"))
        case [*_, ast.Call(func=ast.Name(id="max" | "min")), ast.keyword(arg="default")]:
            return True
        case [*_, ast.Call() as call]:
            return bool(_TOLERANT_CALLS.search(dotted(call)))
    return False


def is_never_equal(test: ast.AST, previous: ast.stmt | None) -> bool:
    """After `if a == b: return`, there is no difference between `a > b` and `a >= b`."""
    match test, previous:
        case ast.Compare(left=a, comparators=[b]), ast.If(
            test=ast.Compare(left=left, ops=[ast.Eq()], comparators=[right]),
            body=[*_, ast.Return() | ast.Raise() | ast.Continue() | ast.Break()],
        ):
            return {_text(a), _text(b)} == {_text(left), _text(right)}
    return False


def is_index_guard(node: ast.BoolOp) -> bool:
    """In `stack and stack[-1] == x`, the first half is rarely false. Negation covers the line."""
    guard, rest = _text(node.values[0]), ast.walk(node.values[1])
    indexed = (_text(part.value) for part in rest if isinstance(part, ast.Subscript))
    return isinstance(node.op, ast.And) and guard in indexed


def is_carry(node: ast.stmt, parent: ast.stmt | None) -> bool:
    """`if minutes >= 60: minutes -= 60`, where the bound's own mutant asks the same question."""
    if not (isinstance(node, ast.AugAssign) and isinstance(parent, ast.If | ast.While)):
        return False
    bound = f"{_text(node.target)} >= {_text(node.value)}"
    return any(_text(part) == bound for part in ast.walk(parent.test))


def is_idle_call(call: ast.expr, owner: ast.ClassDef | None) -> bool:
    """`super().__init__()` in a class that inherits nothing to set up."""
    if _text(call) != "super().__init__()" or owner is None:
        return False
    bases = (base.value if isinstance(base, ast.Subscript) else base for base in owner.bases)
    return all(dotted(base).endswith(("object", "ABC", "Generic", "Protocol")) for base in bases)


def _text(node: ast.AST | None) -> str:
    return ast.unparse(node) if node else ""
