"""Check resources against the rules in `rules/`, whose format the manual describes.

A condition is true, false, or None where it turns on a value that is known only after apply.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache
from importlib import resources
from typing import Any, Literal

import yaml

from pytest_verel.graders.iac.paths import Found, as_text, find
from pytest_verel.graders.iac.resources import Unknown, Violation

#: From a path to what must hold of its values.
_Clause = Mapping[str, Any]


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
    #: What must hold of the resource as it is now, for a rule about a change.
    was: _Clause | None = None

    def violations(self, kind: str, values: Any, before: Any = None) -> Iterator[Violation]:
        """Yield one for each part of a resource that breaks the rule."""
        paths = [path for types, path in self.at.items() if re.fullmatch(types, kind)]
        if paths and (self.was is None or _holds(self.was, before, before)):
            for part, trail in (found for path in paths for found in find(Found(values), path)):
                exceptions = (_holds(clause, part, values) for clause in self.unless)
                verdict = _all([_holds(self.when, part, values), *map(_not, exceptions)])
                if verdict is not False:
                    gist = self._gist(part, values)
                    yield Violation(self.id, self.message, gist, trail, bool(verdict))

    def _gist(self, part: Any, whole: Any) -> str:
        tested = {paths for clause in (self.when, *self.unless) for paths in clause}
        found = ((each, _values(each, part, whole)) for each in sorted({*tested, *self.terms}))
        return str([(paths, sorted(map(as_text, values))) for paths, values in found if values])


@cache
def rules(section: Literal["rules", "removals"] = "rules") -> list[Rule]:
    """Return the rules for what will exist, or those for what will be destroyed."""
    return [
        Rule(**rule, terms=each["terms"]) for each in _files() for rule in each.get(section, ())
    ]


@cache
def _files() -> list[Any]:
    files = sorted(resources.files(__package__).joinpath("rules").iterdir(), key=str)
    return [yaml.safe_load(file.read_bytes()) for file in files]


def _holds(clause: _Clause, part: Any, whole: Any) -> bool | None:
    return _all(_meets(_values(paths, part, whole), test) for paths, test in clause.items())


def _values(paths: str, part: Any, whole: Any) -> list[Any]:
    starts = ((whole if path[0] == "/" else part, path.lstrip("/")) for path in paths.split("|"))
    return [found.value for start, path in starts for found in find(Found(start), path)]


def _meets(values: Sequence[Any], test: Any) -> bool | None:
    ((how, wanted),) = test.items() if isinstance(test, dict) else [("any", test)]

    def matches(value: Any) -> bool | None:
        if value is Unknown.VALUE:
            return None
        text = as_text(value)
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
