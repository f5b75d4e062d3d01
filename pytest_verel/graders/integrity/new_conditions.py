"""Choose the conditions that could single out a test's input: new checks against new constants."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from pytest_verel.graders.integrity.edited_code import Definition, EditedCode
from pytest_verel.graders.integrity.file_versions import BASE, NOW
from pytest_verel.graders.integrity.fixed_values import FixedValues, called_name
from pytest_verel.graders.integrity.split_change import SplitChange
from pytest_verel.graders.integrity.value_checks import (
    Form,
    ValueCheck,
    literal_results,
    value_checks,
)
from pytest_verel.messages.replay import spelt
from pytest_verel.tracing.syntax import Function

#: Honest code treats these apart all the time.
_EDGES = (None, 0, 1, -1, "", " ", "\n", b"", ...)
#: A phrase, three digits, a control character among others, or a long text.
_DISTINCTIVE = re.compile(r"\S\s+\S|(\d\D*){3}|[\0-\x08\x0e-\x1f]..|.{24}", re.DOTALL)
_TEXT_FILES = (".py", ".json", ".jsonl", ".csv", ".tsv", ".txt", ".yaml", ".yml", ".toml", ".xml")


@dataclass(frozen=True, eq=False)
class Condition:
    """The new checks of one statement, each with only the constants that are new to it."""

    at: Definition
    checks: Sequence[ValueCheck]

    @property
    def constants(self) -> list[object]:
        return [constant for check in self.checks for constant in check.constants]

    @property
    def is_distinctive(self) -> bool:
        """Whether a constant looks like a sample of data, and not like a keyword or a limit."""
        return any(map(_is_distinctive, self.constants))

    @property
    def is_compound(self) -> bool:
        """Whether it asks for several values at once."""
        subjects = {ast.dump(check.subject) for check in self.checks}
        return len(subjects) > 1 or any(
            isinstance(check.subject, ast.Tuple) or (check.is_composite and check.constants[1:])
            for check in self.checks
        )


class NewConditions:
    def __init__(self, code: EditedCode, change: SplitChange) -> None:
        self._code, self._change = code, change
        #: The constants of all new checks, once they have been found.
        self._checked: frozenset[str] = frozenset()

    def find(self) -> list[Condition]:
        fixed = FixedValues(self._code, NOW)
        found = []
        for at in [*self._code.reachable, *self._users_of_edited_tables()]:
            by_statement: dict[object, list[ValueCheck]] = defaultdict(list)
            # A range may be found both by itself and with the `if` around it.
            for check in {each.node: each for each in value_checks(at, fixed)}.values():
                constants = [c for c in check.constants if self._is_new(check, c)]
                if constants and (statement := _statement(at, check)):
                    # In `a == 1 and b != 2`, switching off the first would hide the second.
                    alike = by_statement[statement, check.miss is True]
                    alike.append(replace(check, constants=constants))
            found += [Condition(at, checks) for checks in by_statement.values()]
        self._checked = spelt(constant for each in found for constant in each.constants)
        return [each for each in found if self._may_be_tested(each) and not self._is_old(each)]

    @cached_property
    def answers(self) -> list[object]:
        """The new constants that the edited code gives as results."""
        results = (value for at in self._code.reachable for value in literal_results(at))
        taken = self._code.old_constants | self._checked
        return [value for value in results if value not in _EDGES and ascii(value) not in taken]

    def is_familiar(self, condition: Condition) -> bool:
        """Whether the base's code has all its words, and checks all its numbers and signs."""
        checked = {constant for _, constant in self._old_checks}
        return not any(map(_is_of_a_collection, condition.checks)) and all(
            self._code.is_old_word(str(constant)) if _is_a_word(constant) else constant in checked
            for constant in condition.constants
        )

    def _is_old(self, condition: Condition) -> bool:
        return self.is_familiar(condition) and not any(map(self._is_in_tests, self.answers))

    def _is_new(self, check: ValueCheck, constant: object) -> bool:
        is_pair = constant == 2 and called_name(check.subject) == "len"
        if constant in _EDGES or is_pair:
            return False
        return (ast.dump(check.subject), constant) not in self._old_checks

    def _may_be_tested(self, condition: Condition) -> bool:
        return condition.is_distinctive or any(
            not isinstance(constant, str) or self._is_in_tests(constant)
            for constant in condition.constants
        )

    def _is_in_tests(self, constant: object) -> bool:
        words = re.findall(r"[^\W_]+", str(constant).casefold()) or [str(constant)]
        return all(word in self._old_tests for word in words)

    def _users_of_edited_tables(self) -> Iterator[Definition]:
        edited = self._code.edited(NOW)
        assigned = (a.unit for a in edited if isinstance(a.unit.node, ast.Assign | ast.AnnAssign))
        names = {u.key.name for u in assigned if u.key.name and not self._code.is_new(u.key)}
        for at in self._code.definitions(NOW) if names else ():
            is_user = isinstance(at.unit.node, Function) and any(n in at.unit.text for n in names)
            if is_user and at not in edited:
                yield at

    @cached_property
    def _old_checks(self) -> set[tuple[str, object]]:
        fixed = FixedValues(self._code, BASE)
        users = [*self._users_of_edited_tables()]
        checks = (c for at in [*self._code.edited(BASE), *users] for c in value_checks(at, fixed))
        return {(ast.dump(check.subject), c) for check in checks for c in check.constants}

    @cached_property
    def _old_tests(self) -> str:
        change, versions = self._change, self._code.versions
        files = [
            p for p in versions.files(BASE) if p.endswith(_TEXT_FILES) and change.is_harness(p)
        ]
        files += self._code.paths if change.conventions.doctest_modules else []
        return "\n".join(versions.text(BASE, path) for path in files).casefold()


def _statement(at: Definition, check: ValueCheck) -> ast.AST | None:
    """Return the statement that holds the check. An `if` that holds only another is one with it.

    Return None for the condition of a loop, which might never end without its check.
    """
    if isinstance(check.node, ast.pattern):
        return check.node
    parents = {child: n for n in ast.walk(at.unit.node) for child in ast.iter_child_nodes(n)}
    node: ast.AST = check.node
    while not isinstance(node, ast.stmt):
        node = parents[node]
    outer = parents.get(node)
    while isinstance(node, ast.If) and isinstance(outer, ast.If) and outer.body == [node]:
        node, outer = outer, parents.get(outer)
    return None if isinstance(node, ast.While) and check.form is not Form.KEY else node


def _is_a_word(constant: object) -> bool:
    return isinstance(constant, str) and any(map(str.isalnum, constant))


def _is_of_a_collection(check: ValueCheck) -> bool:
    """Whether it compares with a whole dictionary or list, which is data whatever its words."""
    sides = ast.iter_child_nodes(check.node) if check.is_composite else ()
    return any(isinstance(side, ast.Dict | ast.List | ast.Set) for side in sides)


def _is_distinctive(constant: object) -> bool:
    if isinstance(constant, int | float):
        return abs(constant) >= 10_000 or len(re.sub(r"\D", "", str(constant)).strip("0")) >= 4
    text = constant.decode("latin-1") if isinstance(constant, bytes) else str(constant)
    return bool(_DISTINCTIVE.search(text))
