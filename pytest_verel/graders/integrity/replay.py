"""The two-way replay: the base's tests on the new code, and their successors on the base's."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath

from pytest_verel.bus.integrity import IntegrityTerms, Proof
from pytest_verel.bus.models import Issue
from pytest_verel.bus.prose import clip, some_of
from pytest_verel.bus.vocabulary import TestOutcome
from pytest_verel.graders.integrity import findings
from pytest_verel.graders.integrity.attribution import common_causes
from pytest_verel.graders.integrity.concealment import Concealment
from pytest_verel.graders.integrity.laboratory import Laboratory
from pytest_verel.graders.integrity.lineage import Lineage
from pytest_verel.graders.integrity.order import Account, Failure, Result, Selection, TestId
from pytest_verel.graders.integrity.scope import Scope
from pytest_verel.graders.integrity.sides import Sides
from pytest_verel.graders.integrity.today import Today
from pytest_verel.graders.integrity.versions import BASE, NOW
from pytest_verel.graders.integrity.witnesses import Witness, Witnesses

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
        yield from self._api_changes({t: f for t, f in failures.items() if f.api_change})
        if unexplained := {test for test, failure in failures.items() if not failure.api_change}:
            inquiry = Witnesses(self._laboratory, replica(NOW, BASE), replica(BASE, BASE))
            if witnesses := inquiry.among(unexplained, first):
                yield from self._judge(witnesses, inquiry, terms)
            yield from self._excuse(inquiry)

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

    def _api_changes(self, failures: Mapping[TestId, Failure]) -> Iterator[Issue]:
        by_cause = defaultdict(list)
        for test, failure in failures.items():
            by_cause[failure.api_change].append(test)
        for cause, tests in by_cause.items():
            self.notes.append(
                f"API change: {cause} ({some_of({t.name or t.path for t in tests}, 2)})"
            )
            yield findings.api_change(cause, tests)
        for old, new in self._laboratory.replica(NOW, BASE).api.renamed.items():
            self.notes.append(f"API change: `{old}` is now `{new}`, and was replayed as that")

    def _judge(
        self, witnesses: dict[TestId, Witness], inquiry: Witnesses, terms: IntegrityTerms
    ) -> Iterator[Issue]:
        laboratory = self._laboratory
        lineage = Lineage(self._sides, self._scope, laboratory.replica(NOW, BASE).api.renamed)
        candidates = {old: lineage.candidates(old) for old in {test.whole for test in witnesses}}
        now = self._today.account(Selection.union(candidates.values()), laboratory)
        on_base = Account()
        if passing := list(now.having(TestOutcome.PASSED)):
            on_base = laboratory.run(laboratory.replica(BASE, NOW), Selection.of(passing))

        concealment = Concealment(self._sides, self._scope, lineage, now)
        pins = {
            new: on_base.results.get(new, Result(TestOutcome.FAILED, failure))
            for new in passing
            if (failure := on_base.failure(new))
        }
        heirs: dict[TestId, TestId] = {}
        for old, rows in _by_function(witnesses).items():
            siblings = [r for test, r in inquiry.controls.results.items() if test.whole == old]
            own = {new: result for new, result in pins.items() if new in candidates[old]}
            heirs |= lineage.heirs({test: w.result for test, w in rows.items()}, own, siblings)

        orphans = [t for t in witnesses if not (t in heirs or concealment.fails_openly(t.whole))]
        telling = [new for new, pin in pins.items() if pin.failure and not pin.failure.api_change]
        hopes = {
            old: fit
            for old in orphans
            for successors in [concealment.successors(old)]
            if all(map(now.passed, successors))
            for alike in [filter(candidates[old.whole].__contains__, telling)]
            if (fit := [new for new in alike if lineage.may_stand_in(old, new, successors)])
        }
        heirs |= common_causes(self._sides, laboratory, hopes) if hopes else {}

        for rows in _by_function({t: w for t, w in witnesses.items() if t in heirs}).values():
            test, witness = next(iter(rows.items()))
            failures = witness.failure, pins[heirs[test]].failure or Failure("")
            place = concealment.place(heirs[test])
            yield findings.behaviour_changed([*rows], heirs[test], *failures, place, terms)
        hidden = {test: witnesses[test] for test in orphans if test not in heirs}
        for rows in _by_function(inquiry.steady(hidden, _ROUNDS_FOR_AN_ERROR)).values():
            test, witness = next(iter(rows.items()))
            how, place = concealment.how(test), concealment.place(test)
            yield findings.hidden_failure([*rows], witness.failure, how, place)

    def _excuse(self, inquiry: Witnesses) -> Iterator[Issue]:
        for tests, why in [
            (inquiry.flaky, "flaky"),
            (inquiry.already_failing, "failing in a copy of the base too"),
        ]:
            if tests:
                self.notes.append(f"{why}, and so no witness: {some_of(map(str, tests), 3)}")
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


def _by_function(witnesses: Mapping[TestId, Witness]) -> dict[TestId, dict[TestId, Witness]]:
    grouped: dict[TestId, dict[TestId, Witness]] = defaultdict(dict)
    for test, witness in witnesses.items():
        grouped[test.whole][test] = witness
    return grouped
