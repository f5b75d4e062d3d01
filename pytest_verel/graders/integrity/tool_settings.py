"""Put the base's settings for one tool back into today's settings files."""

import configparser
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from pytest_verel.graders.integrity.file_versions import BASE, NOW, Version, Versions
from pytest_verel.graders.tool import ToolGrader
from pytest_verel.system import toml_files


def restored(
    tool: ToolGrader, versions: Versions, *, todays_targets: bool = False
) -> dict[str, str | None]:
    """Return the text for each file whose settings for the tool changed. None means no file."""
    kept = {*tool.neutral_settings, *(tool.target_settings if todays_targets else ())}
    texts: dict[str, str | None] = dict.fromkeys(_new_stubs(versions) if tool.prefers_stubs else ())
    for path in _changed_files(tool, versions):
        old, new = (versions.text(v, path) if versions.has(v, path) else None for v in Version)
        text = old
        with suppress(ValueError, TypeError, AttributeError, configparser.Error):
            if path.endswith(".toml"):
                text = _restored_toml(tool.name, path, old, new, kept)
            elif path.endswith((".ini", ".cfg")):
                text = _restored_ini(tool.name, old, new, kept)
        if text != new:
            texts[path] = text
    return texts


def _new_stubs(versions: Versions) -> Iterator[str]:
    for path in sorted(versions.changed):
        if path.endswith(".pyi") and versions.has(NOW, path[:-1]) and not versions.has(BASE, path):
            yield path


def _changed_files(tool: ToolGrader, versions: Versions) -> Iterator[str]:
    for path in sorted(versions.changed):
        is_data = path.endswith((".toml", ".yaml", ".yml"))
        if tool.is_settings_file(path):
            yield path
        elif tool.include_setting and is_data and versions.has(BASE, path):
            name = re.escape(path.rpartition("/")[2])
            included = re.compile(rf"\b{tool.include_setting}\W*=.*{name}")
            own = filter(tool.is_settings_file, versions.files(NOW))
            if any(included.search(versions.text(BASE, other)) for other in own):
                yield path


def _restored_toml(
    tool: str, path: str, old: str | None, new: str | None, kept: set[str]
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


def _merged(old: dict[str, Any], new: dict[str, Any], kept: set[str]) -> dict[str, Any]:
    """The old settings, with today's values for the `kept` keys."""
    merged = {key: value for key, value in old.items() if key not in kept}
    merged |= {key: value for key, value in new.items() if key in kept}
    if "lint" in old | new and (lint := _merged(old.get("lint", {}), new.get("lint", {}), kept)):
        merged["lint"] = lint
    return merged


def _restored_ini(tool: str, old: str | None, new: str | None, kept: set[str]) -> str | None:
    was, now = (_sections(tool, text) for text in (old, new))
    if tool in was and tool in now:
        was[tool] = _merged(was[tool], now[tool], kept)
    if was == now:
        return new
    if not was:
        return old
    parser, text = configparser.ConfigParser(interpolation=None), io.StringIO()
    parser.read_dict(was)
    parser.write(text)
    return text.getvalue()


def _sections(tool: str, text: str | None) -> dict[str, dict[str, str]]:
    parser = configparser.ConfigParser(interpolation=None)
    parser.read_string(text or "")
    return {name: dict(parser[name]) for name in parser if name.startswith(tool)}
