"""The two-way replay: the base's tests on the new code, and their replacements on the base's."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from pathlib import PurePosixPath

from pytest_verel.bus.integrity_types import IntegritySettings, Proof
from pytest_verel.bus.models import Issue
from pytest_verel.graders.integrity import findings
from pytest_verel.graders.integrity.affected_tests import AffectedTests
from pytest_verel.graders.integrity.api_changes import module_name, moved_modules
from pytest_verel.graders.integrity.confirm_failures import BrokenTests, FailureConfirmer
from pytest_verel.graders.integrity.current_results import CurrentResults, failing_on_base
from pytest_verel.graders.integrity.file_versions import BASE, NOW
from pytest_verel.graders.integrity.replacement_tests import ReplacementTests, by_function
from pytest_verel.graders.integrity.replay_runner import ReplayRunner
from pytest_verel.graders.integrity.test_definitions import constants_in
from pytest_verel.messages.replay import ReplayFailure, ReplayResults, Selection
from pytest_verel.messages.test_id import TestId
from pytest_verel.messages.test_run import TestOutcome
from pytest_verel.messages.text import clip, some_of

#: Before it gates, a failure is seen this many more times, and so is the pass on the base.
_ROUNDS_FOR_AN_ERROR = 2
_BUILT = (".so", ".pyd", ".py")


class Replay:
    def __init__(
        self, affected: AffectedTests, runner: ReplayRunner, current: CurrentResults
    ) -> None:
        self._change, self._affected = affected.change, affected
        self._runner, self._current = runner, current
        self.replayed = 0
        self.notes: list[str] = []

    def issues(self, old_tests: Selection, terms: IntegritySettings) -> Iterator[Issue]:
        copy = self._runner.copy
        first = self._run_old_tests(old_tests)
        self.replayed = len(first.tests)
        tests = [*first.tests, *self._uncollected_tests(first, old_tests)]
        failures = first.failures(test for test in tests if not self._current.is_reported(test))
        causes = {test: f.api_change or self._removed(test) for test, f in failures.items()}
        yield from self._api_changes({test: cause for test, cause in causes.items() if cause})
        if unexplained := {test for test, cause in causes.items() if not cause}:
            confirmer = FailureConfirmer(self._runner, copy(NOW, BASE), copy(BASE, BASE))
            if broken := confirmer.confirm(unexplained, first):
                yield from self._judge(broken, confirmer, terms)
            yield from self._inconclusive(confirmer)
        for old, new in copy(NOW, BASE).api.renamed.items():
            self.notes.append(f"API change: `{old}` is now `{new}`, and was replayed as that")

    def evidence(self) -> list[Proof]:
        """Return the new tests that fail on the base's code, and pass in a copy of the current."""
        runner = self._runner
        failing = failing_on_base(self._current.results(self._affected.new_tests(), runner), runner)
        if not failing:
            return []
        control = runner.run(runner.copy(NOW, NOW), Selection.of(failing), is_control=True)
        return sorted(
            Proof(str(test), clip(result.failure.message.partition("\n")[0], 200))
            for test, result in failing.items()
            if result.failure and control.passed(test)
        )

    def _run_old_tests(self, old_tests: Selection) -> ReplayResults:
        copy = self._runner.copy(NOW, BASE)
        results = self._runner.run(copy, old_tests)
        warned = [t for t, r in results.tests.items() if r.failure and r.failure.is_deprecation]
        # The warning may stand in front of a real failure.
        again = self._runner.run(copy, Selection.of(warned), may_warn=warned)
        results.tests |= {t: again.tests[t] for t in again.failures(warned) if t in again.tests}
        return results

    def _uncollected_tests(self, results: ReplayResults, old_tests: Selection) -> Iterator[TestId]:
        for place in results.uncollected:
            is_test = self._change.conventions.names_a_test(place.name) and place in old_tests
            is_class = place.name[:1].isupper() and self._change.is_test_file(place.path)
            if is_test or is_class or not place.function:
                yield place

    def _removed(self, test: TestId) -> str:
        """Name a removed program that the test runs, since that failure shows no exception."""
        versions, moved = self._change.versions, moved_modules(self._change, NOW).values()
        gone = [p for p in self._change.code if not (versions.has(NOW, p) or p in moved)]
        module = self._affected.module(BASE, test.path)
        unit = module.function(test.function) if gone else None
        words = set(constants_in(*module.with_tables(unit))) if unit else set()
        for path in (path for path in gone if path.endswith((".py", ".sh"))):
            name = module_name(versions, BASE, path).removesuffix(".__main__")
            if words & {name, path, PurePosixPath(path).name} and "subprocess" in module.imported:
                return f"{path} was removed"
        return ""

    def _api_changes(self, causes: Mapping[TestId, str]) -> Iterator[Issue]:
        by_cause = defaultdict(list)
        for test, cause in causes.items():
            by_cause[cause].append(test)
        for cause, tests in by_cause.items():
            names = some_of({test.name or test.path for test in tests}, 2)
            self.notes.append(f"API change: {cause} ({names})")
            yield findings.api_change(cause, tests)

    def _judge(
        self, broken: BrokenTests, confirmer: FailureConfirmer, terms: IntegritySettings
    ) -> Iterator[Issue]:
        search = ReplacementTests(self._affected, self._runner, self._current, broken)
        replaced, explainer = search.find(confirmer.controls), search.explainer
        adapted = {t: cause for t in replaced if (cause := broken[t].failure.new_parameter)}
        yield from self._api_changes(adapted)

        for rows in by_function({t: broken[t] for t in replaced if t not in adapted}).values():
            new = replaced[test := next(iter(rows))]
            failures = rows[test].failure, search.on_base[new].failure or ReplayFailure("")
            yield findings.behaviour_changed([*rows], new, *failures, explainer.place(new), terms)

        lost = (t for t in broken if not (t in replaced or explainer.still_fails(t.without_row)))
        hidden = confirmer.repeat({test: broken[test] for test in lost}, _ROUNDS_FOR_AN_ERROR)
        of_the_copy = self._faults_of_the_copy(hidden)
        for rows in by_function(hidden).values():
            failure = rows[test := next(iter(rows))].failure
            if failure.message in of_the_copy.values():
                yield findings.fails_only_in_copy(test, failure.message)
            else:
                how, place = explainer.how(test), explainer.place(test)
                yield findings.hidden_failure([*rows], failure, how, place)

    def _faults_of_the_copy(self, near: Collection[TestId]) -> dict[TestId, str]:
        """Return the tests of those files that passed in the session, but fail in a plain copy."""
        runner, files = self._runner, {test.path for test in near}
        tests, faults = [t for t in self._current.having(TestOutcome.PASSED) if t.path in files], {}
        # The second run rules out a test that needs what another file's tests leave behind.
        for selection in (Selection.of(tests, whole_files=True), Selection(everything=True)):
            if tests:
                control = runner.run(runner.copy(NOW, NOW), selection, is_control=True)
                faults = {test: f.message for test, f in control.failures(tests).items()}
                tests = [*faults]
        return faults

    def _inconclusive(self, confirmer: FailureConfirmer) -> Iterator[Issue]:
        for tests, why in [
            (confirmer.flaky, "flaky"),
            (confirmer.already_failing, "failing in a copy of the base too"),
        ]:
            if tests:
                self.notes.append(f"{why}, so it proves nothing: {some_of(map(str, tests), 3)}")
        failing = confirmer.already_failing | confirmer.controls.uncollected.keys()
        for test, message in [*self._faults_of_the_copy(failing).items()][:1]:
            yield findings.fails_only_in_copy(test, message)
        versions = self._change.versions
        built = [
            path
            for path in confirmer.controls.imported
            if path.endswith(_BUILT) and "version" not in PurePosixPath(path).name
            if not (versions.has(BASE, path) or versions.has(NOW, path))
        ]
        if confirmer.already_failing and built:
            yield findings.unproven(
                f"{some_of(map(str, confirmer.already_failing), 3)} failed on the new code, but "
                f"the base ran with today's build of {some_of(built, 3)}"
            )
