"""Report the old tests that fail on the new code, but not only there."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from pathlib import PurePosixPath

from pytest_verel.bus.models import Issue
from pytest_verel.graders.integrity import findings
from pytest_verel.graders.integrity.confirm_failures import FailureConfirmer
from pytest_verel.graders.integrity.current_results import CurrentResults
from pytest_verel.graders.integrity.file_versions import BASE, NOW, Versions
from pytest_verel.graders.integrity.match_rows import renamed
from pytest_verel.graders.integrity.replay_runner import ReplayRunner
from pytest_verel.messages.replay import ReplayFailure, ReplayResults, Selection
from pytest_verel.messages.test_id import TestId
from pytest_verel.messages.test_run import TestOutcome
from pytest_verel.messages.text import some_of

_BUILT = (".so", ".pyd", ".py")


class InconclusiveTests:
    def __init__(self, versions: Versions, runner: ReplayRunner, current: CurrentResults) -> None:
        self._versions, self._runner, self._current = versions, runner, current

    def issues(self, confirmer: FailureConfirmer, first: ReplayResults) -> Iterator[Issue]:
        """`first` is the run of the old tests on the new code."""
        near = confirmer.already_failing | confirmer.controls.uncollected.keys()
        in_their_files = self._faults_in_their_files(near)
        for test, failure in [*self._faults_in_the_suite(in_their_files).items()][:1]:
            yield findings.fails_only_in_copy(test, failure.message)
        built = [
            path
            for path in confirmer.controls.imported
            if path.endswith(_BUILT) and "version" not in PurePosixPath(path).name
            if not (self._versions.has(BASE, path) or self._versions.has(NOW, path))
        ]
        if confirmer.already_failing and built:
            yield findings.unproven(
                f"{some_of(map(str, confirmer.already_failing), 3)} failed on the new code, but "
                f"the base ran with today's build of {some_of(built, 3)}"
            )
            return
        by_file: dict[str, dict[TestId, ReplayFailure]] = defaultdict(dict)
        for test, failure in first.failures(self._silenced(confirmer, in_their_files)).items():
            by_file[test.path][test] = failure
        for failures in by_file.values():
            yield findings.fails_on_base(failures, confirmer.controls.failure(next(iter(failures))))

    def notes(self, confirmer: FailureConfirmer) -> Iterator[str]:
        for tests, why in [
            (confirmer.flaky, "flaky"),
            (confirmer.already_failing, "failing in a copy of the base too"),
        ]:
            if tests:
                yield f"{why}, so it proves nothing: {some_of(map(str, tests), 3)}"

    def faults_of_the_copy(self, near: Collection[TestId]) -> dict[TestId, ReplayFailure]:
        """Return the tests of those files that passed in the session, but fail in a plain copy."""
        return self._faults_in_the_suite(self._faults_in_their_files(near))

    def _silenced(self, confirmer: FailureConfirmer, faults: Collection[TestId]) -> list[TestId]:
        """Return the tests without a control whose failure the change has put an end to."""
        tests = sorted(confirmer.already_failing | confirmer.uncontrolled)
        now = self._current.results(Selection.of(tests), self._runner)
        failing = {test.without_row for test in [*now.having(TestOutcome.FAILED), *faults]}
        return [
            test
            for test in tests
            if not (now.failure(test) or test.without_row in failing)
            # A row that only the new code has, as for a new member of an enum, and that passes.
            if not (test in confirmer.uncontrolled and now.passed(test))
        ]

    def _faults_in_their_files(self, near: Collection[TestId]) -> dict[TestId, ReplayFailure]:
        files = {test.path for test in near}
        tests = [test for test in self._current.having(TestOutcome.PASSED) if test.path in files]
        return self._faults(tests, Selection.of(tests, whole_files=True))

    def _faults_in_the_suite(self, tests: Collection[TestId]) -> dict[TestId, ReplayFailure]:
        """Rule out the tests that need what another file's tests leave behind."""
        return self._faults(tests, Selection(everything=True))

    def _faults(
        self, tests: Collection[TestId], selection: Selection
    ) -> dict[TestId, ReplayFailure]:
        if not tests:
            return {}
        control = self._runner.run(self._runner.copy(NOW, NOW), selection, is_control=True)
        return renamed(control, self._current.rows).failures(tests)
