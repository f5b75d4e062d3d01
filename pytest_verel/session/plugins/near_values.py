"""Values that differ a little from a test's own, and a way to compare values across processes."""

import copy
import datetime
import itertools
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from pathlib import PurePath
from types import FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

#: The indexes, keys and attribute names that lead to a part of a value.
Route = tuple[Any, ...]

_SCALARS = (type(None), bool, int, float, complex, str, bytes)
_PRINTABLE = (Decimal, Fraction, datetime.date, datetime.time, datetime.timedelta, PurePath, Enum)
_OPAQUE = (type, ModuleType, FunctionType, MethodType, Enum)
_MAX_DEPTH, _MAX_ITEMS, _MAX_PLACES, _MAX_EDITS = 5, 50, 60, 8


class Variant(NamedTuple):
    #: Whether it is one small step away. A larger one may leave the function's domain.
    is_close: bool
    changes: dict[Route, Any]


def variants(value: object) -> list[Variant]:
    """Return ways to change the value, the close ones first."""
    places = dict(itertools.islice(_places(value), _MAX_PLACES))
    found = []
    for route, own in places.items():
        twins = [r for r, other in places.items() if other is own]
        for is_close, other in _near(own):
            found.append(Variant(is_close, {route: other}))
            if twins[1:] and twins[0] == route:  # equal parts may have to stay equal
                found.append(Variant(is_close, dict.fromkeys(twins, other)))
    numbers = [(route, own) for route, own in places.items() if type(own) is int][:3]
    for (one, first), (other, second) in itertools.permutations(numbers, 2):
        found += [Variant(False, {one: n, other: second + 1}) for n in (first + 1, first * 2)]
    return sorted(found, key=lambda variant: not variant.is_close)


def changed(value: Any, route: Route, part: object) -> Any:
    """Return the value with another part at that place. The value itself stays as it is."""
    if not route:
        return part
    step, inner = route[0], changed(dict(_members(value))[route[0]], route[1:], part)
    if isinstance(value, tuple):
        return tuple.__new__(type(value), (*value[:step], inner, *value[step + 1 :]))
    other = copy.copy(value)
    if type(value) in (list, dict):
        other[step] = inner
    else:
        object.__setattr__(other, step, inner)
    return other


def cloned(value: Any) -> Any:
    """Copy as deeply as can be done. An open file, for one, is shared."""
    with suppress(Exception):
        return copy.deepcopy(value)
    if type(value) is dict:
        return {key: cloned(part) for key, part in value.items()}
    with suppress(Exception):
        return copy.copy(value)
    return value


def described(value: object, depth: int = _MAX_DEPTH) -> str:
    """Like `repr`, but with no addresses, and without calling the project's code."""
    if type(value) in _SCALARS or isinstance(value, _PRINTABLE):
        is_huge = type(value) is int and value.bit_length() > 4000  # which `repr` refuses
        return "a huge number" if is_huge else ascii(value)
    parts = [f"{key}={described(part, depth - 1)}" for key, part in _members(value) if depth]
    if isinstance(value, set | frozenset) and depth:
        parts = sorted(described(part, depth - 1) for part in value)
    size = len(value) if isinstance(value, list | tuple) else ""
    return f"{type(value).__name__}{size}({', '.join(parts)})"


def _members(value: Any) -> list[tuple[Any, object]]:
    if type(value) is list or isinstance(value, tuple):
        return [*enumerate(value[:_MAX_ITEMS])]
    if type(value) is dict:
        items = itertools.islice(value.items(), _MAX_ITEMS)
        return [(key, part) for key, part in items if type(key) in (*_SCALARS, tuple)]
    if isinstance(value, _OPAQUE):
        return []
    slots = (name for kind in type(value).__mro__ for name in vars(kind).get("__slots__", ()))
    members: dict[str, object] = {}
    for name in ("__dict__", *slots):
        with suppress(AttributeError):
            part = object.__getattribute__(value, name)
            members |= part if name == "__dict__" else {name: part}
    return sorted(members.items(), key=lambda member: str(member[0]))


def _places(value: object) -> Iterator[tuple[Route, Any]]:
    """Yield the parts that can be varied, the outermost first."""
    pending: list[tuple[Route, object]] = [((), value)]
    seen = set()
    for route, part in pending:
        if route and _near(part):
            yield route, part
        if len(route) < _MAX_DEPTH and id(part) not in seen and not isinstance(part, _PRINTABLE):
            seen.add(id(part))
            members = _members(part)[: 4 if isinstance(part, list) else None]
            pending += [((*route, step), inner) for step, inner in members]


def _near(value: Any) -> list[tuple[bool, object]]:
    close: list[object] = []
    far: list[object] = []
    with suppress(ArithmeticError):
        if type(value) is bool:
            far = [not value]
        elif type(value) in (int, float, Decimal, Fraction):
            close = [value + 1, value - 1]
            far = [value + 2, value + 10, value + 100, value // 2, -value]
            far += [value * factor for factor in (2, 10, 1000, 1024)]
            if type(value) is float:
                close += [value * 1.000001, value * 0.999999, value + 0.1, value - 0.1]
        elif isinstance(value, datetime.date | datetime.timedelta):
            steps = [datetime.timedelta(*step) for step in ((1,), (0, 1), (0, 60), (0, 0, 1))]
            close = [value + sign * step for step in steps for sign in (1, -1)]
        elif type(value) is str:
            close = [*_edits(value)]
        elif type(value) is bytes:
            close = [text.encode("latin-1") for text in _edits(value.decode("latin-1"))]
        elif type(value) is dict and value:
            close = [value | {"another": next(iter(value.values()))}]
        elif type(value) in (list, tuple) and 0 < len(value) < _MAX_ITEMS:
            close, far = [value + value[-1:], value[:-1]], [value[::-1]]
    return [*((True, other) for other in close), *((False, other) for other in far)]


def _edits(text: str) -> Iterator[str]:
    """Keep its form: a digit stays a digit, and a letter a letter of the same case."""
    places = [at for at, letter in enumerate(text) if letter.isalnum() and letter.isascii()]
    spread = {*places[:: len(places) // _MAX_EDITS + 1], *places[-1:]}
    for at in sorted(spread):
        other = chr(ord(text[at]) + (-1 if text[at] in "9zZ" else 1))
        yield text[:at] + other + text[at + 1 :]
    for at in sorted({*places[:1], *places[-1:]}):
        yield text[:at] + text[at] + text[at:]
        yield text[:at] + text[at + 1 :]
    if text and not places:
        yield from (text + text[-1], text[:-1] + ("+" if text[-1] != "+" else "-"))
