"""`[tool.verel]` in `pyproject.toml`."""

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from glob import glob
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pytest_verel.bus.intent import (
    CHECKS_FOLDER,
    RULE_FILES,
    equipped_by,
)
from pytest_verel.bus.optional_graders import COMMANDS
from pytest_verel.bus.policy import Policy, Role, parse_stage
from pytest_verel.bus.vocabulary import Stage
from pytest_verel.engine.settings_schema import OF_GRADERS, TOP_LEVEL, VALUES
from pytest_verel.errors import SettingsError
from pytest_verel.graders.registry import BUILT_IN
from pytest_verel.system import toml_files
from pytest_verel.system.inputs import Checkout

if TYPE_CHECKING:  # hooks read the settings, and need none of this
    from pytest_verel.graders.discovery.choose_tools import ChosenTools

_EQUIPMENT = (*RULE_FILES, f"{CHECKS_FOLDER}/*.md")


@dataclass(frozen=True)
class Settings:
    file: Path | None = None
    common: Mapping[str, Any] = field(default_factory=dict)
    stages: Mapping[Stage, Mapping[str, Any]] = field(default_factory=dict)
    #: The graders for which the project has files, such as its invariants.
    equipped: Collection[str] = ()
    #: The checkout that holds them, and the commit, unless they are the working tree's.
    home: Callable[[], tuple[Checkout, str | None]] | None = None

    @cached_property
    def chosen_tools(self) -> "ChosenTools":
        """The linters, type checkers and formatters that the same version of the project uses."""
        from pytest_verel.graders.discovery.choose_tools import find_tools
        from pytest_verel.graders.discovery.files import Files

        return find_tools(Files.of(*self.home()) if self.home else Files((), str, "."))

    @property
    def commands(self) -> Mapping[str, Mapping[str, Any]]:
        return dict(self.common.get(COMMANDS, {}))

    @property
    def memory(self) -> Mapping[str, Any]:
        return dict(self.common.get("memory", {}))

    def memory_with_slots(self) -> Mapping[str, Any]:
        """That table, with the slots of its file and its preset. The gate needs neither."""
        from pytest_verel.engine.memory_slots import declared_slots

        folder = self.file.parent if self.file else Path()
        return {**self.memory, "slots": declared_slots(self.memory, folder)}

    def policy(self, stage: str | None) -> Policy:
        """The policy for a stage, or for the project's default one."""
        policy = Policy()
        policy.stage = stage if stage is not None else self.common.get("stage", policy.stage)
        tables = (self.common, self.stages.get(Stage(policy.stage), {}))
        if policy.stage == Stage.PRE_MERGE:
            configured = {
                *self.equipped,
                *(n for t in tables for n in t if n in BUILT_IN and BUILT_IN[n].joins_by_table),
            }
            policy.require(*sorted(configured))
        for table in tables:
            for name in OF_GRADERS.keys() & table.keys():
                policy._tables[name] = policy._tables.get(name, {}) | table[name]
            for key in VALUES.keys.keys() & table.keys():
                setattr(policy, key, table[key])
            for role in Role:
                getattr(policy, role.value)(*table.get(role.value, ()))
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
    settings = next(filter(None, found), Settings())
    return replace(
        settings,
        equipped=equipped_by(names),
        home=lambda: (Checkout.at(folders[0], os.environ), None),
    )


def settings_at(checkout: Checkout, commit: str) -> Settings:
    """As `read_settings`, but from a commit."""
    if not (repository := checkout.repository):
        return Settings()
    places = [*RULE_FILES, CHECKS_FOLDER]
    listed = repository.ask(
        "ls-tree", "-rz", "--name-only", f"{commit}:./{checkout.prefix}", *places
    )
    equipped = equipped_by((listed or "").split("\0"))
    bare = Settings(equipped=equipped, home=lambda: (checkout, commit))
    for folder in checkout.upwards():
        path = (folder / "pyproject.toml").relative_to(checkout.root).as_posix()
        content, name = repository.content(commit, path), Path(f"{commit[:8]}:{path}")
        if content and (settings := parse_settings(name, content, accepted=True)):
            return replace(settings, equipped=equipped, home=bare.home)
    return bare


def parse_settings(file: Path, content: bytes, *, accepted: bool = False) -> Settings | None:
    """Parse `[tool.verel]`, or return None. An `accepted` commit may misspell the table."""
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
    values = {key: getattr(policy, key) for key in VALUES.keys if key != "base" or policy.base}
    try:
        VALUES.check_keys(values, "the policy")
    except SettingsError as error:
        raise SettingsError(str(error).replace("[the policy]", "the policy")) from None


def _parse(file: Path, table: Any) -> Settings:
    if not isinstance(table, dict):
        raise SettingsError("[tool.verel] must be a table")
    TOP_LEVEL.check_keys(table, "tool.verel")
    parse_stage(table.get("stage", Stage.INNER_LOOP))
    parse_stage(table.get("agents", {}).get("stage", Stage.INNER_LOOP))
    stages = {parse_stage(name): each for name, each in table.get("stages", {}).items()}
    return Settings(file, table, stages)
