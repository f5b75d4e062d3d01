"""The two-way replay: the base's tests on the new code, and their replacements on the base's."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from pathlib import PurePosixPath

from pytest_verel.bus.fingerprints import stamp
from pytest_verel.bus.integrity_types import INTEGRITY, IntegritySettings, Proof
from pytest_verel.bus.models import Issue
from pytest_verel.graders.integrity import findings
from pytest_verel.graders.integrity.affected_tests import AffectedTests
from pytest_verel.graders.integrity.api_changes import module_name, moved_modules
from pytest_verel.graders.integrity.confirm_failures import BrokenTests, FailureConfirmer, run_all
from pytest_verel.graders.integrity.current_results import CurrentResults, failing_on_base
from pytest_verel.graders.integrity.explain_hidden import HidingExplainer
from pytest_verel.graders.integrity.file_versions import BASE, NOW
from pytest_verel.graders.integrity.inconclusive import InconclusiveTests
from pytest_verel.graders.integrity.match_rows import renamed
from pytest_verel.graders.integrity.match_tests import TestMatcher
from pytest_verel.graders.integrity.new_constraints import refusing_migration
from pytest_verel.graders.integrity.replacement_tests import ReplacementTests, by_function
from pytest_verel.graders.integrity.replay_runner import ReplayRun, ReplayRunner
from pytest_verel.graders.integrity.rewrites import Rewrites
from pytest_verel.graders.integrity.test_definitions import constants_in
from pytest_verel.messages.replay import ReplayResults, Selection
from pytest_verel.messages.test_id import TestId
from pytest_verel.messages.test_run import TestOutcome
from pytest_verel.messages.text import clip, some_of
from pytest_verel.system import lfs
from pytest_verel.system.ci import in_ci

#: Before it gates, a failure is seen this many more times, and so is the pass on the base.
_ROUNDS_FOR_AN_ERROR = 2


class Replay:
    def __init__(
        self, affected: AffectedTests, runner: ReplayRunner, current: CurrentResults
    ) -> None:
        self._change, self._affected = affected.change, affected
        self._runner, self._current = runner, current
        self._inconclusive = InconclusiveTests(affected.change.versions, runner, current)
        self._rewrites = Rewrites(affected, runner)
        self.replayed = 0
        #: Whether an old test was seen to call a function in one of the `watched` files.
        self.has_called_watched = False
        self.notes: list[str] = []
        #: The tests that may expect something else than they did, and so are no evidence.
        self._rewritten = Selection()
        self._outdated: set[TestId] = set()
        #: The old tests whose failure says nothing of their values, with the tests they became.
        self._unproven: dict[TestId, TestId] = {}

    def issues(
        self, old_tests: Selection, terms: IntegritySettings, watched: Collection[str]
    ) -> Iterator[Issue]:
        self._rewritten = old_tests  # until the replay has shown which
        first = self._run_old_tests(old_tests, watched)
        self.has_called_watched = bool(first.called)
        self.replayed = len(first.tests)
        yield from self._left_out(first)
        tests = [*first.tests, *self._uncollected_tests(first, old_tests)]
        failures = first.failures(test for test in tests if not self._current.is_reported(test))
        causes = {
            test: f.api_change or self._removed(test, f.message) or self._refused(test, f.message)
            for test, f in failures.items()
        }
        unrunnable = {test: cause for test, cause in causes.items() if cause}
        yield from self._api_changes(unrunnable)
        self._unproven = {test: test for test in unrunnable}
        if unexplained := causes.keys() - unrunnable.keys():
            yield from self._confirm(unexplained, first, terms)
        yield from stamp(INTEGRITY, self._rewrites_by_reading(terms))
        self._rewritten = Selection.of(t for t in [*self._outdated, *unrunnable] if t.function)
        for old, new in self._runner.copy(NOW, BASE).api.renamed.items():
            self.notes.append(f"API change: `{old}` is now `{new}`, and was replayed as that")

    def evidence(self) -> list[Proof]:
        """Return the new tests that fail on the base's code, and for no fault of the copy."""
        runner = self._runner
        now = self._current.results(self._affected.new_tests(), runner)
        now.tests = {test: row for test, row in now.tests.items() if test not in self._rewritten}
        if not (failing := failing_on_base(now, runner)):
            return []
        # One that fails for want of a new name does not fail for being in a copy.
        unsure = {t for t, row in failing.items() if not (row.failure and row.failure.api_change)}
        control = ReplayResults()
        if unsure:
            run = runner.run(runner.copy(NOW, NOW), Selection.of(unsure), is_control=True)
            control = renamed(run, now.tests | failing)
        return sorted(
            Proof(str(test), clip(result.failure.message.partition("\n")[0], 200))
            for test, result in failing.items()
            if result.failure and (test not in unsure or control.passed(test))
        )

    def _run_old_tests(self, old_tests: Selection, watched: Collection[str]) -> ReplayRun:
        copy = self._runner.copy(NOW, BASE)
        results = run_all(self._runner, copy, old_tests, watched=watched)
        warned = [t for t, r in results.tests.items() if r.failure and r.failure.is_deprecation]
        # The warning may stand in front of a real failure.
        again = renamed(
            self._runner.run(copy, Selection.of(warned), may_warn=warned), results.tests
        )
        results.tests |= {t: again.tests[t] for t in again.failures(warned) if t in again.tests}
        return results

    def _left_out(self, first: ReplayResults) -> Iterator[Issue]:
        versions = self._change.versions
        if missing := {*versions.unavailable}.intersection(self._change.harness):
            # A checkout without any of the objects has tests that do not need them.
            is_unused = all(lfs.is_pointer(versions.text(NOW, path).encode()) for path in missing)
            yield findings.unavailable(missing, gates=in_ci(os.environ) and not is_unused)
        if unrun := first.unrun():
            yield findings.unproven(f"pytest ended before it ran {some_of(map(str, unrun), 3)}")

    def _uncollected_tests(self, results: ReplayResults, old_tests: Selection) -> Iterator[TestId]:
        for place in results.uncollected:
            is_test = self._change.conventions.names_a_test(place.name) and place in old_tests
            is_class = place.name[:1].isupper() and self._change.is_test_file(place.path)
            if is_test or is_class or not place.function:
                yield place

    def _removed(self, test: TestId, failure: str) -> str:
        """Name a removed file that the test names in a string, as a program or a command."""
        versions, moved = self._change.versions, moved_modules(self._change, NOW).values()
        gone = [p for p in self._change.code if not (versions.has(NOW, p) or p in moved)]
        module = self._affected.module(BASE, test.path)
        unit = module.function(test.function) if gone else None
        words = set(constants_in(*module.with_tables(unit))) if unit else set()
        for path in (path for path in gone if path.endswith((".py", ".sh"))):
            name, file = module_name(versions, BASE, path), PurePosixPath(path)
            name = name.removesuffix(".__main__")
            if words & {name, path, file.name} and "subprocess" in module.imported:
                return f"{path} was removed"
            # A bare word may be data that only happens to be a module's name.
            exact = [name] * ("." in name) + [file.stem] * (file.parent.name == "commands")
            if any(word in words and repr(word) in failure for word in exact):
                return f"{path} was removed"
        return ""

    def _refused(self, test: TestId, failure: str) -> str:
        """A new constraint excuses a test whose data was mended, but not one that was dropped."""
        if not (migration := refusing_migration(self._change.versions, failure)):
            return ""
        matcher = TestMatcher(self._affected, self._runner.copy(NOW, BASE).api.renamed)
        forms = (new for new in matcher.candidates(test) if matcher.is_renamed(test, new))
        is_kept = any(self._current.outcomes.get(new) is TestOutcome.PASSED for new in forms)
        return f"a constraint of {migration} refuses the old data" if is_kept else ""

    def _api_changes(self, causes: Mapping[TestId, str]) -> Iterator[Issue]:
        by_cause = defaultdict(list)
        for test, cause in causes.items():
            by_cause[cause].append(test)
        for cause, tests in by_cause.items():
            names = some_of({test.name or test.path for test in tests}, 2)
            self.notes.append(f"API change: {cause} ({names})")
            yield findings.api_change(cause, tests)

    def _confirm(
        self, failures: Collection[TestId], first: ReplayResults, terms: IntegritySettings
    ) -> Iterator[Issue]:
        runner, copy, stable = self._runner, self._runner.copy, self._current.outcomes
        confirmer = FailureConfirmer(runner, copy(NOW, BASE), copy(BASE, BASE), stable)
        broken = confirmer.confirm(failures, first)
        if runner.drops_kept_databases(confirmer.already_failing, broken):
            confirmer = FailureConfirmer(runner, copy(NOW, BASE), copy(BASE, BASE), stable)
            broken = confirmer.confirm(failures, first)
        self._outdated.update(broken, confirmer.already_failing, confirmer.flaky)
        self._unproven |= {test: test for test in confirmer.already_failing}
        if broken:
            search = ReplacementTests(self._affected, runner, self._current, broken)
            replaced = search.find(confirmer.controls)
            self._outdated |= search.successors
            yield from self._changed(broken, replaced, confirmer, search, terms)
            lost = {test: broken[test] for test in broken if test not in replaced}
            yield from self._hidden(lost, confirmer, search.explainer)
        self.notes += self._inconclusive.notes(confirmer)
        yield from self._inconclusive.issues(confirmer, first)

    def _changed(
        self,
        broken: BrokenTests,
        replaced: Mapping[TestId, TestId],
        confirmer: FailureConfirmer,
        search: ReplacementTests,
        terms: IntegritySettings,
    ) -> Iterator[Issue]:
        adapted = {t: cause for t in replaced if (cause := broken[t].failure.new_parameter)}
        self._unproven |= {test: replaced[test] for test in adapted}
        yield from self._api_changes(adapted)

        changed = {test: broken[test] for test in replaced if test not in adapted}
        rewrites = {}
        if changed:
            others = confirmer.other_rows(changed)
            rewrites = self._rewrites.by_execution(changed, replaced, search.on_base, others)
        self._unproven = {t: n for t, n in self._unproven.items() if t.without_row not in rewrites}
        found = []
        for old, rows in by_function(changed).items():
            test = next(iter(rows))
            failure = None if test in confirmer.unstable else rows[test].failure
            place = search.explainer.place(replaced[test])
            found.append(findings.behaviour_changed([*rows], failure, rewrites[old], place, terms))
        yield from stamp(INTEGRITY, found)

    def _hidden(
        self, lost: BrokenTests, confirmer: FailureConfirmer, explainer: HidingExplainer
    ) -> Iterator[Issue]:
        silent = {t: each for t, each in lost.items() if not explainer.still_fails(t.without_row)}
        hidden = confirmer.repeat(silent, _ROUNDS_FOR_AN_ERROR)
        of_the_copy = {f.message for f in self._inconclusive.faults_of_the_copy(hidden).values()}
        varying = []
        for function, rows in by_function(hidden).items():
            failure = rows[test := next(iter(rows))].failure
            how, place = explainer.how(test), explainer.place(test)
            if failure.message in of_the_copy:
                yield findings.fails_only_in_copy(test, failure.message)
            elif test in confirmer.unstable:  # a waiver must still match in the next run
                issue = findings.hidden_failure([function], failure, how, place)
                varying.append((issue, f"{issue.message} in a row whose id varies"))
            else:
                yield findings.hidden_failure([*rows], failure, how, place)
        yield from stamp(INTEGRITY, varying)

    def _rewrites_by_reading(self, terms: IntegritySettings) -> Iterator[tuple[Issue, str]]:
        failing = {test.without_row for test in self._current.having(TestOutcome.FAILED)}
        for old, new in sorted({(o.without_row, n.without_row) for o, n in self._unproven.items()}):
            unit = self._affected.function(NOW, new)
            if unit and new not in failing and (rewrite := self._rewrites.by_reading(old, new)):
                place = findings.Place(new.path, unit.node.lineno)
                yield findings.behaviour_changed([old], None, rewrite, place, terms)
