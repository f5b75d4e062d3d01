"""Compare what the checks of an old test saw on the base's code with what they see on the new."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pytest_verel.bus.rewrites import ValueChange
from pytest_verel.graders.integrity.record_checks import PREFIX
from pytest_verel.graders.integrity.value_differences import Differences
from pytest_verel.messages.checks import CheckKind, CheckResult, Operand
from pytest_verel.messages.replay import ReplayedTest, ReplayFailure

_LITERAL = re.compile(r"""[bru]?['"]|[-\d\[{(]|(True|False|None)$""")
_EXPECTED = re.compile(r"expect|want|golden|snapshot|^[A-Z_]+$")
_PLAIN = (CheckKind.EQUAL, CheckKind.RECORDED)


@dataclass(frozen=True)
class _BrokenCheck:
    after: CheckResult
    #: The same check on the base's code, if the test came to it there.
    before: CheckResult | None

    @property
    def changed(self) -> list[tuple[Operand, Operand]]:
        """The operands that have another value than they had."""
        pairs = zip(self.before.operands if self.before else (), self.after.operands, strict=False)
        return [(old, new) for old, new in pairs if None not in (old.text, new.text) and old != new]


class ChangedValues:
    def __init__(self, differences: Differences, before: ReplayedTest, after: ReplayedTest) -> None:
        """Both are of the same row of the old test, with its checks recorded."""
        self._differences, self._before, self._after = differences, before, after
        known = dict(_numbered(before.checks))
        failed = (
            _BrokenCheck(c, known.get(key)) for key, c in _numbered(after.checks) if c.has_failed
        )
        self._broken = [each for each in failed if not (each.before and each.before.has_failed)]

    @property
    def needs_new_checks(self) -> bool:
        """Whether a check does not spell out the whole value, as `in` and `<` do not."""
        return any(broken.after.kind not in _PLAIN for broken in self._broken)

    @property
    def has_failed(self) -> bool:
        return bool(self._broken or self._uncaught())

    @property
    def is_complete(self) -> bool:
        """Whether the test ran to its end, and every check that broke had something to show."""
        is_told = (each.after.kind in _PLAIN or each.changed for each in self._broken)
        return bool(self._broken) and all(is_told) and not self._uncaught()

    def found(self, replacement: Sequence[CheckResult] = ()) -> Iterator[ValueChange]:
        """`replacement` has the checks of the test's new form, on the base's code."""
        new_checks = [check for check in replacement if check.has_failed]
        are_parallel = len(new_checks) == len(self._broken)
        for broken in self._broken:
            actual = {new.source for _, new in broken.changed}
            alike = (
                c for c in new_checks if are_parallel or actual & {o.source for o in c.operands}
            )
            if successor := next(alike, None):
                new_checks.remove(successor)
            forms = self._forms(broken, successor, actual)
            # What a block did says more than what was asked of it. With `in`, it is the reverse.
            is_block = broken.after.kind is CheckKind.RAISES
            yield from (
                [*self._values(broken), *forms] if is_block else [*forms, *self._values(broken)]
            )
        if failure := self._uncaught():
            yield from self._cut_short(failure)

    def _forms(
        self, broken: _BrokenCheck, successor: CheckResult | None, actual: set[str]
    ) -> list[ValueChange]:
        """Contrast what a check asked for with what its successor does."""
        if broken.after.kind in _PLAIN or not (broken.before and (successor or actual)):
            return []
        old, new = _form(broken.after, actual), _form(successor, actual) if successor else "false"
        return self._differences.in_line("the check", old, new) if old != new else []

    def _values(self, broken: _BrokenCheck) -> Iterator[ValueChange]:
        check, differences = broken.after, self._differences
        if check.raised:
            yield from differences.in_line(*_lost_value(broken), check.raised)
        elif check.kind in _PLAIN:
            expected, actual = _expected_first(broken)
            yield from differences.between(actual.source, expected, actual)
        else:
            for old, new in broken.changed:
                yield from differences.between(new.source, old, new)
            if broken.before and not broken.changed:
                yield from differences.in_line(_form(check, set()), "true", "false")

    def _uncaught(self) -> ReplayFailure | None:
        """The failure that ended the test outside of any check."""
        failure, checks = self._after.failure, self._after.checks
        is_of_a_check = checks and checks[-1].has_failed and failure and not failure.statement
        is_new = failure and failure != self._before.failure
        return (
            failure
            if failure and is_new and not (is_of_a_check or PREFIX in failure.statement)
            else None
        )

    def _cut_short(self, failure: ReplayFailure) -> list[ValueChange]:
        """Contrast the exception with the value that the next check would have seen."""
        reached = dict(_numbered(self._after.checks))
        missed = next((c for key, c in _numbered(self._before.checks) if key not in reached), None)
        subject, old = failure.statement or "the test", "no error"
        if missed and missed.kind in _PLAIN:
            expected, actual = _expected_first(_BrokenCheck(missed, None))
            subject, old = actual.source, expected.text or old
        new = failure.message.partition("\n")[0]
        if error := re.fullmatch(r"(\w+): (.*)", new):
            new = f"{error[1]}({error[2]!r}) raised"
        return self._differences.in_line(subject, old, new)


def _numbered(checks: Sequence[CheckResult]) -> Iterator[tuple[tuple[str, int], CheckResult]]:
    """A check in a loop or a helper is made more than once."""
    times: Counter[str] = Counter()
    for check in checks:
        times[check.site] += 1
        yield (check.site, times[check.site]), check


def _expected_first(broken: _BrokenCheck) -> tuple[Operand, Operand]:
    """The expected side is the one that the code has no effect on, or else that looks like it."""
    left, right = broken.after.operands
    changed = [new for _, new in broken.changed]
    left_rank, right_rank = (
        (side not in changed, bool(_LITERAL.match(side.source) or _EXPECTED.search(side.source)))
        for side in (left, right)
    )
    is_left = broken.after.kind is CheckKind.RECORDED or left_rank > right_rank
    return (left, right) if is_left else (right, left)


def _lost_value(broken: _BrokenCheck) -> tuple[str, str]:
    """Return the expression that now raises, and the value that it had."""
    check, before = broken.after, broken.before
    if recorded := next((c for c in (check, before) if c and c.kind is CheckKind.RECORDED), None):
        return recorded.operands[0].source, recorded.operands[0].text or ""
    for old, new in zip(before.operands if before else (), check.operands, strict=False):
        if new.text is None and old.text is not None:
            return old.source, old.text
    return _form(check, set()), "true"


def _form(check: CheckResult, actual: set[str]) -> str:
    """Spell the check with the values of its constants and parameters in place of their names."""
    form = check.statement
    for operand in check.operands[check.kind is CheckKind.RAISES :]:
        is_name = re.fullmatch(r"\w+|.*approx\(.*", operand.source) and operand.source not in actual
        if is_name and operand.text and not operand.text.startswith("<"):
            pattern = rf"""(?<![\w.'"]){re.escape(operand.source)}(?![\w('"=])"""
            form = operand.text.join(re.split(pattern, form, maxsplit=1))
    return form
