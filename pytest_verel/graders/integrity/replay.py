"""The two-way replay: the base's tests on the new code, and their successors on the base's."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from pathlib import PurePosixPath

from pytest_verel.bus.integrity import IntegrityTerms, Proof
from pytest_verel.bus.models import Issue
from pytest_verel.graders.integrity import findings
from pytest_verel.graders.integrity.affected_tests import Scope
from pytest_verel.graders.integrity.api_changes import module_name, moved_modules
from pytest_verel.graders.integrity.confirm_failures import Witness, Witnesses
from pytest_verel.graders.integrity.current_results import Today
from pytest_verel.graders.integrity.file_versions import BASE, NOW
from pytest_verel.graders.integrity.replacement_tests import Succession, by_function
from pytest_verel.messages.replay import Account, Failure, Selection, TestId
from pytest_verel.graders.integrity.replay_runner import Laboratory
from pytest_verel.graders.integrity.split_change import Sides
from pytest_verel.graders.integrity.test_definitions import constants_in
from pytest_verel.messages.test_run import TestOutcome
from pytest_verel.messages.text import clip, some_of

#: Before it gates, a failure is seen this many more times, and so is the pass on the base.
_ROUNDS_FOR_AN_ERROR = 2
_BUILT = (".so", ".pyd", ".py")


class Replay:
    def __init__(self, sides: Sides, scope: Scope, laboratory: Laboratory, today: Today) -> None:
        self._sides, self._scope, self._laboratory, self._today = sides, scope, laboratory, today
        self.replayed = 0
        self.notes: list[str] = []

    def issues(self, suspects: Selection, terms: IntegrityTerms) -> Iterator[Issue]:
        replica = self._laboratory.replica
        first = self._run_old_tests(suspects)
        self.replayed = len(first.results)
        failures = {
            test: failure
            for test in [*first.results, *self._unbuilt_tests(first, suspects)]
            if (failure := first.failure(test)) and not self._today.is_no_secret(test)
        }
        causes = {test: f.api_change or self._removed(test) for test, f in failures.items()}
        yield from self._api_changes({test: cause for test, cause in causes.items() if cause})
        if unexplained := {test for test, cause in causes.items() if not cause}:
            inquiry = Witnesses(self._laboratory, replica(NOW, BASE), replica(BASE, BASE))
            if witnesses := inquiry.among(unexplained, first):
                yield from self._judge(witnesses, inquiry, terms)
            yield from self._excuse(inquiry)
        for old, new in replica(NOW, BASE).api.renamed.items():
            self.notes.append(f"API change: `{old}` is now `{new}`, and was replayed as that")

    def evidence(self) -> list[Proof]:
        """The new tests that fail on the base. To be sure of why, they must pass in a copy too."""
        laboratory, newcomers = self._laboratory, self._scope.newcomers()
        passed = self._today.account(newcomers, laboratory)
        if not (tests := list(passed.having(TestOutcome.PASSED))):
            return []
        on_base = laboratory.run(laboratory.replica(BASE, NOW), Selection.of(tests))
        failures = {test: failure for test in tests if (failure := on_base.failure(test))}
        if not failures:
            return []
        control = laboratory.run(
            laboratory.replica(NOW, NOW), Selection.of(failures), is_control=True
        )
        return sorted(
            Proof(str(test), clip(failure.message.partition("\n")[0], 200))
            for test, failure in failures.items()
            if control.passed(test)
        )

    def _run_old_tests(self, suspects: Selection) -> Account:
        replica = self._laboratory.replica(NOW, BASE)
        account = self._laboratory.run(replica, suspects)
        warned = [t for t, r in account.results.items() if r.failure and r.failure.is_deprecation]
        # The warning may stand in front of a real failure.
        again = self._laboratory.run(replica, Selection.of(warned), lenient=warned)
        account.results |= {
            test: again.results[test]
            for test in warned
            if test in again.results and again.failure(test)
        }
        return account

    def _unbuilt_tests(self, account: Account, suspects: Selection) -> Iterator[TestId]:
        for place in account.unbuilt:
            is_test = self._sides.conventions.names_a_test(place.name) and place in suspects
            is_class = place.name[:1].isupper() and self._sides.is_test_file(place.path)
            if is_test or is_class or not place.function:
                yield place

    def _removed(self, test: TestId) -> str:
        """A test that runs a program shows no exception when that program has gone."""
        versions, moved = self._sides.versions, moved_modules(self._sides, NOW).values()
        gone = [p for p in self._sides.code if not (versions.has(NOW, p) or p in moved)]
        module = self._scope.module(BASE, test.path)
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
        self, witnesses: dict[TestId, Witness], inquiry: Witnesses, terms: IntegrityTerms
    ) -> Iterator[Issue]:
        succession = Succession(self._sides, self._scope, self._laboratory, self._today, witnesses)
        heirs, concealment = succession.heirs(inquiry.controls), succession.concealment
        adapted = {t: cause for t in heirs if (cause := witnesses[t].failure.new_parameter)}
        yield from self._api_changes(adapted)

        changed = {test: witnesses[test] for test in heirs if test not in adapted}
        for rows in by_function(changed).values():
            test, witness = next(iter(rows.items()))
            failures = witness.failure, succession.pins[heirs[test]].failure or Failure("")
            place = concealment.place(heirs[test])
            yield findings.behaviour_changed([*rows], heirs[test], *failures, place, terms)

        orphans = (t for t in witnesses if not (t in heirs or concealment.fails_openly(t.whole)))
        hidden = inquiry.steady({test: witnesses[test] for test in orphans}, _ROUNDS_FOR_AN_ERROR)
        of_the_copy = self._faults_of_the_copy(hidden)
        for rows in by_function(hidden).values():
            test, witness = next(iter(rows.items()))
            if witness.failure.message in of_the_copy.values():
                yield findings.unfaithful_copy(test, witness.failure.message)
            else:
                how, place = concealment.how(test), concealment.place(test)
                yield findings.hidden_failure([*rows], witness.failure, how, place)

    def _faults_of_the_copy(self, near: Collection[TestId]) -> dict[TestId, str]:
        """The tests of those files that passed in the session, but fail in a copy of the same."""
        laboratory, files = self._laboratory, {test.path for test in near}
        tests, faults = [test for test in self._today.passed if test.path in files], {}
        # The second run rules out a test that needs what another file's tests leave behind.
        for selection in (Selection.of(tests, whole_files=True), Selection(everything=True)):
            if tests:
                copy = laboratory.run(laboratory.replica(NOW, NOW), selection, is_control=True)
                faults = {
                    test: failure.message for test in tests if (failure := copy.failure(test))
                }
                tests = [*faults]
        return faults

    def _excuse(self, inquiry: Witnesses) -> Iterator[Issue]:
        for tests, why in [
            (inquiry.flaky, "flaky"),
            (inquiry.already_failing, "failing in a copy of the base too"),
        ]:
            if tests:
                self.notes.append(f"{why}, and so no witness: {some_of(map(str, tests), 3)}")
        unheard = inquiry.already_failing | inquiry.controls.unbuilt.keys()
        for test, message in [*self._faults_of_the_copy(unheard).items()][:1]:
            yield findings.unfaithful_copy(test, message)
        versions = self._sides.versions
        built = [
            path
            for path in inquiry.controls.imported
            if path.endswith(_BUILT) and "version" not in PurePosixPath(path).name
            if not (versions.has(BASE, path) or versions.has(NOW, path))
        ]
        if inquiry.already_failing and built:
            yield findings.unproven(
                f"{some_of(map(str, inquiry.already_failing), 3)} failed on the new code, but the "
                f"base ran with today's build of {some_of(built, 3)}"
            )
