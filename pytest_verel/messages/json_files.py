"""The files through which the gate talks to another pytest: one request, and lines of results.

Both are JSON, since that pytest may run in another environment. A value is read back by the type
hints of its class, which may use dataclasses, named tuples, enums, paths, collections and `| None`.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import fields, is_dataclass
from enum import Enum
from functools import cache
from json import dumps, loads  # by name, like those of `os`, since a test may mock the module's
from os import O_APPEND, O_CREAT, O_WRONLY, write
from os import open as open_descriptor
from pathlib import Path
from types import UnionType
from typing import Any, TypeVar, Union, get_args, get_origin, get_type_hints

_T = TypeVar("_T")
_REQUEST = "request.json"
_PLAIN = {str, int, float, bool, type(None), Any}
_CONCRETE: dict[object, type] = {Sequence: list, Collection: set}
_hints = cache(get_type_hints)


def write_request(folder: Path, request: object) -> None:
    (folder / _REQUEST).write_text(dumps(_encode(request)), encoding="ascii")


def read_request(folder: Path, kind: type[_T]) -> _T:
    request: _T = _decode(kind, loads((folder / _REQUEST).read_bytes()))
    return request


def prepare_to_read(*kinds: type) -> None:
    """For a process whose many forks will each read these classes."""
    for kind in kinds:
        _hints(kind)


class ResultFile:
    """One result to a line, each written at once, so that a crash loses none of them."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._descriptor: int | None = None

    def append(self, result: object) -> None:
        if self._descriptor is None:
            self._descriptor = open_descriptor(self._path, O_WRONLY | O_CREAT | O_APPEND)
        write(self._descriptor, f"{dumps(_encode(result))}\n".encode())

    def read(self, kind: type[_T]) -> list[_T]:
        """Return the results so far, less a line that is still being written."""
        lines = self._path.read_bytes().split(b"\n")[:-1] if self._path.exists() else []
        return [_decode(kind, loads(line)) for line in lines]


def _encode(value: Any) -> Any:
    if type(value) in _PLAIN:
        return value
    if isinstance(value, Enum):
        return value.value
    if is_dataclass(value):
        return {field.name: _encode(getattr(value, field.name)) for field in fields(value)}
    if isinstance(value, Mapping):  # as pairs, since a key need not be text
        value = value.items()
    # From a snapshot, since a thread that a test left running may still add to a trace.
    return [*map(_encode, [*value])] if isinstance(value, Collection) else str(value)


def _decode(kind: Any, data: Any) -> Any:
    if data is None or kind in _PLAIN or kind is object:
        return data
    origin, parts = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        return _decode(parts[0], data)
    if origin in (dict, Mapping):
        return {_decode(parts[0], key): _decode(parts[1], value) for key, value in data}
    if origin is tuple and ... not in parts:
        return tuple(map(_decode, parts, data))
    if origin:
        return _CONCRETE.get(origin, origin)(_decode(parts[0], item) for item in data)
    if isinstance(data, dict):
        return kind(**{name: _decode(_hints(kind)[name], value) for name, value in data.items()})
    if isinstance(data, list):
        return kind(*map(_decode, _hints(kind).values(), data))
    return kind(data)
