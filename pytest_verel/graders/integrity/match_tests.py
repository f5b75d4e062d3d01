"""Match the base's tests to the current ones, through renames, moves and merges."""

import ast
import builtins
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

from pytest_verel.graders.integrity.affected_tests import AffectedTests
from pytest_verel.graders.integrity.file_versions import BASE, NOW, Version
from pytest_verel.graders.integrity.test_definitions import constants_in, names_in
from pytest_verel.messages.replay import ReplayedTest, Selection, spelt
from pytest_verel.messages.test_id import TestId
from pytest_verel.tracing.syntax import Function

#: How much of its body, or else of its name, a renamed test keeps.
_SAME_BODY, _SAME_NAME = 0.75, 0.6
_SETS_UP = (ast.Assign, ast.AnnAssign, ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_NO_SUBJECT = re.compile(r"assert\w*|raises|warns|approx|parametrize|param|skip\w*|xfail|fail")


@dataclass(frozen=True)
class _Features:
    """The features by which tests are compared."""

    #: The functions that it calls, and each call's name with the constants that it is given.
    subjects: frozenset[str] = frozenset()
    usages: frozenset[tuple[str, frozenset[str]]] = frozenset()
    constants: frozenset[str] = frozenset()
    tokens: frozenset[str] = frozenset()


class TestMatcher:
    def __init__(self, affected: AffectedTests, renamed: Mapping[str, str]) -> None:
        self._change, self._affected, self._renamed = affected.change, affected, renamed
        self._features, self._origin = cache(self._features_of), cache(self._origin_of)

    def candidates(self, old: TestId) -> list[TestId]:
        """Return the tests that could replace it, as far as their text shows."""
        own = self._features(BASE, old.without_row)
        alike = [
            new
            for new in self._new_tests
            if new.name == old.name or own.subjects & self._features(NOW, new).subjects
        ]
        return [old, *alike]

    def is_same_test(self, old: TestId, new: TestId) -> bool:
        """Whether it has the same name, in the same place or in one that it moved to."""
        has_moved = new.name == old.name and not (self.exists(NOW, old) or self.exists(BASE, new))
        old, new = old.without_row, new.without_row
        return new == old or (has_moved and self._origin(new) == old)

    def is_renamed(self, old: TestId, new: TestId) -> bool:
        return self.is_same_test(old, new) or self._origin(new.without_row) == old.without_row

    def replacements(
        self,
        failed: Mapping[TestId, ReplayedTest],
        fail_on_base: Mapping[TestId, ReplayedTest],
        rows: Sequence[ReplayedTest],
    ) -> dict[TestId, TestId]:
        """Find what replaces each failed row of one test, among the tests that fail on the base.

        A new row replaces at most one old row, and only itself if it was among the old `rows`.
        """
        kept = {row.signature for row in rows}
        pairs = [
            (self._likeness(old, before, new, after), old, new)
            for old, before in failed.items()
            for new, after in fail_on_base.items()
            if not old.row or after.parameters == before.parameters or after.signature not in kept
            if self.replaces(old, before, new, after)
        ]
        replacements: dict[TestId, TestId] = {}
        taken: set[TestId] = set()
        for _, old, new in sorted(pairs, reverse=True):
            if old not in replacements and not (new.row and new in taken):
                replacements[old] = new
                taken.add(new)
        return {old: replacements[old] for old in failed if old in replacements}

    def _likeness(
        self, old: TestId, before: ReplayedTest, new: TestId, after: ReplayedTest
    ) -> tuple[int, ...]:
        shared = len(before.parameters & after.parameters)
        is_in_place = before.position == after.position
        return self.is_same_test(old, new), shared, old.row == new.row, is_in_place

    def replaces(self, old: TestId, before: ReplayedTest, new: TestId, after: ReplayedTest) -> bool:
        """Whether `new` replaces `old`. `after` is the result of `new` on the base's code."""
        if self.is_same_test(old, new):
            return True
        was, now = self._features(BASE, old.without_row), self._features(NOW, new.without_row)
        is_same_body = _shared(was.tokens, now.tokens) >= _SAME_BODY
        if after.failure and after.failure.api_change and not is_same_body:
            return False  # it fails because it tests something new
        given = now.constants | after.parameters
        if any(name in now.subjects and inputs <= given for name, inputs in was.usages):
            return True
        if not was.subjects & now.subjects:
            return False
        if before.parameters and 2 * len(before.parameters & given) >= len(before.parameters):
            return True
        is_own_row = not new.row or old.row or was.constants & after.parameters
        return bool(is_own_row) and self.is_renamed(old, new)

    def may_replace(self, old: TestId, new: TestId, current_forms: Collection[TestId]) -> bool:
        """Whether `new` could replace `old`, although their texts do not match.

        A deleted test can be replaced only by a wholly new one. A test that has kept all its
        statements can be replaced by any.
        """
        if not current_forms:
            is_gone = not self.exists(NOW, old)
            return is_gone and not (self.exists(BASE, new) or self._origin(new.without_row))
        was = self._steps(BASE, old)
        return not old.row and any(was <= self._steps(NOW, form) for form in current_forms)

    def _steps(self, version: Version, test: TestId) -> Counter[str]:
        """Its statements, whatever their constants."""
        unit = self._affected.function(version, test)
        return Counter(
            " ".join(getattr(node, "id", None) or type(node).__name__ for node in ast.walk(step))
            for step in getattr(unit and unit.node, "body", ())
        )

    def exists(self, version: Version, test: TestId) -> bool:
        """Whether that version defines the test, or at least its class, which may inherit it."""
        if (unit := self._affected.function(version, test)) is None:
            return False
        owner, module = test.function.rpartition("::")[0], self._affected.module(version, test.path)
        is_inherited = (str(each.key) == owner for each in module if owner)
        return str(unit.key) == test.function or any(is_inherited)

    @cached_property
    def _new_tests(self) -> list[TestId]:
        return [*self._tests(NOW, self._affected.new_tests().files)]

    @cached_property
    def _removed_tests(self) -> list[TestId]:
        return [t for t in self._tests(BASE, self._change.harness) if not self.exists(NOW, t)]

    def _tests(self, version: Version, paths: Collection[str]) -> Iterator[TestId]:
        touched = self._affected.new_tests() if version is NOW else Selection(everything=True)
        for path in (path for path in sorted(paths) if path.endswith(".py")):
            units = filter(self._affected.is_test, self._affected.module(version, path))
            yield from (t for unit in units if (t := TestId(path, str(unit.key))) in touched)

    def _origin_of(self, new: TestId) -> TestId | None:
        """Return the removed test that it is most like. A new test renames at most one old one."""
        if self.exists(BASE, new):
            return None
        now, scores = self._features(NOW, new), {}
        for old in self._removed_tests:
            was = self._features(BASE, old)
            topics = [_words(test.name) - _words(" ".join(was.subjects)) for test in (old, new)]
            body, name = _shared(was.tokens, now.tokens), _shared(*topics)
            is_alike = was.subjects & now.subjects and (body >= _SAME_BODY or name >= _SAME_NAME)
            if is_alike or was.usages & now.usages or old.name == new.name:
                scores[old] = (old.function == new.function, old.name == new.name, body + name)
        return max(scores, key=scores.__getitem__, default=None)

    def _features_of(self, version: Version, test: TestId) -> _Features:
        unit = self._affected.function(version, test) if test.path.endswith(".py") else None
        if unit is None or not isinstance(unit.node, Function):
            return _Features()
        renamed, body = self._renamed if version is BASE else {}, unit.node.body
        calls = [(renamed.get(name, name), call) for step in body for name, call in _calls(step)]
        # What the test sets up is input to every call that takes a variable.
        set_up = spelt(constants_in(*(step for step in body if isinstance(step, _SETS_UP))))
        usages = {
            (name, spelt(constants_in(call)) | (set_up if _takes_variable(call) else set()))
            for name, call in calls
        }
        constants = spelt(constants_in(*body))
        names = {renamed.get(name, name) for step in body for name in names_in(step)}
        return _Features(
            frozenset(name for name, _ in calls),
            frozenset(call for call in usages if call[1]),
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
