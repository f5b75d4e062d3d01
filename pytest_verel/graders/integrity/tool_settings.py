"""Put the base's settings and commands for one tool back into today's files."""

import configparser
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from pytest_verel.graders.discovery.choose_tools import find_tools
from pytest_verel.graders.discovery.files import Files
from pytest_verel.graders.discovery.invocation import Invocation
from pytest_verel.graders.integrity.file_versions import BASE, NOW, Version, Versions
from pytest_verel.graders.project_tool import ProjectTool, files_named
from pytest_verel.graders.tool import ToolGrader
from pytest_verel.system import toml_files


def restored(
    tool: ToolGrader, versions: Versions, *, todays_targets: bool = False
) -> dict[str, str | None]:
    """Return the text for each file whose settings for the tool changed. None means no file."""
    kept = {*tool.neutral_settings, *(tool.target_settings if todays_targets else ())}
    texts: dict[str, str | None] = dict.fromkeys(_new_stubs(versions) if tool.prefers_stubs else ())
    before, now = _invocations(tool, versions)
    if before is None:
        return {}
    commands = () if before == now or todays_targets else [*before, *now]
    rewritten = {path for each in commands for path in each.sources} & versions.changed
    named = {path for each in [*before, *now] for path in files_named(each)} & versions.changed
    for path in sorted({*_changed_files(tool, versions), *rewritten, *named}):
        old, new = (versions.text(v, path) if versions.has(v, path) else None for v in Version)
        text = old
        with suppress(ValueError, TypeError, AttributeError, configparser.Error):
            if path.endswith(".toml") and path not in rewritten:
                text = _restored_toml([tool.name, *tool.other_tables], path, old, new, kept)
            elif path.endswith((".ini", ".cfg")) and path not in rewritten:
                text = _restored_ini(tool.name, old, new, kept)
        if text != new:
            texts[path] = text
    return texts


def _invocations(
    tool: ToolGrader, versions: Versions
) -> tuple[Sequence[Invocation] | None, Sequence[Invocation]]:
    """Return the tool's commands on the base and now. None means that the change adopts it."""
    is_only_code = all(p.endswith(".py") and not p.endswith("noxfile.py") for p in versions.changed)
    if is_only_code or not isinstance(tool, ProjectTool):
        return [], []
    before, now = (
        find_tools(Files(versions.files(v), partial(versions.text, v), versions.prefix))
        for v in Version
    )
    old, new = (each.usage[tool.name].invocations for each in (before, now))
    return old if tool.name in before.roles or tool.name not in now.roles else None, new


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
    names: Sequence[str], path: str, old: str | None, new: str | None, kept: set[str]
) -> str | None:
    import tomlkit

    was, now = toml_files.loads(old or ""), toml_files.loads(new or "")
    if not ("tool" in was or "tool" in now or path.endswith("pyproject.toml")):
        merged = _merged(was, now, kept)
        return old if None in (old, new) else new if merged == now else tomlkit.dumps(merged)
    tools = dict(now.get("tool", {}))
    for name in names:
        had, has = was.get("tool", {}).get(name), tools.pop(name, None)
        tools |= {} if had is None else {name: _merged(had, has or {}, kept)}
    return new if tools == now.get("tool", {}) else tomlkit.dumps(now | {"tool": tools})


def _merged(old: dict[str, Any], new: dict[str, Any], kept: set[str]) -> dict[str, Any]:
    """The old settings, with today's values for the `kept` keys."""
    merged = {key: value for key, value in old.items() if key not in kept}
    merged |= {key: value for key, value in new.items() if key in kept}
    if "lint" in old | new and (lint := _merged(old.get("lint", {}), new.get("lint", {}), kept)):
        merged["lint"] = lint
    return merged


def _restored_ini(tool: str, old: str | None, new: str | None, kept: set[str]) -> str | None:
    before, today = _sections(old), _sections(new)
    was, now = ({n: each[n] for n in each if n.startswith(tool)} for each in (before, today))
    if tool in was and tool in now:
        was[tool] = _merged(was[tool], now[tool], kept)
    if was == now:
        return new
    if not (was or today.keys() - now.keys()):
        return old
    parser, text = configparser.ConfigParser(interpolation=None), io.StringIO()
    parser.read_dict({name: today[name] for name in today if name not in now} | was)
    parser.write(text)
    return text.getvalue()


def _sections(text: str | None) -> dict[str, dict[str, str]]:
    parser = configparser.ConfigParser(interpolation=None)
    parser.read_string(text or "")
    return {name: dict(parser[name]) for name in parser.sections()}
