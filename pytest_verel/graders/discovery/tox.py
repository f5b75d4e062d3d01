"""The commands of tox's environments, in INI or TOML. One that nothing runs cannot fail."""

import configparser
import posixpath
import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from pytest_verel.graders.discovery import ci, shell
from pytest_verel.graders.discovery.files import Command, Files, dig, is_true, listed
from pytest_verel.graders.shell_tokens import UNKNOWN

_SUBSTITUTION = re.compile(r"(?<!\$)\{([^{}]*)\}")
_FACTORS = re.compile(r"^[\w!,{}.-]+:\s+")
_MAX_NESTING = 5
_Sections = Mapping[str, Mapping[str, str]]


def commands(files: Files) -> Iterator[Command]:
    for start in files.nearby("tox.ini", "setup.cfg", "tox.toml", "pyproject.toml"):
        (path,) = start.sources
        if path.endswith(".toml"):
            table = (
                files.toml(path) if path.endswith("tox.toml") else files.toml(path, "tool", "tox")
            )
            sections = _ini(str(dig(table, "legacy_tox_ini") or "")) or _toml(table)
        else:
            sections = _ini(files.text(path))
        for name in (name for name in sections if name.partition(":")[0] == "testenv"):
            env = {**sections.get("testenv", {}), **sections[name]}
            around = replace(start, gates=_is_run(name.partition(":")[2], sections, files))
            yield from _commands(env, sections, around)


def _is_run(env: str, sections: _Sections, files: Files) -> bool:
    """Whether plain `tox` runs it, or a CI file may ask for it, by its name or its label."""
    envlist = "".join(sections.get(name, {}).get("envlist", "") for name in ("tox", "tox:tox"))
    if not (env and envlist):
        return True
    own = sections[f"testenv:{env}"].get("labels", "")
    chosen = (
        text for name in sections if "testenv" not in name for text in sections[name].values()
    )
    asked = {*re.findall(r"\w+", " ".join([*chosen, *map(files.text, ci.files_of(files))]))}
    return not asked.isdisjoint([*re.findall(r"\w+", f"{env} {own}"), "ALL"])


def _commands(env: Mapping[str, str], sections: _Sections, start: Command) -> Iterator[Command]:
    cwd = start.folder(_substituted(env.get("changedir", "."), sections, "."))
    home = posixpath.relpath(f"/{start.cwd}", f"/{cwd}")
    assigned = re.findall(r"(\w+) *= *(.*)", _substituted(env.get("setenv", ""), sections, home))
    around = replace(start, cwd=cwd, variables=dict(assigned))
    text = _substituted(env.get("commands", ""), sections, home).replace("\\\n", " ")
    for line in (_FACTORS.sub("", line.strip()) for line in text.splitlines()):
        gates = start.gates and not (line.startswith("-") or is_true(env.get("ignoreoutcome")))
        yield from shell.parse(line.lstrip("- "), replace(around, gates=gates))


def _substituted(text: str, sections: _Sections, home: str) -> str:
    def value(found: re.Match[str]) -> str:
        name, _, default = found[1].partition(":")
        if reference := re.fullmatch(r"\[(.+)\](.+)", found[1]):
            return sections.get(reference[1], {}).get(_key(reference[2]), UNKNOWN)
        known = {"toxinidir": home, "toxroot": home, "/": "/", "posargs": default}
        return (known | {"env": default.partition(":")[2] or UNKNOWN}).get(_key(name), UNKNOWN)

    for _ in range(_MAX_NESTING):
        text = _SUBSTITUTION.sub(value, text)
    return text


def _key(name: str) -> str:
    """tox takes most names with or without an underscore."""
    return name.replace("_", "").lower()


def _ini(text: str) -> _Sections:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    with suppress(configparser.Error):
        parser.read_string(text)
        return {name: {_key(k): v for k, v in parser[name].items()} for name in parser.sections()}
    return {}


def _toml(table: Any) -> _Sections:
    """Return the environments as the INI form would have them."""
    named = dig(table, "env") if isinstance(dig(table, "env"), dict) else {}
    envs = {"testenv": dig(table, "env_run_base"), **{f"testenv:{n}": named[n] for n in named}}
    envs["tox"] = {"envlist": dig(table, "env_list") or dig(table, "envlist") or ""}
    return {
        name: {_key(key): _as_text(value) for key, value in env.items()}
        for name, env in envs.items()
        if isinstance(env, dict)
    }


def _as_text(value: Any) -> str:
    if isinstance(value, dict):
        return "\n".join(f"{name}={text}" for name, text in value.items())
    if not isinstance(value, list):
        return str(value)
    return "\n".join(shlex.join(w for part in listed(line) for w in _words(part)) for line in value)


def _words(part: Any) -> list[str]:
    if isinstance(part, dict):
        return [*map(str, listed(part.get("default")))]
    return (
        str(part).removeprefix("{posargs:")[:-1].split()
        if "{posargs:" in str(part)
        else [str(part)]
    )
