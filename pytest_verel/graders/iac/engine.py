"""Check resources against the rules in `rules/`, whose format the manual describes.

A condition is true, false, or None where it turns on a value that is known only after apply.
"""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache
from importlib import resources
from itertools import islice
from typing import Any

import yaml

from pytest_verel.errors import ToolError
from pytest_verel.graders.iac.resources import Unknown

#: From a path to what must hold of its values.
_Clause = Mapping[str, Any]
#: YAML's aliases can make a small file hold endlessly many.
_MAX_VALUES = 100_000


@dataclass(frozen=True)
class Rule:
    id: str
    message: str
    #: From a pattern of types to the path of the parts that it looks at.
    at: Mapping[str, str]
    when: _Clause
    fails: Mapping[str, Any]
    passes: Mapping[str, Any]
    #: The paths that say who is granted what, and where.
    terms: Sequence[str]
    unless: Sequence[_Clause] = ()

    def parts(self, kind: str, values: Any) -> Iterator[tuple[Any, bool | None]]:
        """Yield each part of a resource that breaks the rule, and whether that is certain."""
        for path in (path for types, path in self.at.items() if re.fullmatch(types, kind)):
            for part in _at(values, path):
                exceptions = (_holds(clause, part, values) for clause in self.unless)
                verdict = _all([_holds(self.when, part, values), *map(_not, exceptions)])
                if verdict is not False:
                    yield part, verdict

    def gist(self, part: Any, whole: Any) -> str:
        """Return the values that identify this grant, for its fingerprint."""
        tested = {paths for clause in (self.when, *self.unless) for paths in clause}
        found = ((each, _values(each, part, whole)) for each in sorted({*tested, *self.terms}))
        return str([(paths, sorted(map(_text, values))) for paths, values in found if values])


@cache
def rules() -> list[Rule]:
    files = sorted(resources.files(__package__).joinpath("rules").iterdir(), key=str)
    rule_files = (yaml.safe_load(file.read_bytes()) for file in files)
    return [Rule(**rule, terms=each["terms"]) for each in rule_files for rule in each["rules"]]


def _holds(clause: _Clause, part: Any, whole: Any) -> bool | None:
    return _all(_meets(_values(paths, part, whole), test) for paths, test in clause.items())


def _values(paths: str, part: Any, whole: Any) -> list[Any]:
    found = (_at(whole if path[0] == "/" else part, path.lstrip("/")) for path in paths.split("|"))
    return [value for each in found for value in each]


def _text(value: Any) -> str:
    return ("{...}" if value else "{}") if isinstance(value, dict) else str(value)


def _meets(values: Sequence[Any], test: Any) -> bool | None:
    ((how, wanted),) = test.items() if isinstance(test, dict) else [("any", test)]

    def matches(value: Any) -> bool | None:
        if value is Unknown.VALUE:
            return None
        text = _text(value)
        if how == "grants":
            return any(fnmatchcase(action.lower(), text.lower()) for action in wanted)
        return bool(re.fullmatch(str(wanted), text, re.IGNORECASE))

    results = [*map(matches, values)]
    if how == "all":
        return _all(results) if results else False
    none = _all(map(_not, results))
    return none if how == "none" else _not(none)


def _all(results: Iterable[bool | None]) -> bool | None:
    found = {*results}
    return False if False in found else None if None in found else True


def _not(result: bool | None) -> bool | None:
    return None if result is None else not result


def _at(value: Any, path: str) -> list[Any]:
    found = [*islice(_walk(value, path.split(".") if path else []), _MAX_VALUES + 1)]
    if len(found) > _MAX_VALUES:
        raise ToolError(f"a resource has over {_MAX_VALUES:,} values at {path}")
    return found


def _walk(value: Any, steps: Sequence[str], depth: int = 0) -> Iterator[Any]:
    """Yield the values at a path, going into each item of a list and into JSON strings."""
    if isinstance(value, str) and steps and value.strip():
        try:
            value = json.loads(value)
        except (ValueError, RecursionError):
            value = Unknown.VALUE  # so what it grants cannot be told
    if isinstance(value, list):
        for item in value if depth < 3 else ():
            yield from _walk(item, steps, depth + 1)
    elif value is Unknown.VALUE or not steps:
        yield from [] if value is None or value == "" else [value]
    elif isinstance(value, dict):
        step, *rest = steps
        for inner in _step(value, step):
            yield from _walk(inner, rest)


def _step(table: Mapping[Any, Any], step: str) -> list[Any]:
    if step == "~":
        return [*table]
    if step == "=":
        return [it if it is Unknown.VALUE else f"{key}={_text(it)}" for key, it in table.items()]
    return [inner for key, inner in table.items() if step in ("*", key)]
