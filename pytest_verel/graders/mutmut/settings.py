"""The project's mutmut settings, carried over to the scratch folder that mutmut runs in."""

import configparser
import io
import posixpath
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pytest_verel.errors import ToolError
from pytest_verel.system import toml_files
from pytest_verel.system.source import read_text

# The copy is whole already, and a type checker's verdict on a mutant is no test's.
_DROPPED = frozenset({"also_copy", "mutants_dir", "paths_to_mutate", "type_check_command"})


@dataclass(frozen=True)
class MutmutSettings:
    #: Each value as `setup.cfg` spells it: a list is one item a line.
    values: Mapping[str, str]
    setup_cfg: str
    files: Sequence[Path]

    @property
    def source_paths(self) -> list[str]:
        listed = self.lines("source_paths") or self.lines("paths_to_mutate")
        return [posixpath.normpath(path) for path in listed]

    def lines(self, key: str) -> list[str]:
        return [line for line in self.values.get(key, "").splitlines() if line]

    def render(self, **overrides: object) -> str:
        """A `setup.cfg`. It keeps the project's other sections, since mutmut copies it over."""
        parser = _parse(self.setup_cfg)
        values = {key: value for key, value in self.values.items() if key not in _DROPPED}
        values |= {key: _spell(value) for key, value in overrides.items()}
        parser["mutmut"] = {key: value.replace("%", "%%") for key, value in values.items()}
        text = io.StringIO()
        parser.write(text)
        return text.getvalue()


def read_settings(folder: Path) -> MutmutSettings:
    files = [folder / "pyproject.toml", folder / "setup.cfg"]
    pyproject, setup_cfg = map(read_text, files)
    try:
        table = toml_files.tool_table(toml_files.loads(pyproject), "mutmut")
        parser = _parse(setup_cfg)
    except (ValueError, configparser.Error) as error:
        raise ToolError(f"it cannot use its configuration: {error}") from error
    if isinstance(table, dict):
        values = {key: _spell(value) for key, value in table.items() if value != []}
        return MutmutSettings(values, setup_cfg, files)
    section = dict(parser["mutmut"]) if parser.has_section("mutmut") else {}
    return MutmutSettings({k: v.replace("%%", "%") for k, v in section.items()}, setup_cfg, files)


def _parse(text: str) -> configparser.ConfigParser:
    parser = configparser.ConfigParser(interpolation=None)
    parser.read_string(text)
    return parser


def _spell(value: object) -> str:
    items = value if isinstance(value, list) else [value]
    return "\n".join(map(str, items))
