"""Read TOML files, with errors that give the file and line."""

import codecs
import re
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from pytest_verel.errors import SettingsError
from pytest_verel.system import input_limits

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib


def read(file: Path) -> bytes:
    return input_limits.SETTINGS.read(file)


def text_of(file: Path, content: bytes) -> str:
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise SettingsError(f"{file}:{line}: this is not UTF-8, which TOML must be") from error


def loads(text: str) -> dict[str, Any]:
    """As `tomllib.loads`, but every refusal is a `ValueError`."""
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def tool_table(document: Mapping[str, Any], tool: str) -> Any:
    """Whatever stands at `tool.<tool>`, or None."""
    tools = document.get("tool")
    return tools.get(tool) if isinstance(tools, dict) else None


def parse(file: Path, content: bytes) -> dict[str, Any]:
    text = text_of(file, content)
    try:
        return loads(text)
    except ValueError as error:
        found = re.search(r"at line (\d+)", str(error))
        line = found[1] if found else text.rstrip().count("\n") + 1
        raise SettingsError(f"{file}:{line}: {error}") from error


def how_it_is_saved(file: Path) -> str | None:
    """Explain an encoding that pytest and mypy fail on, since they blame the syntax or crash."""
    content = read(file)
    if content.startswith(codecs.BOM_UTF8):
        return f"{file.name} starts with a byte order mark. Save it as UTF-8 without one."
    if content.decode(errors="replace").encode() != content:
        return f"{file.name} is not UTF-8. Save it as that."
    return None


def look_alike(wanted: str, names: Iterable[str]) -> str | None:
    """A name that differs only by case, spaces, `_` for `-`, or our package's prefix."""

    def gist(name: str) -> str:
        return re.sub(r"[\s_-]|pytest", "", name.lower())

    return next((name for name in names if name != wanted and gist(name) == gist(wanted)), None)
