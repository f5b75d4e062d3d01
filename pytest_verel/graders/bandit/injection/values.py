"""What reading the code shows of a value: its literal text, and where the rest is from."""

import ast
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

#: In a value's text: what comes from outside, the end of a list's item, and the end of one choice.
HOLE, NEXT, OR = "\0", "\1", "\2"
_LONGEST = 4000


class Trace(NamedTuple):
    """One value from outside, and one expression that it went through."""

    source: str
    #: The lines that first made it part of a text, and those or some later ones.
    first: range = range(0)
    lines: range = range(0)
    is_shell_quoted: bool = False


@dataclass(frozen=True)
class Value:
    text: str = ""
    traces: frozenset[Trace] = frozenset()
    #: Whether some of it is probably harmless, but not certainly.
    is_doubtful: bool = False
    #: The members of a tuple.
    parts: tuple["Value", ...] = ()
    #: What a loop over a collection gives, which for a dict is its keys.
    element: "Value | None" = None
    #: Of a dict as it is written, by the text of each key.
    entries: tuple[tuple[str, "Value"], ...] = ()
    #: What a collection was assigned from. A test of it for emptiness is a test of that.
    origin: ast.expr | None = None

    @property
    def flat(self) -> "Value":
        return Value(self.text, self.traces, self.is_doubtful)

    @property
    def each(self) -> "Value":
        return self.element or self.flat

    @property
    def is_constant(self) -> bool:
        return not (self.traces or self.is_doubtful)

    def accessed(self, suffix: str) -> "Value":
        """Return an attribute or an entry of it."""
        match [*self.traces]:
            case [trace] if not trace.first:
                named = trace._replace(source=trace.source + suffix)
                return Value(self.text, frozenset([named]), self.is_doubtful)
        return self.flat


NOTHING, HARMLESS = Value(), Value("0")
#: A constant that is defined elsewhere, and a value that is probably as harmless.
CONSTANT, DOUBTFUL = Value("~"), Value("~", is_doubtful=True)
#: By name, or by a path such as `self.table`.
Variables = dict[str, Value]


def outside(source: str) -> Value:
    return Value(HOLE, frozenset([Trace(source)]))


def doubted(value: Value) -> Value:
    element = value.element and doubted(value.element)
    return replace(value, is_doubtful=True, parts=(), element=element, entries=())


def either(values: Iterable[Value]) -> Value:
    choices = [value for value in dict.fromkeys(values) if value != NOTHING]
    if len(choices) < 2:
        return choices[0] if choices else NOTHING
    texts = dict.fromkeys(text for value in choices for text in value.text.split(OR))
    is_collection = any(value.element for value in choices)
    return replace(
        _combined(choices, OR.join(texts)),
        parts=_either_part(choices),
        element=either(value.each for value in choices) if is_collection else None,
    )


def collection(members: Sequence[Value], *, is_tuple: bool = False) -> Value:
    whole = _combined(members, NEXT.join(member.text for member in members))
    return replace(whole, parts=(*members,) if is_tuple else (), element=either(members))


def extended(first: Value, more: Value) -> Value:
    whole = _combined([first, more], NEXT.join(filter(None, [first.text, more.text])))
    return replace(whole, element=either([first.each, more.each]))


def mapping(keys: Iterable[Value], entries: Iterable[Value]) -> Value:
    key = either(keys)
    return replace(either([key.flat, *(entry.flat for entry in entries)]), element=key)


def built(node: ast.expr | ast.stmt, pieces: Sequence[Value], text: str | None = None) -> Value:
    """Return the text that this node puts together."""
    whole = _combined(pieces, "".join(p.text for p in pieces) if text is None else text)
    here = lines_of(node)
    traces = {trace._replace(first=trace.first or here, lines=here) for trace in whole.traces}
    return replace(whole, traces=frozenset(traces.union(t for t in whole.traces if t.first)))


def merged(branches: Iterable[Variables | None]) -> Variables | None:
    """Join the ways that lead to one place. None is a way that never gets there."""
    if not (ways := [way for way in branches if way is not None]):
        return None
    names = set[str]().union(*ways)
    kept = (name for name in names if name.isidentifier() or all(name in way for way in ways))
    return {name: either(way[name] for way in ways if name in way) for name in kept}


def lines_of(node: ast.expr | ast.stmt) -> range:
    return range(node.lineno, (node.end_lineno or node.lineno) + 1)


def _either_part(choices: Sequence[Value]) -> tuple[Value, ...]:
    tuples = [value.parts for value in choices]
    return tuple(map(either, zip(*tuples, strict=True))) if len({*map(len, tuples)}) == 1 else ()


def _combined(values: Sequence[Value], text: str) -> Value:
    traces = frozenset(trace for value in values for trace in value.traces)
    return Value(text[:_LONGEST], traces, any(value.is_doubtful for value in values))
