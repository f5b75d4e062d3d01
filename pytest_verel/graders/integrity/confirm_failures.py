"""Confirm failures: find the tests that always fail in one copy, and always pass in the control."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from pytest_verel.graders.integrity.match_rows import renamed
from pytest_verel.graders.integrity.replay_copy import ReplayCopy
from pytest_verel.graders.integrity.replay_runner import ReplayRun, ReplayRunner
from pytest_verel.messages.replay import ReplayedTest, ReplayFailure, ReplayResults, Selection
from pytest_verel.messages.test_id import TestId
from pytest_verel.messages.test_run import TestOutcome


@dataclass(frozen=True)
class BrokenTest:
    failure: ReplayFailure
    #: Its result in the control.
    result: ReplayedTest
    #: Whether it passes only among the other tests of its file.
    needs_its_file: bool = False


BrokenTests = dict[TestId, BrokenTest]


def selection_of(broken: BrokenTests) -> Selection:
    selection = Selection.of(broken)
    for test in (test for test in broken if broken[test].needs_its_file):
        selection.add(test.path)
    return selection


def run_all(
    runner: ReplayRunner,
    copy: ReplayCopy,
    selection: Selection,
    *,
    is_control: bool = False,
    watched: Collection[str] = (),
) -> ReplayRun:
    """Run them, and then those that were left over.

    xdist runs nothing if its workers collect different ids, and a crash is skipped by its id.
    """
    results = runner.run(copy, selection, is_control=is_control, watched=watched)
    if unrun := results.unrun():
        results.merge(runner.run(copy, Selection.of(unrun), is_control=is_control))
    return results


class FailureConfirmer:
    def __init__(
        self,
        runner: ReplayRunner,
        changed: ReplayCopy,
        control: ReplayCopy,
        stable: Collection[TestId] = (),
    ) -> None:
        """`stable` are ids from another run, which shows that they do not vary."""
        self._runner, self._changed, self._control = runner, changed, control
        self._stable = stable
        #: Each row as it was first seen. Later runs are given the same ids.
        self._known: dict[TestId, ReplayedTest] = {}
        #: The rows that have had another id in some run.
        self.unstable: set[TestId] = set()
        #: The results of all the controls.
        self.controls = ReplayResults()
        #: The tests that prove nothing, since they fail in the control too, or only at times.
        self.already_failing: set[TestId] = set()
        self.flaky: set[TestId] = set()
        #: Those that the control does not have.
        self.uncontrolled: set[TestId] = set()

    def confirm(self, failures: Collection[TestId], first: ReplayResults) -> BrokenTests:
        """Confirm the failures of the run `first`. One may stand for a whole class or file."""
        self._known = dict(first.tests)
        control = self._run_control(self._selecting(failures))
        absent = {test for test in failures if test not in control.tests}
        self.already_failing.update(control.failures(absent))
        self.uncontrolled.update(absent.intersection(first.tests) - self.already_failing)
        found = {
            test: BrokenTest(failure, control.tests[test])
            for test, failure in first.failures(control.having(TestOutcome.PASSED)).items()
            if not failure.api_change and (test in failures or test not in first.tests)
        }
        if failed_alone := first.failures(control.having(TestOutcome.FAILED)):
            control = self._run_control(Selection.of(failed_alone, whole_files=True))
            for test, failure in failed_alone.items():
                if control.passed(test):  # a repeat will show whether it still fails in its file
                    found[test] = BrokenTest(failure, control.tests[test], needs_its_file=True)
                else:
                    self.already_failing.add(test)
        return self.repeat(found)

    def repeat(self, broken: BrokenTests, rounds: int = 1) -> BrokenTests:
        for _ in range(rounds):
            control = self._run_control(selection_of(broken))
            passing = {test: broken[test] for test in broken if control.passed(test)}
            again = self._runner.run(self._changed, selection_of(passing), may_warn=passing)
            failing = {
                test: replace(broken[test], failure=failure)
                for test, failure in self._with_known_ids(again).failures(passing).items()
                if not failure.api_change
            }
            self.flaky |= {t for t in broken.keys() - failing if not broken[t].needs_its_file}
            broken = failing
        return broken

    def other_rows(self, broken: BrokenTests) -> set[TestId]:
        """Return the rows that their selection would run too, and that their ids can rule out."""
        files = {test.path for test in broken if broken[test].needs_its_file}
        functions = {t.without_row for t in broken} - {t.without_row for t in self.unstable}
        rows = (test for test in self.controls.tests if test.without_row in functions)
        return {test for test in rows if test not in broken and test.path not in files}

    def _selecting(self, failures: Collection[TestId]) -> Selection:
        selection = Selection()
        for test in failures:
            if not (test.function or test.path in self._changed.harness_modules):
                return Selection(everything=True)  # a conftest failed, and took a folder with it
            selection.add(test.path, None if test.name[:1].isupper() else test.name)
        return selection

    def _run_control(self, selection: Selection) -> ReplayResults:
        run = run_all(self._runner, self._control, selection, is_control=True)
        self.controls.merge(results := self._with_known_ids(run))
        return results

    def _with_known_ids(self, run: ReplayResults) -> ReplayResults:
        results = renamed(run, self._known, self._stable)
        self.unstable.update(t for t, row in results.tests.items() if run.tests.get(t) is not row)
        self._known = results.tests | self._known
        return results
