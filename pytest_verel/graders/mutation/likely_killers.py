"""Guess which tests will kill a mutant soonest. A wrong guess costs only time."""

import threading
from collections import Counter, defaultdict
from collections.abc import Collection

from pytest_verel.messages.mutation import Mutant
from pytest_verel.tracing.trace import Trace

_MOST_KILLERS, _MOST_PATHS = 5, 4


class LikelyKillers:
    def __init__(self, trace: Trace) -> None:
        self._tests, self._lock = trace.tests, threading.Lock()
        #: For each function, the lines of the mutants that each test has killed.
        self._kills: defaultdict[tuple[str, str], dict[str, list[int]]] = defaultdict(dict)

    def note(self, mutant: Mutant, killer: str) -> None:
        with self._lock:
            self._kills[mutant.path, mutant.scope].setdefault(killer, []).append(mutant.line)

    def among(self, mutant: Mutant, tests: Collection[str]) -> list[str]:
        """Return the killers of its neighbours, and then a quick test for each way through."""
        with self._lock:
            kills = self._kills[mutant.path, mutant.scope]
            # The same first tests let a control serve again, so distance counts only at 0.
            ranks = {t: (mutant.line not in lines, -len(lines)) for t, lines in kills.items()}
        killers = sorted((test for test in ranks if test in tests), key=ranks.__getitem__)
        return [*dict.fromkeys([*killers[:_MOST_KILLERS], *self._unlike(mutant, tests)])]

    def _unlike(self, mutant: Mutant, tests: Collection[str]) -> list[str]:
        """Tests that reach the same probes tend to kill the same mutants. Rare ones come first."""
        seen = {t: a for t in tests if (a := self._tests.get(t)) and mutant.probe in a.probes}
        counts = Counter(activity.probes for activity in seen.values())
        quickest: dict[frozenset[str], str] = {}
        for test in sorted(seen, key=lambda test: seen[test].seconds):
            quickest.setdefault(seen[test].probes, test)
        return [quickest[path] for path in sorted(quickest, key=counts.__getitem__)][:_MOST_PATHS]
