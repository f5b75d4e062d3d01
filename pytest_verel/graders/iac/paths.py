"""Find the values at a path, such as `spec.containers.name`, and where each one stands."""

import json
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Any, NamedTuple

from pytest_verel.errors import ToolError
from pytest_verel.graders.iac.resources import Trail, Unknown

#: YAML's aliases can make a small file hold endlessly many.
_MAX_VALUES = 100_000


class Found(NamedTuple):
    value: Any
    trail: Trail = ()


def find(start: Found, path: str, *, in_pod: bool = False) -> list[Found]:
    """Go into each item of a list, and into JSON strings. What is unknown ends the walk there.

    In a pod, strings are only strings, and Terraform's `init_container` is `initContainers`.
    """
    level = [start]
    for step in path.split(".") if path else ():
        tables = _limited((i for each in level for i in _items(each, is_json=not in_pod)), path)
        level = _limited((i for each in tables for i in _step(each, step, in_pod)), path)
    found = _limited((i for each in level for i in _items(each, is_json=False)), path)
    return [each for each in found if each.value is not None and each.value != ""]


def as_text(value: Any) -> str:
    return ("{...}" if value else "{}") if isinstance(value, dict) else str(value)


def _limited(found: Iterable[Found], path: str) -> list[Found]:
    if len(kept := [*islice(found, _MAX_VALUES + 1)]) > _MAX_VALUES:
        raise ToolError(f"a resource has over {_MAX_VALUES:,} values at {path}")
    return kept


def _items(found: Found, *, is_json: bool, depth: int = 0) -> Iterator[Found]:
    value, trail = found
    if is_json and isinstance(value, str) and value.strip():
        try:
            value = json.loads(value)
        except (ValueError, RecursionError):
            value = Unknown.VALUE  # so what it grants cannot be told
    if isinstance(value, list) and depth < 3:
        for index, item in enumerate(value):
            yield from _items(Found(item, (*trail, index)), is_json=is_json, depth=depth + 1)
    else:
        yield Found(None if isinstance(value, list) else value, trail)


def _step(found: Found, step: str, in_pod: bool) -> list[Found]:
    if not isinstance(found.value, dict):
        return [found] if found.value is Unknown.VALUE else []
    return [Found(value, (*found.trail, key)) for key, value in _entries(found.value, step, in_pod)]


def _entries(table: Mapping[Any, Any], step: str, in_pod: bool) -> Iterator[tuple[Any, Any]]:
    for key, value in table.items():
        if step == "~":
            yield key, key
        elif step == "=":
            yield key, value if value is Unknown.VALUE else f"{key}={as_text(value)}"
        elif step in ("*", key) or (in_pod and plain_name(key) == plain_name(step)):
            yield key, value


def plain_name(key: object) -> str:
    return str(key).replace("_", "").lower().removesuffix("s")
