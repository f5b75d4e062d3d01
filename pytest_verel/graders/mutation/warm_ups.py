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
_MOST_CANDIDATES = 200
#: If a warm-up is taken from later in the suite, a survivor's tests run again without it.
MOST_TESTS_OUT_OF_ORDER = 8


def warm_ups(trace: Trace, reaching: Mapping[Mutant, Sequence[str]]) -> list[TrialRequest]:
    """Each goes on from the one before. `reaching` has each mutant's tests, in order."""
    # A server's data is no fork's own, unless it is in a test database that can be copied.
    is_django = any("django_db_setup" in each.fixtures for each in trace.set_ups)
    barring = ~Effect.SHARES if is_django else ~Effect.NONE
    if Effect.SHARES in trace.start.effects & barring or not reaching:
        return []
    quiet = {t for t, seen in trace.tests.items() if not seen.effects & barring} - trace.failed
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
    position = {test: index for index, test in enumerate(trace.suite)}
    firsts = [tests[0] for tests in reaching.values()]
    start, files = min(map(position.__getitem__, firsts)), set(map(file_of, firsts))
    longest = _LEAST_SECONDS + 2 * median(trace.tests[test].seconds for test in firsts)

    def served(test: str) -> int:
        return sum(
            mutant.probe not in trace.tests[test].probes
            and (position[test] < position[tests[0]] or len(tests) <= MOST_TESTS_OUT_OF_ORDER)
            for mutant, tests in reaching.items()
        )

    quick = (t for t in trace.suite if t in quiet and trace.tests[t].seconds <= longest)
    near = sorted(quick, key=lambda test: abs(position[test] - start))[:_MOST_CANDIDATES]
    counts = {test: number for test in near if (number := served(test)) >= _LEAST_MUTANTS}

    def merit(test: str) -> tuple[int, bool]:
        return counts[test] * (2 if file_of(test) in files else 1), position[test] < start

    return TrialRequest((max(counts, key=merit),), warms_up=True) if counts else None
