"""The base's settings for ruff, mypy or bandit, in today's files."""

import configparser
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import PurePosixPath
from typing import Any

from pytest_verel.graders.integrity.file_versions import BASE, NOW, Version, Versions
from pytest_verel.system import toml_files

_FILES = {
    "ruff": ("pyproject.toml", "ruff.toml", ".ruff.toml", ".ignore"),
    "mypy": ("pyproject.toml", "mypy.ini", ".mypy.ini", "setup.cfg"),
    "bandit": (
        *("pyproject.toml", ".bandit"),
        *("bandit.yaml", "bandit.yml", ".bandit.yaml", ".bandit.yml"),
    ),
}
#: These describe the project or pick a style. A new value is no looser than the old one.
_NEUTRAL = frozenset(
    {
        *("target-version", "required-version", "src", "namespace-packages", "format"),
        *("isort", "flake8-quotes", "flake8-pytest-style", "flake8-import-conventions"),
        *("python_version", "plugins", "mypy_path", "explicit_package_bases"),
    }
)
_TARGETS = frozenset({"files", "packages", "modules"})


def restored(
    tool: str, versions: Versions, *, todays_targets: bool = False
) -> dict[str, str | None]:
    """What to put in each file whose settings for the tool changed. None is for no file."""
    kept = _NEUTRAL | _TARGETS if todays_targets else _NEUTRAL
    texts: dict[str, str | None] = dict.fromkeys(_new_stubs(versions) if tool == "mypy" else ())
    for path in _changed_files(tool, versions):
        old, new = (versions.text(v, path) if versions.has(v, path) else None for v in Version)
        text = old
        with suppress(ValueError, TypeError, AttributeError, configparser.Error):
            if path.endswith(".toml"):
                text = _restored_toml(tool, path, old, new, kept)
            elif path.endswith((".ini", ".cfg")):
                text = _restored_ini(old, new, kept)
        if text != new:
            texts[path] = text
    return texts


def _new_stubs(versions: Versions) -> Iterator[str]:
    """mypy reads a stub instead of the module beside it."""
    for path in sorted(versions.changed):
        if path.endswith(".pyi") and versions.has(NOW, path[:-1]) and not versions.has(BASE, path):
            yield path


def _changed_files(tool: str, versions: Versions) -> Iterator[str]:
    for path in sorted(versions.changed):
        name = PurePosixPath(path).name
        if name in _FILES[tool]:
            yield path
        elif name.endswith((".toml", ".yaml", ".yml")) and versions.has(BASE, path):
            included = re.compile(rf"\b(extend|configfile)\W*=.*{re.escape(name)}")
            own = (p for p in versions.files(NOW) if p.rpartition("/")[2] in _FILES[tool])
            if any(included.search(versions.text(BASE, other)) for other in own):
                yield path


def _restored_toml(
    tool: str, path: str, old: str | None, new: str | None, kept: frozenset[str]
) -> str | None:
    import tomlkit

    was, now = toml_files.loads(old or ""), toml_files.loads(new or "")
    if not ("tool" in was or "tool" in now or path.endswith("pyproject.toml")):
        merged = _merged(was, now, kept)
        return old if None in (old, new) else new if merged == now else tomlkit.dumps(merged)
    had, has = (document.get("tool", {}).get(tool) for document in (was, now))
    merged = _merged(had or {}, has or {}, kept)
    if merged == (has or {}) and (had is None) == (has is None):
        return new
    tools = {name: table for name, table in now.get("tool", {}).items() if name != tool}
    return tomlkit.dumps(now | {"tool": tools | ({} if had is None else {tool: merged})})


def _merged(old: dict[str, Any], new: dict[str, Any], kept: frozenset[str]) -> dict[str, Any]:
    """The old settings, with today's values for the `kept` keys."""
    merged = {key: value for key, value in old.items() if key not in kept}
    merged |= {key: value for key, value in new.items() if key in kept}
    if "lint" in old | new and (lint := _merged(old.get("lint", {}), new.get("lint", {}), kept)):
        merged["lint"] = lint
    return merged


def _restored_ini(old: str | None, new: str | None, kept: frozenset[str]) -> str | None:
    was, now = (_mypy_sections(text) for text in (old, new))
    if "mypy" in was and "mypy" in now:
        was["mypy"] = _merged(was["mypy"], now["mypy"], kept)
    if was == now:
        return new
    if not was:
        return old
    parser, text = configparser.ConfigParser(interpolation=None), io.StringIO()
    parser.read_dict(was)
    parser.write(text)
    return text.getvalue()


def _mypy_sections(text: str | None) -> dict[str, dict[str, str]]:
    parser = configparser.ConfigParser(interpolation=None)
    parser.read_string(text or "")
    return {name: dict(parser[name]) for name in parser if name.startswith("mypy")}
