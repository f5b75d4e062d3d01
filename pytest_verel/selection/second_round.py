"""Find the reused tests that must run after all, given what the others did."""

from collections.abc import Iterator
from functools import cache

from pytest_verel.messages import selection as keys
from pytest_verel.selection.impact import AffectsAllError, Impact
from pytest_verel.selection.outline import EMPTY
from pytest_verel.selection.record import Record, RecordedTest
from pytest_verel.selection.refresh import Refresh
from pytest_verel.selection.selector import Selection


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
        ran = (name for name in refresh.listed if name in record.tests and name not in reused)
        writers = [
            n for n in ran if n not in before.helping and _note_writes(n, before, record, impact)
        ]
        later = _after(writers[0], reused, refresh) if writers else {}
        return _affected(impact, later) | found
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


def _note_writes(name: str, before: Selection, record: Record, impact: Impact) -> bool:
    """Return whether that test leaves something behind which it did not before."""
    now = record.tests[name]
    was = before.earlier.get(name) or RecordedTest(now.outcome, now.file)
    states = now.sets - was.sets
    for state in states:
        impact.state_changed(state, f"{name} now leaves {state} changed")
    entries = [key for key in now.dependencies - was.dependencies if key.startswith(keys.LEFT)]
    for entry in entries:
        sought = keys.SOUGHT + entry.removeprefix(keys.LEFT)
        impact.changed(sought, f"{name} now leaves an entry in a cache", is_late=True)
    return bool(states or entries)


def _after(first: str, tests: dict[str, RecordedTest], refresh: Refresh) -> dict[str, RecordedTest]:
    """Leave out those that a full run has before it, which would now fail for no fault."""
    record, earlier = refresh.record, set(refresh.listed[: refresh.listed.index(first)])
    if not record.is_in_path_order:
        return tests
    start = record.tests[first].file.split("/")
    return {n: t for n, t in tests.items() if n not in earlier and t.file.split("/") >= start}
