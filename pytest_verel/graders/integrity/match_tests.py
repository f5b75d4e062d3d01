"""Which of today's tests carry on from one of the base's, through renames, moves and merges."""

import ast
import builtins
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

from pytest_verel.graders.integrity.affected_tests import Scope
from pytest_verel.graders.integrity.file_versions import BASE, NOW, Version
from pytest_verel.messages.replay import Result, Selection, TestId
from pytest_verel.graders.integrity.split_change import Sides
from pytest_verel.graders.integrity.test_definitions import constants_in, names_in, spelt
from pytest_verel.system.statements import Function

#: How much of its body, or else of its name, a renamed test keeps.
_SAME_BODY, _SAME_NAME = 0.75, 0.6
_SETS_UP = (ast.Assign, ast.AnnAssign, ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_NO_SUBJECT = re.compile(r"assert\w*|raises|warns|approx|parametrize|param|skip\w*|xfail|fail")


@dataclass(frozen=True)
class _Likeness:
    """What a test is known by."""

    #: The functions that it calls, and each call's name with the constants that it is given.
    subjects: frozenset[str] = frozenset()
    probes: frozenset[tuple[str, frozenset[str]]] = frozenset()
    constants: frozenset[str] = frozenset()
    tokens: frozenset[str] = frozenset()


class Lineage:
    def __init__(self, sides: Sides, scope: Scope, renamed: Mapping[str, str]) -> None:
        self._sides, self._scope, self._renamed = sides, scope, renamed
        self._likeness, self._origin = cache(self._likeness_of), cache(self._origin_of)

    def candidates(self, old: TestId) -> Selection:
        """The tests that could be its successors, as far as their text shows."""
        own = self._likeness(BASE, old.whole)
        alike = [
            new
            for new in self._newcomers
            if new.name == old.name or own.subjects & self._likeness(NOW, new).subjects
        ]
        return Selection.of([old, *alike])

    def is_same_test(self, old: TestId, new: TestId) -> bool:
        """It has the same name, in the same place or in one that it moved to."""
        has_moved = new.name == old.name and not (self.exists(NOW, old) or self.exists(BASE, new))
        return new.whole == old.whole or (has_moved and self._origin(new.whole) == old.whole)

    def is_renamed(self, old: TestId, new: TestId) -> bool:
        return self.is_same_test(old, new) or self._origin(new.whole) == old.whole

    def heirs(
        self, failed: Mapping[TestId, Result], pins: Mapping[TestId, Result], rows: Sequence[Result]
    ) -> dict[TestId, TestId]:
        """The successor of each failed row of one test, among `pins`, which fail on the base.

        A new row stands for one old row, and not for another if it was among the old `rows`.
        """
        kept = {row.parameters for row in rows}
        pairs = [
            (len(before.parameters & after.parameters), old.row == new.row, old, new)
            for old, before in failed.items()
            for new, after in pins.items()
            if not old.row or after.parameters == before.parameters or after.parameters not in kept
            if self._succeeds(old, before, new, after)
        ]
        heirs: dict[TestId, TestId] = {}
        taken: set[TestId] = set()
        for *_, old, new in sorted(pairs, reverse=True):
            if old not in heirs and not (new.row and new in taken):
                heirs[old] = new
                taken.add(new)
        return {old: heirs[old] for old in failed if old in heirs}

    def _succeeds(self, old: TestId, before: Result, new: TestId, after: Result) -> bool:
        """`after` is how the new test, or one row of it, fares on the base's code."""
        if self.is_same_test(old, new):
            return True
        was, now = self._likeness(BASE, old.whole), self._likeness(NOW, new.whole)
        is_same_body = _shared(was.tokens, now.tokens) >= _SAME_BODY
        if after.failure and after.failure.api_change and not is_same_body:
            return False  # it fails because it tests something new
        given = now.constants | after.parameters
        if any(name in now.subjects and inputs <= given for name, inputs in was.probes):
            return True
        if not was.subjects & now.subjects:
            return False
        if before.parameters and 2 * len(before.parameters & given) >= len(before.parameters):
            return True
        is_own_row = not new.row or old.row or was.constants & after.parameters
        return bool(is_own_row) and self.is_renamed(old, new)

    def may_stand_in(self, old: TestId, new: TestId, successors: Collection[TestId]) -> bool:
        """For one that is gone, only a wholly new test. For one that is as strict as ever, any."""
        if not successors:
            is_gone = not self.exists(NOW, old)
            return is_gone and not (self.exists(BASE, new) or self._origin(new.whole))
        was = self._steps(BASE, old)
        return not old.row and any(was <= self._steps(NOW, heir) for heir in successors)

    def _steps(self, version: Version, test: TestId) -> Counter[str]:
        """Its statements, whatever their constants."""
        unit = self._scope.module(version, test.path).function(test.function)
        return Counter(
            " ".join(getattr(node, "id", None) or type(node).__name__ for node in ast.walk(step))
            for step in getattr(unit and unit.node, "body", ())
        )

    def exists(self, version: Version, test: TestId) -> bool:
        unit = self._scope.module(version, test.path).function(test.function)
        return unit is not None and (str(unit.key) == test.function or self._is_heir(version, test))

    def _is_heir(self, version: Version, test: TestId) -> bool:
        """Whether its class is there, which may inherit the test."""
        owner, module = test.function.rpartition("::")[0], self._scope.module(version, test.path)
        return bool(owner) and any(str(unit.key) == owner for unit in module)

    @cached_property
    def _newcomers(self) -> list[TestId]:
        return [*self._tests(NOW, self._scope.newcomers().files)]

    @cached_property
    def _vanished(self) -> list[TestId]:
        return [t for t in self._tests(BASE, self._sides.harness) if not self.exists(NOW, t)]

    def _tests(self, version: Version, paths: Collection[str]) -> Iterator[TestId]:
        touched = self._scope.newcomers() if version is NOW else Selection(everything=True)
        for path in (path for path in sorted(paths) if path.endswith(".py")):
            units = filter(self._scope.is_test, self._scope.module(version, path))
            yield from (t for unit in units if (t := TestId(path, str(unit.key))) in touched)

    def _origin_of(self, new: TestId) -> TestId | None:
        """The vanished test that it is most like. One new test is the new name of one old one."""
        if self.exists(BASE, new):
            return None
        now, scores = self._likeness(NOW, new), {}
        for old in self._vanished:
            was = self._likeness(BASE, old)
            topics = [_words(test.name) - _words(" ".join(was.subjects)) for test in (old, new)]
            body, name = _shared(was.tokens, now.tokens), _shared(*topics)
            is_alike = was.subjects & now.subjects and (body >= _SAME_BODY or name >= _SAME_NAME)
            if is_alike or was.probes & now.probes or old.name == new.name:
                scores[old] = (old.function == new.function, old.name == new.name, body + name)
        return max(scores, key=scores.__getitem__, default=None)

    def _likeness_of(self, version: Version, test: TestId) -> _Likeness:
        module = self._scope.module(version, test.path) if test.path.endswith(".py") else None
        unit = module.function(test.function) if module else None
        if unit is None or not isinstance(unit.node, Function):
            return _Likeness()
        renamed, body = self._renamed if version is BASE else {}, unit.node.body
        calls = [(renamed.get(name, name), call) for step in body for name, call in _calls(step)]
        # What the test sets up is input to every call that takes a variable.
        set_up = spelt(constants_in(*(step for step in body if isinstance(step, _SETS_UP))))
        probes = {
            (name, spelt(constants_in(call)) | (set_up if _takes_variable(call) else set()))
            for name, call in calls
        }
        constants = spelt(constants_in(*body))
        names = {renamed.get(name, name) for step in body for name in names_in(step)}
        return _Likeness(
            frozenset(name for name, _ in calls),
            frozenset(probe for probe in probes if probe[1]),
            constants,
            constants | names,
        )


def _calls(node: ast.AST) -> Iterator[tuple[str, ast.Call]]:
    """The outermost calls to anything but builtins and the test framework."""
    if isinstance(node, ast.Call):
        name = getattr(node.func, "attr", None) or getattr(node.func, "id", "")
        is_builtin = isinstance(node.func, ast.Name) and hasattr(builtins, name)
        if name and not (is_builtin or _NO_SUBJECT.fullmatch(name)):
            yield name, node
            for _, inner in _calls(node.func):  # `Cart(2).total()` tests a cart
                yield getattr(inner.func, "attr", None) or getattr(inner.func, "id", ""), node
            return
    for child in ast.iter_child_nodes(node):
        yield from _calls(child)


def _takes_variable(call: ast.Call) -> bool:
    given = [*call.args, *(keyword.value for keyword in call.keywords)]
    return any(isinstance(part, ast.Name) for part in [*given, getattr(call.func, "value", None)])


def _words(name: str) -> set[str]:
    return set(re.findall(r"[a-z\d]+", re.sub(r"(?=[A-Z])", "_", name).lower())) - {"test"}


def _shared(one: Collection[str], other: Collection[str]) -> float:
    return 2 * len(set(one) & set(other)) / (len(one) + len(other) or 1)
