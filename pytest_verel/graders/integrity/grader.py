"""The `integrity` grader's part in one session. It runs after the tests, so that no replay can
disturb them."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass

from pytest_verel import __version__
from pytest_verel.bus.fingerprints import stamp
from pytest_verel.bus.integrity import INTEGRITY, IntegrityTerms, Proof
from pytest_verel.bus.models import Issue, Suite
from pytest_verel.bus.mutants import MutationTerms
from pytest_verel.bus.vocabulary import IssueKind
from pytest_verel.execution.confinement import Confinement
from pytest_verel.execution.launcher import PytestLauncher
from pytest_verel.graders.context import StaticTool
from pytest_verel.graders.grader import Scan
from pytest_verel.graders.integrity import findings, suppression_comments
from pytest_verel.graders.integrity.affected_tests import Scope
from pytest_verel.graders.integrity.current_results import Today
from pytest_verel.graders.integrity.file_versions import BASE, NOW, Versions
from pytest_verel.graders.integrity.replay import Replay
from pytest_verel.messages.replay import TestId
from pytest_verel.graders.integrity.replay_runner import Laboratory, OutOfTimeError, UnprovenError
from pytest_verel.graders.integrity.special_casing import Tailoring
from pytest_verel.graders.integrity.split_change import Conventions, Sides
from pytest_verel.graders.integrity.suppressions import Suppressions
from pytest_verel.graders.integrity.weakened_tests import Weakening
from pytest_verel.graders.workspace import Workspace
from pytest_verel.messages.test_run import TestOutcome
from pytest_verel.messages.text import count
from pytest_verel.system.paths import lies_in
from pytest_verel.system.threads import in_parallel


@dataclass(frozen=True)
class Request:
    terms: IntegrityTerms
    #: The deleted files, and the submodules that moved.
    others: Collection[str]
    conventions: Conventions
    today: Today
    slowest_test: float
    #: How to run the project's whole suite.
    launcher: Callable[[], PytestLauncher]
    confinement: Callable[[], Confinement]
    tools: Sequence[StaticTool]
    gathers_evidence: bool
    #: How to look for weakened tests, if this run does.
    mutation: MutationTerms | None
    shard: tuple[int, int]


class Integrity:
    def __init__(self, request: Request) -> None:
        self._request = request
        self._done: list[str] = []
        self._notes: list[str] = []
        self.evidence: list[Proof] = []

    def scan(self, workspace: Workspace) -> Scan:
        versions, request = Versions(workspace, self._request.others), self._request
        added = (
            suppression_comments.added(versions, sorted(versions.changed)) if request.tools else []
        )
        checks = [Suppressions(workspace, versions, tool, added).issues() for tool in request.tools]
        checks.insert(0, self._by_execution(workspace, versions))
        found = in_parallel(list[Issue], checks, len(checks))
        issues = [issue for part in found for issue in part]
        if hiding := sum(issue.kind is IssueKind.SUPPRESSION for issue in issues):
            self._done.append(count(hiding, "new suppression"))
        if tricks := sum(issue.kind is IssueKind.TAILORED_CODE for issue in issues):
            self._done.append(f"{count(tricks, 'place')} written for the tests")
        stamped = stamp(INTEGRITY, ((issue, _identity(issue)) for issue in issues))
        scanned = [path for path in versions.changed if versions.has(NOW, path)]
        arguments = [f"{name}={value}" for name, value in asdict(request.terms).items() if value]
        return Scan(
            [*map(findings.with_remedy, stamped)],
            scanned,
            scanned,
            Suite(tool="pytest-verel", version=__version__, arguments=arguments),
            self._notes,
            ", ".join(self._done) or "nothing to replay",
        )

    def _by_execution(self, workspace: Workspace, versions: Versions) -> Iterator[Issue]:
        request, sides = self._request, Sides(versions, self._request.conventions)
        scope = Scope(sides)
        skipped = (TestOutcome.SKIPPED, TestOutcome.XFAILED)
        laboratory = Laboratory(
            workspace,
            sides,
            request.launcher,
            request.confinement,
            request.slowest_test,
            {test for test, outcome in request.today.outcomes.items() if outcome in skipped},
        )
        suspects, replay = scope.suspects(), Replay(sides, scope, laboratory, request.today)
        if suspects and sides.behaviour_may_differ:
            yield from _or_unproven(replay.issues(suspects, request.terms))
            self._done.append(f"{count(replay.replayed, 'old test')} replayed")
            self._notes += replay.notes
        if suspects and request.mutation:
            weakening = Weakening(sides, scope, laboratory, request.mutation, request.shard)
            yield from _or_unproven(weakening.issues(suspects))
            self._done += filter(None, [weakening.summary])
        yield from _or_unproven(Tailoring(sides, scope, laboratory).issues())
        yield from self._refused(laboratory, scope)
        if request.gathers_evidence and sides.behaviour_may_differ:
            try:
                self.evidence = replay.evidence()
            except UnprovenError as error:  # evidence that is missing hides nothing
                self._notes.append(f"no evidence was gathered: {' '.join(str(error).split())}")

    def _refused(self, laboratory: Laboratory, scope: Scope) -> Iterator[Issue]:
        """An old test that no longer passes anywhere could be a hidden failure, and so gates."""
        today, old = self._request.today, laboratory.refused[BASE]
        passing = {test.whole for test in today.passed}

        def is_kept(test: TestId) -> bool:
            if not test.function:
                return any(lies_in(each.path, test.path) for each in passing)
            is_unknown = not (today.is_whole or any(t.whole == test.whole for t in today.outcomes))
            is_defined = is_unknown and scope.module(NOW, test.path).function(test.function)
            return test.whole in passing or bool(is_defined) or today.is_no_secret(test)

        if lost := {test: refusals for test, refusals in old.items() if not is_kept(test)}:
            yield findings.refused(lost, gates=True)
        if others := {t: r for t, r in (laboratory.refused[NOW] | old).items() if t not in lost}:
            yield findings.refused(others, gates=False)


def _or_unproven(issues: Iterable[Issue]) -> Iterator[Issue]:
    try:
        yield from issues
    except UnprovenError as error:
        yield findings.unproven(str(error), gates=isinstance(error, OutOfTimeError))


def _identity(issue: Issue) -> str:
    """A waiver is for this failure of this test, and not for whatever else it may hide later."""
    failure = (line for line in (issue.detail or "").split("\n") if line.startswith("  E "))
    return f"{issue.message} {next(failure, '')}"
