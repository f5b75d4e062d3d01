"""What the functions and methods of Python and of common libraries do with their arguments."""

import ast
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from pytest_verel.graders.bandit.injection import values
from pytest_verel.graders.bandit.injection.values import (
    DOUBTFUL,
    HARMLESS,
    HOLE,
    NEXT,
    OR,
    Value,
    built,
    collection,
    either,
)

_HARMLESS = re.compile(
    r"int|float|bool|len|round|abs|ord|hex|range|divmod|(math|time|uuid|secrets|hashlib)\..*"
    r"|decimal\.Decimal|(datetime|ipaddress|tempfile)\..*|os\.(getpid|cpu_count)"
    r"|.*\.(isoformat|hexdigest|toordinal|timestamp|total_seconds)"
    r"|psycopg.*\.(Identifier|Literal|Placeholder)|.*\b(quote_name|quote_ident|mogrify)"
)
_SHELL_QUOTING = {"shlex.quote", "shlex.join", "pipes.quote"}
_MAY_QUOTE = re.compile(r"(?i)(?<!un)(quot|escap|saniti[sz])[^.]*$|\.strftime$")
_PASSES_ON = re.compile(
    r"str|repr|bytes|format|min|max|sum|next|(typing\.)?cast|io\.StringIO|.*\bTemplate"
    r"|(textwrap|os\.path|pathlib|copy)\.\w+|inspect\.cleandoc|os\.fspath|shutil\.which"
    r"|sqlalchemy\..*\b(text|DDL)|sqlalchemy\.text|psycopg.*\.(SQL|Composed)"
)
_COLLECTS = re.compile(
    r"list|tuple|(frozen)?set|sorted|reversed|iter|dict|(collections|itertools)\.\w+"
    r"|types\.MappingProxyType"
)
FILLS_IN = {"format", "format_map", "replace", "substitute", "safe_substitute", "render"}
_KEEPS = {*dir(str), *dir(set), "decode", "getvalue", "bindparams", "columns", "as_string"}
_KEEPS |= {"execution_options", "resolve", "absolute", "as_posix"}
_CONVERSION = re.compile(r"%(?:\([^)]*\))?[-#0 +\d.]*([a-zA-Z%])")


@dataclass(frozen=True)
class Call:
    node: ast.Call
    #: As it was imported, such as `os.system`.
    name: str
    #: The object whose method it is.
    receiver: Value | None
    arguments: Sequence[Value]
    keywords: Mapping[str, Value]

    @property
    def last_name(self) -> str:
        return self.name.rpartition(".")[2]

    @property
    def given(self) -> list[Value]:
        return [*self.arguments, *self.keywords.values()]


def result(call: Call) -> Value | None:
    """Return None if nothing is known of the function."""
    if _HARMLESS.fullmatch(call.name):
        return HARMLESS
    if call.name in _SHELL_QUOTING:
        traces = (trace._replace(is_shell_quoted=True) for trace in either(call.given).traces)
        return replace(HARMLESS, traces=frozenset(traces))
    if _MAY_QUOTE.search(call.name) or _removes_quotes(call):
        return DOUBTFUL
    if _PASSES_ON.fullmatch(call.name):
        return either(call.arguments[-1:] if call.last_name == "cast" else call.given).flat
    return _of_collection(call) or (call.receiver and _of_method(call, call.receiver))


def after_adding(call: Call, receiver: Value) -> Value:
    """Return the object whose `append`, `update` or the like is called."""
    if call.last_name == "update":
        return either([receiver, *call.arguments, values.mapping([], call.keywords.values())])
    if call.last_name == "setdefault":
        return either([receiver, values.mapping(call.arguments[:1], call.given)])
    more = either(call.arguments) if call.last_name == "extend" else collection(call.given[-1:])
    return values.extended(receiver, more)


def operation(node: ast.BinOp, left: Value, right: Value) -> Value:
    sides = (left, right)
    match node.op:
        case ast.Add():
            return _added(node, left, right)
        case ast.Mod():
            return _formatted(node, left, right)
        case ast.Mult():
            return _multiplied(sides)
        case ast.BitAnd():
            return min(sides, key=lambda side: len(side.traces))
        case ast.Div() | ast.BitOr():
            return either(sides)
    return left if left.element else HARMLESS


def ends_the_program(node: ast.stmt) -> bool:
    call = node.value if isinstance(node, ast.Expr) else None
    name = ast.unparse(call.func) if isinstance(call, ast.Call) else ""
    return name in ("sys.exit", "exit", "abort", "flask.abort", "parser.error")


def _added(node: ast.BinOp, left: Value, right: Value) -> Value:
    if left.element or right.element:
        return values.extended(left, right)
    is_sum = any(
        type(getattr(each, "value", "")) in (int, float) for each in (node.left, node.right)
    )
    return HARMLESS if is_sum else built(node, [left, right])


def _multiplied(sides: Sequence[Value]) -> Value:
    """If one side is a text or a list, the other is a number."""
    if repeated := [side for side in sides if side.element or side.text.strip(f"0~{HOLE}{OR}")]:
        return replace(repeated[0], parts=())
    return HARMLESS if all(side.is_constant for side in sides) else DOUBTFUL


def _formatted(node: ast.expr, template: Value, given: Value) -> Value:
    """Return `template % given`. A conversion such as `%d` lets no text through."""
    kinds = [kind for kind in _CONVERSION.findall(template.text) if kind != "%"]
    if not (kinds or re.search("[^0]", template.text)):  # the rest of a division
        return HARMLESS
    filled = given.parts if len(given.parts) == len(kinds) > 0 else [given] * len(kinds)
    pieces = [value for kind, value in zip(kinds, filled, strict=True) if kind in "sra"]
    return _filled_in(node, template, pieces if kinds else [given])


def _filled_in(node: ast.expr, template: Value, pieces: Sequence[Value]) -> Value:
    texts = [template.text, *(piece.text.replace(NEXT, " ") for piece in pieces)]
    return built(node, [template, *pieces], " ".join(texts))


def _removes_quotes(call: Call) -> bool:
    first = call.arguments[0].text if call.arguments else ""
    if call.last_name == "replace":
        return first in ("'", '"', "`") and call.receiver is not None and call.receiver.text == HOLE
    return call.name == "re.sub" and first.startswith(("[^", r"\W", r"\D"))


def _of_collection(call: Call) -> Value | None:
    members = [argument.each for argument in call.arguments]
    if call.name in ("enumerate", "zip"):
        row = [HARMLESS, *members[:1]] if call.name == "enumerate" else members
        return collection([collection(row, is_tuple=True)])
    if call.name == "filter":
        return collection(members[1:])
    if call.name == "dict" and call.keywords:
        return values.mapping([*members, *map(Value, call.keywords)], call.given)
    if _COLLECTS.fullmatch(call.name):
        whole = either(call.arguments)
        return replace(whole.flat, element=whole.each)
    return None


def _of_method(call: Call, receiver: Value) -> Value | None:
    name, first = call.last_name, either(call.arguments[:1])
    if name == "join":
        rows = first.each.text if first.element and NEXT not in first.text else first.text
        return built(call.node, [receiver, first.each], rows.replace(NEXT, receiver.text))
    if name in FILLS_IN:
        return _filled_in(call.node, receiver, call.given[name == "replace" :])
    if name in ("get", "pop", "setdefault", "getlist"):  # the key only chooses
        entry = receiver.accessed(f"[{first.text!r}]" if first.is_constant else "")
        return either([entry, *call.given[1:]])
    if name == "items":
        return collection([collection([receiver.each, receiver.flat], is_tuple=True)])
    if name in ("keys", "values"):
        return collection([receiver.each if name == "keys" else receiver.flat])
    if name in ("union", "joinpath", "with_name", "with_suffix"):
        return either([receiver, *call.given])
    return receiver if name in _KEEPS else None
