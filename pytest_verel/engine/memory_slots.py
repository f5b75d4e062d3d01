"""The slots that a project declares: in `[tool.verel.memory]`, in a file, or by a preset."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pytest_verel.bus.fact_words import name_key
from pytest_verel.engine.settings_schema import SLOT
from pytest_verel.errors import SettingsError
from pytest_verel.system import toml_files

_PRESETS = Path(__file__).parents[1] / "memory" / "presets"
_Slot = Mapping[str, Any]


def declared_slots(table: Mapping[str, Any], folder: Path) -> list[_Slot]:
    """A slot in the table replaces one of its name in the file, and that one the preset's."""
    files = [folder / table["slots_file"]] if "slots_file" in table else []
    files += [_PRESETS / f"{table['preset']}.toml"] if "preset" in table else []
    slots = [*table.get("slots", ())]
    for file in files:
        taken = {_key(pair) for slot in slots for pair in (_name(slot), *slot.get("aliases", ()))}
        slots += [
            {**slot, "aliases": [a for a in slot.get("aliases", ()) if _key(a) not in taken]}
            for slot in _read(file)
            if _key(_name(slot)) not in taken
        ]
    return slots


def _read(file: Path) -> list[_Slot]:
    if not file.is_file():
        raise SettingsError(f"[tool.verel.memory]: `slots_file` names {file}, which is no file")
    match toml_files.parse(file, toml_files.read(file)):
        case {"version": int(version)} if version > 1:
            raise SettingsError(f"{file} is for a later pytest-verel: upgrade")
        case {"version": 1, "slots": [*slots], **rest} if not rest:
            if all(isinstance(slot, dict) for slot in slots):
                return [_checked(slot, file) for slot in slots]
        case {"version": 1, **rest} if not rest:
            return []
        case {"version": str()}:
            raise SettingsError(f"{file}: `version` must be the number 1, with no quotes")
    raise SettingsError(f"{file} must hold `version = 1` and [[slots]] tables, and nothing else")


def _checked(slot: _Slot, file: Path) -> _Slot:
    try:
        SLOT.check_keys(slot, "[slots]")
    except SettingsError as error:
        raise SettingsError(f"{file}: {error}") from None
    return slot


def _name(slot: _Slot) -> list[str]:
    return [slot["subject"], slot["predicate"]]


def _key(pair: list[str]) -> tuple[str, ...]:
    return tuple(map(name_key, pair))
