"""What may stand in `[tool.verel]`."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pytest_verel.bus import optional
from pytest_verel.bus.integrity import INTEGRITY
from pytest_verel.bus.intent import CONTRACTS, INVARIANTS, REVIEW, SPEC
from pytest_verel.bus.mutants import MUTATION
from pytest_verel.bus.policy import Role
from pytest_verel.bus.vocabulary import Stage
from pytest_verel.errors import SettingsError
from pytest_verel.execution.allowances import CONFINEMENT, is_allowance
from pytest_verel.execution.sandbox.settings import ISOLATIONS, PROFILES, SANDBOX
from pytest_verel.messages.text import unknown


@dataclass(frozen=True)
class _Value:
    expected: str
    accepts: Callable[[Any], object]

    def check(self, value: object, table: str, key: str) -> None:
        if not self.accepts(value):
            raise SettingsError(f"[{table}]: `{key}` must be {self.expected}, not {value!r}")


@dataclass(frozen=True)
class Table:
    keys: Mapping[str, "_Value | Table | _Named"]
    required: Sequence[str] = ()
    #: What is wrong with its keys taken together, if anything.
    conflict: Callable[[Any], str | None] = lambda table: None

    def check(self, value: object, table: str, key: str) -> None:
        _TABLE.check(value, table, key)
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
class _Named:
    """A table whose keys are the user's."""

    each: _Value | Table

    def check(self, value: Any, table: str, key: str) -> None:
        _TABLE.check(value, table, key)
        for name, inner in value.items():
            self.each.check(inner, f"{table}.{key}", name)


def _is_text(value: object) -> bool:
    return isinstance(value, str) and "\0" not in value


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and math.isfinite(value)


def _one_of(choices: Sequence[str]) -> _Value:
    return _Value(f"one of {', '.join(choices)}", lambda value: value in choices)


def _list_of(expected: str, accepts: Callable[[Any], object] = _is_text) -> _Value:
    return _Value(f"a list of {expected}", lambda v: isinstance(v, list) and all(map(accepts, v)))


def _is_budget(value: Any) -> bool:
    limits = value if isinstance(value, dict) else {"max": value}
    are_known = limits.keys() <= {"max", "min", "ratio", "min_ratio"}
    return bool(limits) and are_known and all(map(_is_number, limits.values()))


def _too_much_agreement(table: Any) -> str | None:
    is_too_much = table.get("agreement", 1) > table.get("reviews", 1)
    return "`agreement` cannot be more than `reviews`" if is_too_much else None


def _two_roles(table: Any) -> str | None:
    listed = [grader for role in Role for grader in set(table.get(role.value, ()))]
    twice = [grader for grader in listed if listed.count(grader) > 1]
    return f"{twice[0]!r} is in more than one of require, advisory, skip" if twice else None


def _is_page(value: Any) -> bool:
    page = value if isinstance(value, dict) else {"url": value}
    PAGE.check_keys(page, "tool.verel.sight.pages")
    return True


def _is_slot(value: Any) -> bool:
    if isinstance(value, dict):
        _SLOT.check_keys(value, "[tool.verel.memory.slots]")
    return isinstance(value, dict)


def _is_name(value: Any) -> bool:
    return _is_text(value) and bool(value.strip())


def _is_pair(value: Any) -> bool:
    return isinstance(value, list) and len(value) == 2 and all(map(_is_name, value))


_TEXT = _Value("a string", _is_text)
_FLAG = _Value("true or false", lambda value: isinstance(value, bool))
_TABLE = _Value("a table", lambda value: isinstance(value, dict))
_SECONDS = _Value("a positive number of seconds", lambda v: _is_number(v) and 0 < v < 1e9)
_NUMBER = _Value("a whole number from 1", lambda value: type(value) is int and value > 0)
_FEW = _Value("a whole number from 1 to 15", lambda value: type(value) is int and 0 < value < 16)
_PATHS, _PATTERNS = _list_of("paths"), _list_of("paths or patterns")
_COMMAND = _Value(
    "a command, as a string or a list",
    lambda value: value and (_is_text(value) or _PATHS.accepts(value)),
)
_VARIABLES = _Value(
    "a table of strings",
    lambda value: (
        isinstance(value, dict)
        and all(re.fullmatch(r"\w+", name) and _is_text(text) for name, text in value.items())
    ),
)
_VIEWPORTS = _Value(
    'a list of sizes such as "1280x800"',
    lambda value: (
        _PATHS.accepts(value)
        and value
        and all(re.fullmatch(r"[1-9]\d{1,3}x[1-9]\d{1,3}", size) for size in value)
    ),
)
_STAGES = _list_of("stages", lambda value: str(value).replace("_", "-") in [*Stage])
_FOLDERS = {"folders": _PATHS, "args": _list_of("arguments")}

_NAME = _Value("a name", _is_name)
_SLOT = Table(
    {
        **dict.fromkeys(["subject", "predicate"], _NAME),
        "aliases": _list_of('["subject", "predicate"] pairs', _is_pair),
        **dict.fromkeys(["critical", "confirm"], _FLAG),
    },
    required=["subject", "predicate"],
)
PAGE = Table(
    {
        "url": _TEXT,
        "expect": _list_of("selectors"),
        "viewports": _VIEWPORTS,
        "watch": _Value("seconds, up to 120", lambda v: _is_number(v) and 0 <= v <= 120),
        "intent": _TEXT,
    },
    required=["url"],
)
OF_GRADERS = {
    MUTATION: Table({"cap": _NUMBER, "budget": _SECONDS, "jobs": _NUMBER, "exclude": _PATTERNS}),
    INTEGRITY: Table({"changes_need_waiver": _FLAG}),
    SPEC: Table({"checks": _FEW}),
    INVARIANTS: Table({"checks": _FEW, "examples": _NUMBER}),
    CONTRACTS: Table({"seconds": _SECONDS}),
    REVIEW: Table(
        {"model": _TEXT, "reviews": _FEW, "agreement": _FEW}, conflict=_too_much_agreement
    ),
    SANDBOX: Table(
        {
            "isolation": _one_of(ISOLATIONS),
            "seccomp": _one_of(PROFILES),
            "syscalls": _TEXT,
            "seconds": _SECONDS,
            **dict.fromkeys(["memory", "processes", "output"], _NUMBER),
            "readable": _PATHS,
            "env": _VARIABLES,
        }
    ),
    CONFINEMENT: Table({"allow": _list_of("paths, host:port or program:name", is_allowance)}),
    optional.SMELL: Table({"budget": _NUMBER}),
    optional.PERF: Table(
        {
            "run": _COMMAND,
            "repeats": _FEW,
            "budgets": _Named(_Value("a number, or max, min, ratio or min_ratio", _is_budget)),
        }
    ),
    optional.IAC: Table({"plans": _PATHS, "manifests": _PATHS}),
    optional.SIGHT: Table(
        {
            "pages": _list_of("pages", _is_page),
            "viewports": _VIEWPORTS,
            "browser": _TEXT,
            "model": _TEXT,
        }
    ),
    optional.NODE_TEST: Table({"files": _PATTERNS, "args": _FOLDERS["args"]}),
    **dict.fromkeys([optional.GO_TEST, *optional.TOOLS], Table(_FOLDERS)),
}
VALUES = Table({"base": _TEXT, "strict": _FLAG, "all": _FLAG, "timeout": _SECONDS})
_ROLES = {role.value: _list_of("grader names") for role in Role}
_PER_STAGE = {**VALUES.keys, **_ROLES, **OF_GRADERS}
_A_COMMAND = {"run": _COMMAND, "format": _one_of(optional.FORMATS), "folder": _TEXT}
_FOR_AGENTS = {"stage": _TEXT, "timeout": _SECONDS, "review": _FLAG} | dict.fromkeys(
    ["deny", "safe", "consequential", "irreversible"], _list_of("tool names or commands")
)
TOP_LEVEL = Table(
    {
        **_PER_STAGE,
        "stage": _TEXT,
        "stages": _Named(Table(_PER_STAGE, conflict=_two_roles)),
        "agents": Table(_FOR_AGENTS),
        "memory": Table({"scope": _NAME, "slots": _list_of("tables", _is_slot)}),
        optional.COMMANDS: _Named(
            Table({**_A_COMMAND, "stages": _STAGES, "debt": _FLAG}, required=["run", "format"])
        ),
    },
    conflict=_two_roles,
)
