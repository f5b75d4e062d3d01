"""`[tool.verel]` in `pyproject.toml`."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from glob import glob
from pathlib import Path
from typing import Any

from pytest_verel.bus.integrity import INTEGRITY
from pytest_verel.bus.intent import (
    CHECKS_FOLDER,
    CONTRACTS,
    INVARIANTS,
    REVIEW,
    RULE_FILES,
    SPEC,
    equipped_by,
)
from pytest_verel.bus.mutants import MUTATION
from pytest_verel.bus.policy import Policy, Role, parse_stage
from pytest_verel.bus.prose import unknown
from pytest_verel.bus.vocabulary import Stage
from pytest_verel.errors import SettingsError
from pytest_verel.system import toml_files
from pytest_verel.system.inputs import Checkout
from pytest_verel.system.sandbox.terms import ISOLATIONS, PROFILES, SANDBOX

_Check = tuple[str, Callable[[object], bool]]
_TEXT: _Check = ("a string", lambda value: isinstance(value, str))
_FLAG: _Check = ("true or false", lambda value: isinstance(value, bool))
_NAMES: _Check = (
    "a list of grader names",
    lambda value: isinstance(value, list) and all(isinstance(name, str) for name in value),
)
_SECONDS: _Check = (
    "a positive number of seconds",
    lambda value: type(value) in (int, float) and 0 < value < 1e9,  # type: ignore[operator]
)
_NUMBER: _Check = ("a whole number from 1", lambda value: type(value) is int and value > 0)
_PATTERNS: _Check = ("a list of paths or patterns", _NAMES[1])
_TABLE: _Check = ("a table", lambda value: isinstance(value, dict))

_VARIABLES: _Check = (
    "a table of strings",
    lambda value: (
        isinstance(value, dict)
        and all(re.fullmatch(r"\w+", k) and _TEXT[1](v) and "\0" not in v for k, v in value.items())
    ),
)
_FEW: _Check = (
    "a whole number from 1 to 15",
    lambda value: _NUMBER[1](value) and value in range(16),
)


def _one_of(choices: Sequence[str]) -> _Check:
    return f"one of {', '.join(choices)}", lambda value: value in choices


_VALUES = {"base": _TEXT, "strict": _FLAG, "all": _FLAG, "timeout": _SECONDS}
_OF_GRADERS = {
    MUTATION: {"cap": _NUMBER, "budget": _SECONDS, "jobs": _NUMBER, "exclude": _PATTERNS},
    INTEGRITY: {"changes_need_waiver": _FLAG},
    SPEC: {"checks": _FEW},
    INVARIANTS: {"checks": _FEW, "examples": _NUMBER},
    CONTRACTS: {"seconds": _SECONDS},
    REVIEW: {"model": _TEXT, "reviews": _FEW, "agreement": _FEW},
    SANDBOX: {
        "isolation": _one_of(ISOLATIONS),
        "seccomp": _one_of(PROFILES),
        "syscalls": _TEXT,
        "seconds": _SECONDS,
        **dict.fromkeys(["memory", "processes", "output"], _NUMBER),
        "readable": ("a list of paths", _NAMES[1]),
        "env": _VARIABLES,
    },
}
_PER_STAGE = _VALUES | {role.value: _NAMES for role in Role} | dict.fromkeys(_OF_GRADERS, _TABLE)
_TOP_LEVEL = _PER_STAGE | {"stage": _TEXT, "stages": _TABLE, "agents": _TABLE}
_EQUIPMENT = (*RULE_FILES, f"{CHECKS_FOLDER}/*.md")
_ACTIONS: _Check = ("a list of tool names or commands", _NAMES[1])
_FOR_AGENTS = {"stage": _TEXT, "timeout": _SECONDS, "review": _FLAG} | dict.fromkeys(
    ["deny", "safe", "consequential", "irreversible"], _ACTIONS
)


@dataclass(frozen=True)
class Settings:
    file: Path | None = None
    common: Mapping[str, Any] = field(default_factory=dict)
    stages: Mapping[Stage, Mapping[str, Any]] = field(default_factory=dict)
    #: The graders for which the project has files, such as its invariants.
    equipped: Collection[str] = ()

    def policy(self, stage: str | None) -> Policy:
        """The policy for a stage, or for the project's default one."""
        policy = Policy()
        policy.stage = stage if stage is not None else self.common.get("stage", policy.stage)
        tables = (self.common, self.stages.get(Stage(policy.stage), {}))
        if policy.stage == Stage.PRE_MERGE:
            configured = {
                *self.equipped,
                *(n for n in (CONTRACTS, REVIEW) for t in tables if n in t),
            }
            policy.require(*sorted(configured))
        for table in tables:
            for name in _OF_GRADERS.keys() & table.keys():
                policy._tables[name] = policy._tables.get(name, {}) | table[name]
            for key in _VALUES.keys() & table.keys():
                setattr(policy, key, table[key])
            for role in Role:
                getattr(policy, role.value)(*table.get(role.value, ()))
            policy._mutation = replace(policy._mutation, **table.get(MUTATION, {}))
            policy._integrity = replace(policy._integrity, **table.get(INTEGRITY, {}))
        return policy

    def grader_names(self) -> list[str]:
        """Every name in every stage, so that a typo does not wait for its stage to be run."""
        tables = (self.common, *self.stages.values())
        return [name for table in tables for role in Role for name in table.get(role.value, ())]


def read_settings(folders: Sequence[Path]) -> Settings:
    """The first `[tool.verel]` in these folders, of which the first is the project's."""
    names = (name for pattern in _EQUIPMENT for name in glob(pattern, root_dir=folders[0]))  # noqa: PTH207
    files = (folder / "pyproject.toml" for folder in folders)
    found = (parse_settings(file, toml_files.read(file)) for file in files if file.is_file())
    return replace(next(filter(None, found), Settings()), equipped=equipped_by(names))


def settings_at(checkout: Checkout, commit: str) -> Settings:
    """As `read_settings`, but from a commit."""
    if not (repository := checkout.repository):
        return Settings()
    places = [*RULE_FILES, CHECKS_FOLDER]
    listed = repository.ask(
        "ls-tree", "-rz", "--name-only", f"{commit}:./{checkout.prefix}", *places
    )
    equipped = equipped_by((listed or "").split("\0"))
    for folder in checkout.upwards():
        path = (folder / "pyproject.toml").relative_to(checkout.root).as_posix()
        content, name = repository.content(commit, path), Path(f"{commit[:8]}:{path}")
        if content and (settings := parse_settings(name, content, accepted=True)):
            return replace(settings, equipped=equipped)
    return Settings(equipped=equipped)


def parse_settings(file: Path, content: bytes, *, accepted: bool = False) -> Settings | None:
    """None if it has nothing for us. A misspelt table in `accepted` history is past mending."""
    document = toml_files.parse(file, content)
    if not accepted and (misspelt := _misspelt_table(document)):
        raise SettingsError(f"{file}: [{misspelt}] would be ignored. Write it as [tool.verel]")
    if (table := toml_files.tool_table(document, "verel")) is None:
        return None
    try:
        return _parse(file, table)
    except SettingsError as error:
        raise SettingsError(f"{file}: {error}") from error


def _misspelt_table(document: Mapping[str, Any]) -> str | None:
    inner = (
        f"{outer}.{name}"
        for outer, table in document.items()
        for name in (table if isinstance(table, dict) else ())
    )
    return "verel" if "verel" in document else toml_files.look_alike("tool.verel", inner)


def check_policy(policy: Policy) -> None:
    """Refuse what a conftest hook may have assigned."""
    values = {key: getattr(policy, key) for key in _VALUES if key != "base" or policy.base}
    _check(values, _VALUES, "the policy")


def _parse(file: Path, table: Any) -> Settings:
    _check(table, _TOP_LEVEL, "[tool.verel]")
    parse_stage(table.get("stage", Stage.INNER_LOOP))
    _check(table.get("agents", {}), _FOR_AGENTS, "[tool.verel.agents]")
    parse_stage(table.get("agents", {}).get("stage", Stage.INNER_LOOP))
    stages = {}
    for name, overrides in table.get("stages", {}).items():
        stages[parse_stage(name)] = overrides
        _check(overrides, _PER_STAGE, f"[tool.verel.stages.{name}]")
    return Settings(file, table, stages)


def _check(table: object, schema: Mapping[str, _Check], where: str) -> None:
    if not isinstance(table, dict):
        raise SettingsError(f"{where} must be a table")
    for key, value in table.items():
        if key not in schema:
            raise SettingsError(f"{where}: {unknown('key', key, schema)}")
        expected, accepts = schema[key]
        if not accepts(value):
            raise SettingsError(f"{where}: `{key}` must be {expected}, not {value!r}")
        if key in _OF_GRADERS and schema[key] is _TABLE:
            _check(value, _OF_GRADERS[key], f"{where[:-1]}.{key}]")
    if "agreement" in schema and table.get("agreement", 1) > table.get("reviews", 1):
        raise SettingsError(f"{where}: `agreement` cannot be more than `reviews`")
    listed = [name for role in Role for name in set(table.get(role.value, ()))]
    if twice := [name for name in listed if listed.count(name) > 1]:
        raise SettingsError(f"{where}: {twice[0]!r} is in more than one of require, advisory, skip")
