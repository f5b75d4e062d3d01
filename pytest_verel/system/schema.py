"""Check a table of settings against the keys and values that may stand in it."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pytest_verel.errors import SettingsError
from pytest_verel.messages.text import unknown


@dataclass(frozen=True)
class Value:
    expected: str
    accepts: Callable[[Any], object]

    def check(self, value: object, table: str, key: str) -> None:
        if not self.accepts(value):
            raise SettingsError(f"[{table}]: `{key}` must be {self.expected}, not {value!r}")


@dataclass(frozen=True)
class Table:
    keys: Mapping[str, "Value | Table | Named"]
    required: Sequence[str] = ()
    #: What is wrong with its keys taken together, if anything.
    conflict: Callable[[Any], str | None] = lambda table: None

    def check(self, value: object, table: str, key: str) -> None:
        TABLE.check(value, table, key)
        self.check_keys(value, f"{table}.{key}")

    def check_keys(self, table: Any, name: str) -> None:
        for key, value in table.items():
            if key not in self.keys:
                raise SettingsError(f"[{name}]: {unknown('key', key, self.keys)}")
            self.keys[key].check(value, name, key)
        if absent := [key for key in self.required if key not in table]:
            raise SettingsError(f"[{name}] needs `{absent[0]}`")
        if conflict := self.conflict(table):
            raise SettingsError(f"[{name}]: {conflict}")


@dataclass(frozen=True)
class Named:
    """A table whose keys are the user's."""

    each: Value | Table

    def check(self, value: Any, table: str, key: str) -> None:
        TABLE.check(value, table, key)
        for name, inner in value.items():
            self.each.check(inner, f"{table}.{key}", name)


def is_text(value: object) -> bool:
    return isinstance(value, str) and "\0" not in value


def is_number(value: Any) -> bool:
    return type(value) in (int, float) and math.isfinite(value)


def one_of(choices: Sequence[str]) -> Value:
    return Value(f"one of {', '.join(choices)}", lambda value: value in choices)


def list_of(expected: str, accepts: Callable[[Any], object] = is_text) -> Value:
    return Value(f"a list of {expected}", lambda v: isinstance(v, list) and all(map(accepts, v)))


def is_name(value: Any) -> bool:
    return is_text(value) and bool(value.strip())


TEXT = Value("a string", is_text)
FLAG = Value("true or false", lambda value: isinstance(value, bool))
TABLE = Value("a table", lambda value: isinstance(value, dict))
SECONDS = Value("a positive number of seconds", lambda v: is_number(v) and 0 < v < 1e9)
NUMBER = Value("a whole number from 1", lambda value: type(value) is int and value > 0)
FEW = Value("a whole number from 1 to 15", lambda value: type(value) is int and 0 < value < 16)
PATHS, PATTERNS = list_of("paths"), list_of("paths or patterns")
COMMAND = Value(
    "a command, as a string or a list",
    lambda value: value and (is_text(value) or PATHS.accepts(value)),
)
NAME = Value("a name", is_name)
