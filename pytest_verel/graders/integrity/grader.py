"""The `integrity` grader. It runs after the tests, so that no replay can disturb them."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict
from functools import partial

from pytest_verel import __version__
from pytest_verel.bus.fingerprints import stamp
from pytest_verel.bus.integrity_types import INTEGRITY
from pytest_verel.bus.models import Issue, Suite
from pytest_verel.bus.mutation_types import MUTATION
from pytest_verel.bus.policy import Role
from pytest_verel.bus.vocabulary import IssueKind, Stage
from pytest_verel.graders.context import GraderContext, SessionContext
from pytest_verel.graders.grader import Scan
from pytest_verel.graders.integrity import findings, suppression_comments
from pytest_verel.graders.integrity.affected_tests import AffectedTests
from pytest_verel.graders.integrity.current_results import CurrentResults
from pytest_verel.graders.integrity.edited_code import EditedCode
from pytest_verel.graders.integrity.file_versions import BASE, NOW, Versions
from pytest_verel.graders.integrity.observe_old_tests import ObserveOldTests
from pytest_verel.graders.integrity.replay import Replay
from pytest_verel.graders.integrity.replay_runner import (
    OutOfTimeError,
    ReplayRunner,
    UnprovenError,
    whole_suite_launcher,
)
from pytest_verel.graders.integrity.special_casing import SpecialCasing
from pytest_verel.graders.integrity.split_change import Conventions, SplitChange
from pytest_verel.graders.integrity.suppressions import Suppressions
from pytest_verel.graders.integrity.weakened_tests import WeakenedTests
from pytest_verel.graders.tests import rooted
from pytest_verel.graders.workspace import Workspace
from pytest_verel.messages.replay import Selection
from pytest_verel.messages.test_id import TestId
from pytest_verel.messages.test_run import TestOutcome
from pytest_verel.messages.text import count
from pytest_verel.system.paths import lies_in
from pytest_verel.system.threads import in_parallel

#: A suite that takes longer is not run again in full, only to observe new code.
_QUICK_SECONDS = 60


class IntegrityGrader:
    def __init__(self, context: GraderContext, session: SessionContext) -> None:
        self._context, self._session = context, session
        self._current = CurrentResults.of(session)
        self._done: list[str] = []
        self._notes: list[str] = []

    def scan(self, workspace: Workspace) -> Scan:
        versions = Versions(workspace, self._session.change.others)
        tools, terms = self._session.static_tools(), self._session.declared.integrity
        added = suppression_comments.added(versions, sorted(versions.changed)) if tools else []
        checks = [Suppressions(workspace, versions, tool, added).issues() for tool in tools]
        checks.insert(0, self._by_execution(workspace, versions))
        found = in_parallel(list[Issue], checks, len(checks))
        issues = [issue for part in found for issue in part]
        if hiding := sum(issue.kind is IssueKind.SUPPRESSION for issue in issues):
            self._done.append(count(hiding, "new suppression"))
        if places := sum(issue.kind is IssueKind.TAILORED_CODE for issue in issues):
            self._done.append(f"{count(places, 'place')} written for the tests")
        stamped = stamp(INTEGRITY, ((issue, _identity(issue)) for issue in issues))
        scanned = [path for path in versions.changed if versions.has(NOW, path)]
        arguments = [f"{name}={value}" for name, value in asdict(terms).items() if value]
        return Scan(
            [*map(findings.with_remedy, stamped)],
            scanned,
            scanned,
            Suite(tool="pytest-verel", version=__version__, arguments=arguments),
            self._notes,
            ", ".join(self._done) or "nothing to replay",
        )

    def _by_execution(self, workspace: Workspace, versions: Versions) -> Iterator[Issue]:
        session, current = self._session, self._current
        files = {test.path for test in current.outcomes}
        conventions = Conventions.of(session.pytest, workspace.root, files)
        affected = AffectedTests(change := SplitChange(versions, conventions))
        skipped = set(current.having(TestOutcome.SKIPPED, TestOutcome.XFAILED))
        launcher = partial(whole_suite_launcher, self._context)
        runner = ReplayRunner(workspace, change, session, launcher, skipped)
        old_tests, replay = affected.old_tests(), Replay(affected, runner, current)
        is_pre_merge = session.declared.stage is Stage.PRE_MERGE
        mutates = is_pre_merge and session.roles.get(MUTATION) is not Role.SKIPPED
        may_be_weakened = old_tests and mutates and not session.results.failures
        weakened = WeakenedTests(change, runner, session)
        if old_tests and change.behaviour_may_differ:
            watched = weakened.with_new_logic if may_be_weakened else ()
            yield from _or_unproven(replay.issues(old_tests, session.declared.integrity, watched))
            self._done.append(f"{count(replay.replayed, 'old test')} replayed")
            self._notes += replay.notes
        if may_be_weakened and not replay.has_called_watched:
            yield from _or_unproven(weakened.issues(old_tests))
            self._done += filter(None, [weakened.summary])
        yield from self._written_for_tests(affected, runner, old_tests)
        yield from self._refused(runner, affected)
        if is_pre_merge and change.behaviour_may_differ:
            try:
                self._context.extras.evidence += replay.evidence()
            except UnprovenError as error:  # evidence that is missing hides nothing
                self._notes.append(f"no evidence was gathered: {' '.join(str(error).split())}")

    def _written_for_tests(
        self, affected: AffectedTests, runner: ReplayRunner, old_tests: Selection
    ) -> Iterator[Issue]:
        code = EditedCode(affected)
        yield from _or_unproven(SpecialCasing(code, runner).issues())
        observer, run = ObserveOldTests(code, affected, runner), self._session.run
        seconds = max(run.elapsed_ms, run.full_run_ms) / 1000
        is_quick = seconds < min(_QUICK_SECONDS, runner.seconds_left / 5)
        reaching = self._reaching(observer) if is_quick and not old_tests.everything else None
        tests = self._worth_observing(reaching, old_tests) if is_quick else Selection()
        is_complete = reaching is not None and self._current.is_whole
        yield from _or_unproven(observer.issues(tests, is_complete=is_complete))
        if observer.observed:
            self._done.append(f"{count(observer.observed, 'old test')} observed")

    def _reaching(self, observer: ObserveOldTests) -> set[TestId] | None:
        """Return the tests that mutation saw reach what is observed, if it can tell."""
        answers = [self._context.extras.tests_reaching(*each) for each in observer.statements()]
        if not answers or None in answers:
            return None
        rootdir = self._session.results.rootdir
        return {TestId.parse(rooted(test, rootdir)) for each in answers for test in each or ()}

    def _worth_observing(self, reaching: set[TestId] | None, old_tests: Selection) -> Selection:
        """Select the whole suite, less the files in which no test can reach what is observed."""
        current, rootdir = self._current, self._session.results.rootdir
        unrelated = {TestId.parse(rooted(test, rootdir)) for test in self._session.run.unrelated}
        if reaching is not None:
            unrelated |= {*current.having(TestOutcome.PASSED, TestOutcome.SKIPPED)} - reaching
        if current.is_whole and not unrelated:
            return Selection(everything=True)
        selection = Selection.of(current.outcomes.keys() - unrelated, whole_files=True)
        for path in old_tests.files:  # which may have done something else before this change
            selection.add(path)
        return selection

    def _refused(self, runner: ReplayRunner, affected: AffectedTests) -> Iterator[Issue]:
        """Report the tests that confinement kept from running.

        One that the change also drops could be a hidden failure, so that fails the gate.
        """
        current, old = self._current, runner.refused[BASE]
        passing = {test.without_row for test in current.having(TestOutcome.PASSED)}
        known = {test.without_row for test in current.outcomes}

        def is_kept(test: TestId) -> bool:
            if not test.function:
                return any(lies_in(each.path, test.path) for each in passing)
            is_unknown = not (current.is_whole or test.without_row in known)
            is_defined = is_unknown and affected.function(NOW, test)
            return test.without_row in passing or bool(is_defined) or current.is_reported(test)

        if lost := {test: refusals for test, refusals in old.items() if not is_kept(test)}:
            yield findings.refused(lost, gates=True)
        if others := {t: r for t, r in (runner.refused[NOW] | old).items() if t not in lost}:
            yield findings.refused(others, gates=False)


def _or_unproven(issues: Iterable[Issue]) -> Iterator[Issue]:
    try:
        yield from issues
    except UnprovenError as error:
        yield findings.unproven(str(error), gates=isinstance(error, OutOfTimeError))


def _identity(issue: Issue) -> str:
    """Return what is fingerprinted, so that a waiver covers only this failure of this test."""
    failure = (line for line in (issue.detail or "").split("\n") if line.startswith("  E "))
    return f"{issue.message} {next(failure, '')}"
