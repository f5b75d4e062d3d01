"""Find the hunks that change a test's values, by undoing half of the candidates at a time."""

from collections.abc import Callable, Collection, Mapping, Sequence

from pytest_verel.bus.rewrites import ValueChange
from pytest_verel.graders.integrity.source_hunks import Hunk
from pytest_verel.messages.test_id import TestId

#: Each is a run of pytest.
_MAX_TRIALS = 10
_MAX_CANDIDATES = 3

#: How the values of each test function differ from the base's. One that could not run is missing.
Changes = Mapping[TestId, set[ValueChange]]


def find_causes(
    hunks: Sequence[Hunk], changes: Changes, without: Callable[[Sequence[Hunk]], Changes | None]
) -> dict[TestId, dict[Hunk, bool]]:
    """Return each test's causes, and whether each is proven. The likeliest `hunks` come first.

    `without` runs the tests with some hunks undone, or returns None if it has no more time.
    """
    if len(hunks) <= 1:
        return {test: dict.fromkeys(hunks, True) for test in changes}
    unexplained = {test: _places(values) for test, values in changes.items()}
    proven: dict[TestId, list[Hunk]] = {test: [] for test in changes}
    cleared: dict[TestId, set[Hunk]] = {test: set() for test in changes}
    pending = _halves(hunks)
    for _ in range(_MAX_TRIALS):
        if not (pending and any(unexplained.values())) or (left := without(pending[-1])) is None:
            break
        group = pending.pop()
        for test in changes.keys() & left.keys():
            before, after = _places(changes[test]), _places(left[test])
            if left[test] == changes[test]:
                cleared[test].update(group)
            elif after < before and len(group) == 1:
                proven[test] += group
                unexplained[test] &= after
        if group[1:] and any(unexplained[t] and group[0] not in cleared[t] for t in changes):
            pending += _halves(group)

    causes = {}
    for test, own in proven.items():
        others = [hunk for hunk in hunks if hunk not in own and hunk not in cleared[test]]
        candidates = (others if own else others or hunks) if unexplained[test] or not own else []
        causes[test] = dict.fromkeys(own, True) | dict.fromkeys(candidates[:_MAX_CANDIDATES], False)
    return causes


def _places(values: Collection[ValueChange]) -> set[tuple[str, str]]:
    return {(value.subject, value.old) for value in values}


def _halves(hunks: Sequence[Hunk]) -> list[Sequence[Hunk]]:
    """The first half comes last, as the top of a stack does."""
    return [hunks[len(hunks) // 2 :], hunks[: len(hunks) // 2]]
