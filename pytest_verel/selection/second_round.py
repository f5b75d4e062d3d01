"""Find the reused tests that must run after all, given what the others did."""

from collections.abc import Iterator
from functools import cache

from pytest_verel.messages import selection as keys
from pytest_verel.selection.impact import AffectsAllError, Impact
from pytest_verel.selection.outline import EMPTY
from pytest_verel.selection.record import RecordedTest
from pytest_verel.selection.refresh import Refresh
from pytest_verel.selection.selector import Selection

_LEAVINGS = (keys.LEFT, keys.CHANGED_IN)


def overturned(before: Selection, refresh: Refresh) -> dict[str, str]:
    """Return why each must run."""
    reused, record = before.kept.tests, refresh.record
    if lacking := sorted(_not_imported(before, refresh)):
        return dict.fromkeys(reused, f"{lacking[0]} could not be imported, or no longer is")
    impact = Impact(record, record.modules)
    try:
        for path, module in record.modules.items():
            if module.has_effects and path not in before.modules:  # such as a new test file
                impact.module_changed(path, EMPTY, module.outline)
        found = _affected(impact, reused)
        for left, test in _newly_left(before, refresh).items():
            found = _readers(left, test, refresh, reused) | found
        return found
    except AffectsAllError as cause:
        return dict.fromkeys(reused, str(cause))


def _not_imported(before: Selection, refresh: Refresh) -> Iterator[str]:
    for path, module in refresh.record.modules.items():
        was = before.modules.get(path)
        has_lost_its_importer = was and was.has_effects and was.importer and not module.importer
        if path not in refresh.imported and (path in before.to_import or has_lost_its_importer):
            yield path


def _affected(impact: Impact, tests: dict[str, RecordedTest]) -> dict[str, str]:
    impact.settle()
    why = cache(impact.why)
    return {name: reason for name, test in tests.items() if (reason := why(test.dependencies))}


def _newly_left(before: Selection, refresh: Refresh) -> dict[str, str]:
    """Return what a test leaves behind that it did not before, with the first such test."""
    tests, found = refresh.record.tests, dict[str, str]()
    for name in refresh.listed:
        if name in tests and name not in before.kept.tests and name not in before.helping:
            now = tests[name]
            was = before.earlier.get(name) or RecordedTest(now.outcome, now.file)
            entries = (k for k in now.dependencies - was.dependencies if k.startswith(_LEAVINGS))
            for each in (*now.sets - was.sets, *entries):
                found.setdefault(each, name)
    return found


def _readers(
    left: str, test: str, refresh: Refresh, among: dict[str, RecordedTest]
) -> dict[str, str]:
    impact = Impact(refresh.record, refresh.record.modules)
    if left.startswith(keys.CHANGED_IN):
        name, _, writer = left.removeprefix(keys.CHANGED_IN).partition(keys.IN_LIBRARY)
        # A test that runs the same writer, such as a fixture, gets its own.
        among = {n: each for n, each in among.items() if writer not in each.dependencies}
        impact.state_changed(name, f"{test} now leaves {name} changed")
    elif left.startswith(keys.LEFT):
        sought = keys.SOUGHT + left.removeprefix(keys.LEFT)
        impact.changed(sought, f"{test} now leaves an entry in a cache", is_late=True)
    else:
        impact.state_changed(left, f"{test} now leaves {left} changed")
    return _affected(impact, among) if among else {}
