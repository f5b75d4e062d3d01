"""Which tests pass only after others, through something that the record cannot see.

Such a test fails when it is selected, for no fault of the change. So a test that newly fails is
tried alone on an earlier commit. If it fails there too, all tests run, and that run decides.
"""

import re
from collections.abc import Callable, Collection, Mapping

from pytest_verel.messages.test_id import TestId
from pytest_verel.messages.test_run import TestOutcome
from pytest_verel.selection.fingerprints import Fingerprints
from pytest_verel.selection.record import Record
from pytest_verel.selection.selector import Selection

# The record has one of these marks for a test, or none.
#: Its failure stands for as long as the commit that follows is checked out.
_TRIED = "tried at "
#: It fails among all tests too, with the message whose digest follows.
_FAILS = "fails with "
#: It waits for a run of all tests.
_DOUBTED = "doubted"
#: It was doubted, and then passed among all tests.
_NEEDS_OTHERS = "needs others"
_WANT_ALL = (_DOUBTED, _NEEDS_OTHERS)
#: If more test functions fail, the change has broken something, and they can wait.
_MOST_TRIED = 10

#: Runs tests by themselves on a commit. It leaves out those that it cannot run.
RunAlone = Callable[[str, list[str]], Mapping[str, TestOutcome]]


def may_lack_an_import(failure: str, loaded: Collection[str]) -> bool:
    """Another file may enter a cycle of imports at the right end, or import a submodule."""
    lacking = re.search(r"module '([\w.]+)' has no attribute '(\w+)'", failure)
    return "circular import" in failure or bool(lacking and ".".join(lacking.groups()) in loaded)


class OrderDependence:
    def __init__(self, last: Record, now: Fingerprints, head: str | None) -> None:
        def is_edited(path: str) -> bool:
            return path in last.modules and last.modules[path].sha256 != now.content(path)

        # Whoever edits a test that needs others may have mended it.
        self.marks = {
            test: mark
            for test, mark in last.order_dependence.items()
            if not (mark == _NEEDS_OTHERS and is_edited(last.tests[test].file))
        }
        self.last_commit, self._head = last.commit, head

    def why_all(self, chosen: Collection[str]) -> str | None:
        wanting = self.wanting_all(chosen)
        return f"{wanting[0]} may pass only after other tests" if wanting else None

    def wanting_all(self, tests: Collection[str]) -> list[str]:
        return sorted(test for test in self.marks.keys() & tests if self.marks[test] in _WANT_ALL)

    def note_passes(self, passed: Collection[str]) -> None:
        for test in self.marks.keys() & passed:
            if self.marks[test] == _DOUBTED:
                self.marks[test] = _NEEDS_OTHERS
            elif self.marks[test] not in (_NEEDS_OTHERS, f"{_TRIED}{self._head}"):
                del self.marks[test]

    def note_failures_among_all(self, failures: Mapping[str, str]) -> None:
        """`failures` has a digest of each test's message."""
        for test, message in failures.items():
            if self.marks.get(test) not in (_NEEDS_OTHERS, f"{_TRIED}{self._head}"):
                self.marks[test] = _FAILS + message

    def doubt(self, failures: Mapping[str, str]) -> None:
        """Leave these failures to a run of all tests, unless one has seen them already."""
        for test, message in failures.items():
            if self.marks.get(test) not in (_NEEDS_OTHERS, _FAILS + message):
                self.marks[test] = _DOUBTED

    def try_alone(self, failures: Mapping[str, str], choice: Selection, run: RunAlone) -> None:
        """Judge the failures of a run that left tests out. This may start pytest."""
        settled = (*_WANT_ALL, f"{_TRIED}{self.last_commit}")
        fresh = [t for t, m in failures.items() if self.marks.get(t) not in (*settled, _FAILS + m)]
        old = [t for t in fresh if t in choice.why and choice.why[t] not in choice.outside]
        if _functions_in(old) <= _MOST_TRIED:
            setters = [test for test in choice.why if choice.earlier[test].sets]
            tried = old + (setters if _functions_in(setters) <= _MOST_TRIED else [])
            alone = run(self.last_commit, tried) if old and self.last_commit else {}
            for test in fresh:
                fails_too = test in old and alone.get(test) is TestOutcome.FAILED
                self.marks[test] = _DOUBTED if fails_too else f"{_TRIED}{self._head}"


def _functions_in(tests: Collection[str]) -> int:
    return len({TestId.parse(test).without_row for test in tests})
