"""Tell which rows of two runs are the same, though their ids are not.

An id may hold a UUID, the time or an address, and `case0` may name another member of a set in each
process. So rows are matched by their parameters, and then by their places.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import TypeVar

from pytest_verel.messages.replay import ReplayedTest, ReplayResults
from pytest_verel.messages.test_id import TestId

_Results = TypeVar("_Results", bound=ReplayResults)
Rows = Mapping[TestId, ReplayedTest]


def renamed(results: _Results, known: Rows, stable: Collection[TestId] = ()) -> _Results:
    """Return the results with each row under the id that it has among the `known`.

    A `stable` id is one that recurs, so a run that lacks it lacks the row.
    """
    old, new = _by_function(known), _by_function(results.tests)
    pairs: dict[TestId, TestId] = {}
    for function in old.keys() & new.keys():
        wanted = {
            t: row for t, row in old[function].items() if t in new[function] or t not in stable
        }
        pairs |= _pairs(wanted, new[function])
    # A row may have lost its id to another, and have no counterpart of its own.
    tests = {test: row for test, row in results.tests.items() if test not in pairs}
    return replace(results, tests=tests | {pairs[test]: results.tests[test] for test in pairs})


def _by_function(rows: Rows) -> dict[TestId, dict[TestId, ReplayedTest]]:
    grouped: dict[TestId, dict[TestId, ReplayedTest]] = defaultdict(dict)
    for test, row in rows.items():
        if test.row:
            grouped[test.without_row][test] = row
    return grouped


def _pairs(known: Rows, rows: Rows) -> dict[TestId, TestId]:
    """Map each of one function's rows to a known one."""
    # The session reports no parameters, so there an id is all that we have.
    pairs = {t: t for t in rows if t in known and known[t].signature in ("", rows[t].signature)}
    waiting, free = ([test for test in side if test not in pairs] for side in (known, rows))

    def likeness(old: TestId, new: TestId) -> tuple[int, ...]:
        before, after = known[old], rows[new]
        return (
            before.signature == after.signature,
            len(before.parameters & after.parameters),
            old == new,
            # Of random rows, other ones may fail each time.
            bool(before.failure and after.failure),
            -abs(before.position - after.position),
        )

    signatures = {rows[test].signature for test in free}
    for old in sorted(
        waiting, key=lambda t: (known[t].signature not in signatures, not known[t].failure)
    ):
        if free:
            pairs[best := max(free, key=lambda new: likeness(old, new))] = old
            free.remove(best)
    return pairs
