"""Read which versions of which Python packages a project asks for, in any of the usual files."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from pytest_verel.system import toml_files

#: Each package's constraints, by its canonical name. An exact one is `==` and a version.
Pins = Mapping[str, set[str]]

_LOCK = re.compile(r"(^|/)((uv|poetry|pdm|Pipfile)\.lock|pylock(\.[^/]+)?\.toml)$")
_TOML = re.compile(r"(^|/)((pyproject|pixi|hatch)\.toml|Pipfile)$")
_TEXT = re.compile(
    r"(^|[/_.-])(req(uirement)?s?|constraints?|deps|dependencies|pins)\b.*\.(txt|in|pip|lock)$"
    r"|(^|/)(setup\.(cfg|py)|tox\.ini|noxfile\.py|environment[^/]*\.ya?ml|Dockerfile[^/]*)$"
    r"|requirements[^/]*\.(txt|in)$"
)
_HOLDS_REQUIREMENTS = re.compile(r".*(dependenc.*|packages)|requires|default|develop")
_NAME = r"([A-Za-z][\w.-]*)(?:\[[^\]\n]*\])?"
_CLAUSE = r"(?:[=!~<>]=+|[<>]|(?<! )=) *\d[\w.*+!-]*"
_CONSTRAINED = re.compile(rf"""{_NAME} *\(?({_CLAUSE}(?: *, *{_CLAUSE})*|@ *\S+://[^\s"']+)""")
_BARE = re.compile(rf"""(?:^[ \t-]*|["']){_NAME} *(?:$|[;"'])""", re.MULTILINE)
_EGG = re.compile(r"(\S+://\S+)#egg=([\w.-]+)")


def is_lock(path: str) -> bool:
    return bool(_LOCK.search(path))


def holds_pins(path: str) -> bool:
    return any(pattern.search(path) for pattern in (_LOCK, _TOML, _TEXT))


def canonical(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def exactly(version: str) -> str:
    return "==" + re.sub(r"(\.0)+$", "", version)


def read_pins(files: Iterable[tuple[str, str]]) -> Pins:
    """`files` are paths and their texts."""
    pins: defaultdict[str, set[str]] = defaultdict(set)
    for path, text in files:
        for name, constraint in in_file(path, text):
            clauses = sorted(constraint.replace(" ", "").split(","))
            exact = re.fullmatch(r"=*(\d[\w.+!-]*)", ",".join(clauses))
            pins[canonical(name)].add(exactly(exact[1]) if exact else ",".join(clauses).strip("*"))
    return dict(pins)


def in_file(path: str, text: str) -> Iterator[tuple[str, str]]:
    if not (is_lock(path) or _TOML.search(path)):
        yield from _in_text(text)
        return
    with suppress(ValueError, LookupError, TypeError, AttributeError):  # its own tool will complain
        if path.endswith("Pipfile.lock"):
            yield from _in_tables(json.loads(text))
        elif is_lock(path):
            document = toml_files.loads(text)
            for package in document.get("package") or document.get("packages", ()):
                yield package["name"], _constraint(package)
        else:
            yield from _in_tables(toml_files.loads(text))


def _in_text(text: str) -> Iterator[tuple[str, str]]:
    text = re.sub(r"(?m)(^|\s)#.*|\s--hash\S+", "", text)
    yield from ((name, f"@{url}") for url, name in _EGG.findall(text))
    yield from _CONSTRAINED.findall(text)
    yield from ((name, "") for name in _BARE.findall(text))


def _in_tables(table: Mapping[str, Any], *, is_inside: bool = False) -> Iterator[tuple[str, str]]:
    for key, value in table.items():
        holds = is_inside or bool(_HOLDS_REQUIREMENTS.fullmatch(key)) or key == "sources"
        if isinstance(value, list):
            for each in value if holds else ():
                yield from _in_text(each) if isinstance(each, str) else [(key, _constraint(each))]
        elif is_inside and (constraint := _constraint(value)):
            yield key, constraint
        elif isinstance(value, dict):
            yield from _in_tables(value, is_inside=holds)


def _constraint(entry: object) -> str:
    """A package from git can change and keep its version, so there the commit counts."""
    if not isinstance(entry, dict):
        return entry if isinstance(entry, str) else ""
    places = (entry, entry.get("source"), entry.get("vcs"))
    keys = ("git", "rev", "tag", "branch", "ref", "revision", "resolved_reference", "commit-id")
    commit = [each[key] for each in places if isinstance(each, dict) for key in keys if key in each]
    return f"@{commit}" if commit else str(entry.get("version", ""))
