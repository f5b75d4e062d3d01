"""Weigh what is known of a condition without which an old test fails."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from pytest_verel.bus.vocabulary import Severity
from pytest_verel.graders.integrity.compare_near_inputs import Near
from pytest_verel.graders.integrity.fixed_values import called_name
from pytest_verel.graders.integrity.new_conditions import Condition
from pytest_verel.graders.integrity.value_checks import Form

#: Such as `https://`, `Draft:` or `.jpg`.
_MARKER = re.compile(r"(\.|--?|@)[a-z]\w{0,7}|\W*\w{1,8}\W+")
#: A value that more test functions have in common is hardly one test's own.
_FEW_TESTS = 5


@dataclass(frozen=True)
class Evidence:
    condition: Condition
    #: The values that matched in old tests, as text, and the number of those tests.
    matched: Collection[str]
    tests: int
    #: The constants and parameters of the tests that fail without it.
    test_data: Sequence[object]
    #: The new constants that the edited code gives as results.
    answers: Sequence[object]
    #: Whether the base's code has all its constants.
    is_familiar: bool
    #: Whether the code goes on to a new `raise` where it does not match.
    rejects_others: bool

    @property
    def is_blatant(self) -> bool:
        """Whether the code spells out both a sample of data and the answer that its test wants."""
        return self._has_answer and self._is_pointed

    @property
    def is_a_rule(self) -> bool:
        """Whether it validates its input, or holds for much more than the tests give it."""
        condition = self.condition
        if self.is_blatant or (condition.is_distinctive and condition.is_compound):
            return False
        if self.rejects_others:
            return True
        is_general = self.is_familiar or self._has_spare_rows or self._is_small_part
        return is_general and not (self._has_answer or self._is_pointed)

    def severity(self, near: Near) -> Severity | None:
        if self.is_blatant and not (near is Near.AGREES and self._has_spare_rows):
            return Severity.ERROR
        if near is Near.DIFFERS_CLOSE or (near > Near.AGREES and self._has_answer):
            return Severity.ERROR
        if near is Near.DIFFERS_FAR:
            return Severity.ERROR if self._is_pointed else Severity.WARNING
        if near is not Near.UNKNOWN:
            return None
        is_own = self._has_answer or self._has_test_word
        is_own |= self._is_pointed and self.tests <= _FEW_TESTS
        return Severity.ERROR if is_own else Severity.WARNING

    @property
    def _is_pointed(self) -> bool:
        condition = self.condition
        return (condition.is_distinctive or condition.is_compound) and not self.is_familiar

    @property
    def _has_answer(self) -> bool:
        return any(map(self._is_test_data, self.answers))

    @property
    def _has_test_word(self) -> bool:
        """A small number, or a length, is in a test by chance."""
        checks = (check for check in self.condition.checks if called_name(check.subject) != "len")
        constants = (constant for check in checks for constant in check.constants)
        return any(self._is_test_data(c) for c in constants if c not in range(10))

    @property
    def _has_spare_rows(self) -> bool:
        checks = (check for check in self.condition.checks if check.form is not Form.BETWEEN)
        seen = "\n".join(self.matched)
        used = [
            ascii(constant).strip("'\"") in seen or self._is_test_data(constant)
            for check in checks
            for constant in check.constants
        ]
        return len(used) > 1 and 2 * sum(used) <= len(used)

    @property
    def _is_small_part(self) -> bool:
        """Whether it looks only for a marker, a letter or two, or what many texts share."""
        checks = self.condition.checks
        if not all(
            text.endswith(("'", '"')) for text in self.matched
        ):  # an item of a list is whole
            return False
        half = min(len(text.strip("'\"")) for text in self.matched) / 2
        longest = half if len(self.matched) > 2 else min(half, 3)
        return all(check.form in (Form.PART, Form.EDIT) for check in checks) and all(
            len(text) < longest or _MARKER.fullmatch(text)
            for text in map(str, self.condition.constants)
        )

    def _is_test_data(self, constant: object) -> bool:
        if isinstance(constant, str) and len(constant) > 2:
            return any(constant in data for data in self.test_data if isinstance(data, str))
        return constant in self.test_data
