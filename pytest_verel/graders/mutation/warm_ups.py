"""Choose what to run once, so that each mutant's fork need not pay for it again."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from statistics import median

from pytest_verel.messages.mutation import Mutant
from pytest_verel.messages.test_id import file_of
from pytest_verel.messages.trial import TrialRequest
from pytest_verel.tracing.trace import Effect, Trace

#: One more server costs about this much.
_LEAST_SECONDS = 0.03
#: A first test costs a trial, and saves only a part of each later one.
_LEAST_MUTANTS = 3


def warm_ups(trace: Trace, reaching: Mapping[Mutant, Sequence[str]]) -> list[TrialRequest]:
    """Each goes on from the one before. `reaching` has each mutant's tests, in order."""
    quiet = {t for t, seen in trace.tests.items() if not (seen.effects or t in trace.failed)}
    if Effect.SHARES in trace.start.effects or not reaching:  # a server's data is no fork's own
        return []
    return [*filter(None, [_set_up(trace, reaching, quiet), _first_test(trace, reaching, quiet)])]


def _set_up(
    trace: Trace, reaching: Mapping[Mutant, Sequence[str]], quiet: Collection[str]
) -> TrialRequest | None:
    """Choose the session's fixtures that the mutants' tests would spend most time on."""
    files = Counter(file_of(tests[0]) for tests in reaching.values())
    costly = [s for s in trace.set_ups if s.test in quiet and s.seconds >= _LEAST_SECONDS]
    savings = {s.seconds * sum(files[file] for file in s.files): s for s in reversed(costly)}
    if not (most := max(savings, default=0)):
        return None
    return TrialRequest((savings[most].test,), warms_up=True, fixtures=savings[most].fixtures)


def _first_test(
    trace: Trace, reaching: Mapping[Mutant, Sequence[str]], quiet: Collection[str]
) -> TrialRequest | None:
    """Choose a test that is like the mutants' own, but reaches few of them.

    It pays for what any first test does: lazy imports, routes, templates and compiled queries.
    """
    firsts = [tests[0] for tests in reaching.values()]
    position = {test: index for index, test in enumerate(trace.suite)}
    start, files = min(map(position.__getitem__, firsts)), set(map(file_of, firsts))
    longest = _LEAST_SECONDS + 2 * median(trace.tests[test].seconds for test in firsts)
    mutants = Counter(mutant.probe for mutant in reaching)

    def served(test: str) -> int:
        return len(reaching) - sum(mutants[probe] for probe in trace.tests[test].probes)

    def merit(test: str) -> tuple[int, bool, int]:
        weight = 2 if file_of(test) in files else 1
        return weight * served(test), position[test] < start, -abs(position[test] - start)

    quick = (t for t in trace.suite if t in quiet and trace.tests[t].seconds <= longest)
    best = max((test for test in quick if served(test) >= _LEAST_MUTANTS), key=merit, default=None)
    return TrialRequest((best,), warms_up=True) if best else None
