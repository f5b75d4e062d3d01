"""Find the hunks that change a test's values, by undoing half of the candidates at a time."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import islice

from pytest_verel.bus.rewrites import ValueChange
from pytest_verel.graders.integrity.source_hunks import Hunk
from pytest_verel.messages.test_id import TestId

#: Each is a run of pytest.
_MAX_TRIALS = 10
_MAX_CANDIDATES = 3
_QUICK_RUN_SECONDS = 3

#: How the values of each test function differ from the base's. One that could not run is missing.
Changes = Mapping[TestId, set[ValueChange]]
#: Runs the tests once for each group, with its hunks undone. It returns none when out of time.
Without = Callable[[Sequence[Sequence[Hunk]]], Sequence[Changes]]


def affordable_trials(run_seconds: float, suite_seconds: float) -> int:
    """A cause only explains a finding, so slow runs get half the time that the tests took."""
    if run_seconds < _QUICK_RUN_SECONDS:
        return _MAX_TRIALS
    return min(_MAX_TRIALS, int(suite_seconds / 2 / run_seconds))


def find_causes(
    hunks: Sequence[Hunk],
    changes: Changes,
    without: Without,
    jobs: int = 1,
    trials: int = _MAX_TRIALS,
) -> dict[TestId, dict[Hunk, bool]]:
    """Return each test's causes, and whether each is proven. The likeliest `hunks` come first.

    Spare `jobs` try what is likely to come next, so their number has no bearing on the result.
    """
    if len(hunks) <= 1:
        return {test: dict.fromkeys(hunks, True) for test in changes}
    unexplained = {test: _places(values) for test, values in changes.items()}
    proven: dict[TestId, list[Hunk]] = {test: [] for test in changes}
    cleared: dict[TestId, set[Hunk]] = {test: set() for test in changes}
    pending, tried = _halves(tuple(hunks)), dict[tuple[Hunk, ...], Changes]()
    for trials_left in range(trials, 0, -1):
        if not (pending and any(unexplained.values())):
            break
        if pending[-1] not in tried:
            untried = (group for group in _upcoming(pending) if group not in tried)
            groups = [*islice(untried, min(jobs, trials_left))]
            tried.update(zip(groups, without(groups), strict=False))
        if (left := tried.get(group := pending.pop())) is None:
            break
        for test in changes.keys() & left.keys():
            before, after = _places(changes[test]), _places(left[test])
            if left[test] == changes[test]:
                cleared[test].update(group)
            elif after < before and len(group) == 1:
                proven[test] += group
                unexplained[test] &= after
        if group[1:] and any(unexplained[t] and group[0] not in cleared[t] for t in changes):
            pending += _halves(group)
    return {t: _causes(hunks, proven[t], cleared[t], not unexplained[t]) for t in changes}


def _causes(
    hunks: Sequence[Hunk], proven: list[Hunk], cleared: set[Hunk], is_explained: bool
) -> dict[Hunk, bool]:
    others = [hunk for hunk in hunks if hunk not in proven and hunk not in cleared]
    candidates = ([] if is_explained else others) if proven else others or hunks
    return dict.fromkeys(proven, True) | dict.fromkeys(candidates[:_MAX_CANDIDATES], False)


def _places(values: Collection[ValueChange]) -> set[tuple[str, str]]:
    return {(value.subject, value.old) for value in values}


def _upcoming(pending: Sequence[tuple[Hunk, ...]]) -> Iterator[tuple[Hunk, ...]]:
    """Yield the groups in the order of their trials, if each were to hold a cause."""
    for group in reversed(pending):
        yield group
        yield from _upcoming(_halves(group) if group[1:] else [])


def _halves(hunks: tuple[Hunk, ...]) -> list[tuple[Hunk, ...]]:
    """The first half comes last, as the top of a stack does."""
    return [hunks[len(hunks) // 2 :], hunks[: len(hunks) // 2]]
