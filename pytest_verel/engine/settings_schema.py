"""What may stand in `[tool.verel]`. Each grader's own table is in `graders/registry.py`."""

import re
from typing import Any

from pytest_verel.bus import optional_graders
from pytest_verel.bus.intent import REVIEW
from pytest_verel.bus.policy import Role
from pytest_verel.bus.vocabulary import Stage
from pytest_verel.execution.allowances import CONFINEMENT, is_allowance
from pytest_verel.execution.sandbox.settings import ISOLATIONS, PROFILES, SANDBOX
from pytest_verel.graders.registry import BUILT_IN
from pytest_verel.system.schema import (
    COMMAND,
    FLAG,
    NAME,
    NUMBER,
    PATHS,
    SECONDS,
    TEXT,
    Named,
    Table,
    Value,
    is_name,
    is_text,
    list_of,
    one_of,
)


def _two_roles(table: Any) -> str | None:
    listed = [grader for role in Role for grader in set(table.get(role.value, ()))]
    twice = [grader for grader in listed if listed.count(grader) > 1]
    return f"{twice[0]!r} is in more than one of require, advisory, skip" if twice else None


def _is_slot(value: Any) -> bool:
    if isinstance(value, dict):
        SLOT.check_keys(value, "[tool.verel.memory.slots]")
    return isinstance(value, dict)


def _is_pair(value: Any) -> bool:
    return isinstance(value, list) and len(value) == 2 and all(map(is_name, value))


def _is_inner_path(value: Any) -> bool:
    return is_name(value) and not value.startswith("/") and ".." not in value.split("/")


_VARIABLES = Value(
    "a table of strings",
    lambda value: (
        isinstance(value, dict)
        and all(re.fullmatch(r"\w+", name) and is_text(text) for name, text in value.items())
    ),
)
_STAGES = list_of("stages", lambda value: str(value).replace("_", "-") in [*Stage])
SLOT = Table(
    {
        **dict.fromkeys(["subject", "predicate"], NAME),
        "aliases": list_of('["subject", "predicate"] pairs', _is_pair),
        **dict.fromkeys(["critical", "confirm", "verbatim"], FLAG),
        "description": TEXT,
    },
    required=["subject", "predicate"],
)
#: The tables that a stage can have of its own.
OF_GRADERS = {
    **{grader.name: grader.table for grader in BUILT_IN.values() if grader.table},
    SANDBOX: Table(
        {
            "isolation": one_of(ISOLATIONS),
            "seccomp": one_of(PROFILES),
            "syscalls": TEXT,
            "seconds": SECONDS,
            **dict.fromkeys(["memory", "processes", "output"], NUMBER),
            "readable": PATHS,
            "env": _VARIABLES,
        }
    ),
    CONFINEMENT: Table(
        {"allow": list_of("paths, host:port, database:name or program:name", is_allowance)}
    ),
}
VALUES = Table({"base": TEXT, "strict": FLAG, "all": FLAG, "affected": FLAG, "timeout": SECONDS})
_ROLES = {role.value: list_of("grader names") for role in Role}
_PER_STAGE = {**VALUES.keys, **_ROLES, **OF_GRADERS}
_A_COMMAND = {"run": COMMAND, "format": one_of(optional_graders.FORMATS), "folder": TEXT}
_TURN_REVIEW = Table(
    {
        **OF_GRADERS[REVIEW].keys,
        "enabled": FLAG,
        "clip": NUMBER,
        "timeout": SECONDS,
        "priorities": Value("a path inside the project", _is_inner_path),
    },
    conflict=OF_GRADERS[REVIEW].conflict,
)
_FOR_AGENTS: dict[str, Value | Table] = {
    "stage": TEXT,
    "timeout": SECONDS,
    **dict.fromkeys(["review", "affected"], FLAG),
    "turn_review": _TURN_REVIEW,
    "memory_budget": Value("a whole number from 0", lambda v: type(v) is int and v >= 0),
    **dict.fromkeys(
        ["deny", "safe", "consequential", "irreversible"], list_of("tool names or commands")
    ),
}
TOP_LEVEL = Table(
    {
        **_PER_STAGE,
        "stage": TEXT,
        "stages": Named(Table(_PER_STAGE, conflict=_two_roles)),
        "agents": Table(_FOR_AGENTS),
        "memory": Table(
            {
                "scope": NAME,
                "slots_file": Value("a .toml file", lambda v: is_text(v) and v.endswith(".toml")),
                "slots": list_of("tables", _is_slot),
                "preset": one_of(["software"]),
            }
        ),
        optional_graders.COMMANDS: Named(
            Table({**_A_COMMAND, "stages": _STAGES, "debt": FLAG}, required=["run", "format"])
        ),
    },
    conflict=_two_roles,
)
