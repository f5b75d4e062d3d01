"""Inside a replay: describe a test's values, so that another process can compare them."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import fields, is_dataclass
from itertools import islice
from typing import Any
from zlib import crc32

from _pytest._io.saferepr import saferepr, saferepr_unlimited

from pytest_verel.messages.checks import Leaf, Operand
from pytest_verel.messages.replay import spelt

_ADDRESS = re.compile(r" at 0x\w+| id='\d+'")
_MAX_LEAVES, _LONGEST_TEXT = 20_000, 2**20
#: An object's attributes may lead to the whole application, so each takes half of the depth.
_DEPTH, _DEPTH_OF_AN_OBJECT = 12, 6
#: The repr of these leaves the middle of a large value out.
_AS_PLAIN_DATA = {"ndarray": "tolist", "DataFrame": "to_dict", "Series": "to_dict"}


def parameters_of(given: Mapping[str, object]) -> frozenset[str]:
    return spelt(_scalars(given))


def signature_of(given: Mapping[str, object]) -> str:
    described = [(type(value).__name__, [*_scalars(value)]) for value in given.values()]
    return str(crc32(ascii(described).encode())) if given else ""


def operand(source: str, value: Any, portable: Callable[[str], str]) -> Operand:
    if isinstance(getattr(type(value), "call_args_list", None), property) or _is_autospec(value):
        value = [*value.mock_calls]
    leaves = []
    with suppress(Exception):  # then its repr alone is compared
        leaves = [*islice(_leaves(value, "", _DEPTH), _MAX_LEAVES + 1)]
    leaves = [leaf._replace(text=portable(leaf.text[:_LONGEST_TEXT])) for leaf in leaves]
    text = portable(_repr(value)[:_LONGEST_TEXT])
    return Operand(source, text, leaves if len(leaves) <= _MAX_LEAVES else [])


def _is_autospec(value: object) -> bool:
    return type(value).__name__ == "function" and "mock_calls" in vars(value)


def _has_no_repr(value: object) -> bool:
    return not any("__repr__" in vars(kind) for kind in type(value).__mro__[:-1])


def _repr(value: object) -> str:
    return _ADDRESS.sub("", saferepr_unlimited(value, use_ascii=False))


def _leaves(value: Any, path: str, depth: int) -> Iterator[Leaf]:
    if method := _AS_PLAIN_DATA.get(type(value).__name__):
        value = getattr(value, method)()
    parts = [*islice(_parts(value), _MAX_LEAVES + 1)] if depth > 0 else []
    depth -= _DEPTH_OF_AN_OBJECT if _has_no_repr(value) else 1
    for step, part in parts:
        yield from _leaves(part, path + step, depth)
    if not parts:
        yield Leaf(path, value, True) if type(value) is str else Leaf(path, _repr(value))


def _parts(value: Any) -> Iterator[tuple[str, object]]:
    if isinstance(value, Mapping):
        yield from ((f"[{_repr(key)}]", part) for key, part in value.items())
    elif isinstance(value, list | tuple):
        yield from ((f"[{index}]", part) for index, part in enumerate(value))
    elif isinstance(value, set | frozenset):
        yield from (("", part) for part in sorted(value, key=_repr))
    elif is_dataclass(value) and not isinstance(value, type):
        yield from ((f".{f.name}", getattr(value, f.name)) for f in fields(value) if f.repr)
    elif _has_no_repr(value):
        attributes = getattr(value, "__dict__", {}).items()
        yield from ((f".{name}", part) for name, part in attributes if not name.startswith("_"))


def _scalars(value: object, depth: int = 4) -> Iterator[object]:
    if value is None or type(value) in (str, bytes, int, float, bool):
        yield value
    elif depth and isinstance(value, Mapping | list | tuple | set | frozenset):
        for part in value.values() if isinstance(value, Mapping) else value:
            yield from _scalars(part, depth - 1)
    elif depth:
        with suppress(Exception):
            described = getattr(value, "__name__", None) or getattr(value, "__dict__", None)
            yield from _scalars(described or _ADDRESS.sub("", saferepr(value)), depth - 1)
