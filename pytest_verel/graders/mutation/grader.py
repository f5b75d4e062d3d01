"""The `mutation` grader's part in one session, from before the tests to its report."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from fnmatch import fnmatchcase

from pytest_verel import __version__
from pytest_verel.bus.digests import digest
from pytest_verel.bus.models import SELECTION, Issue, Shortfall, Suite
from pytest_verel.bus.mutants import Fate, MutantRecord, MutationTerms
from pytest_verel.bus.vocabulary import IssueKind, Severity
from pytest_verel.execution.confinement import Confinement
from pytest_verel.execution.launcher import PytestLauncher
from pytest_verel.graders import mutant_reports
from pytest_verel.graders.grader import Scan
from pytest_verel.session import mutation_hooks
from pytest_verel.graders.mutation.fork_runner import Forks
from pytest_verel.messages.mutation import Mutant, Target
from pytest_verel.session.mutation_hooks import REACH, Brief
from pytest_verel.tracing.trace import Reach, plain_id
from pytest_verel.graders.mutation.run_mutants import Campaign, Result
from pytest_verel.graders.mutation.targets import Targets
from pytest_verel.graders.workspace import Workspace
from pytest_verel.messages.pytest_session import PytestSession
from pytest_verel.messages.text import clip, count, some_of
from pytest_verel.system.changed_lines import changed_lines
from pytest_verel.system.masking import masked
from pytest_verel.system.paths import lies_in


@dataclass(frozen=True)
class Request:
    terms: MutationTerms
    #: The files to take whole.
    whole: Collection[str]
    #: Which share of the mutants this run tries, counted from 1, and of how many.
    shard: tuple[int, int]
    launcher: PytestLauncher
    confinement: Callable[[], Confinement]
    #: Lines to take besides the changed ones, and the ids of the only mutants to try.
    lines: Mapping[str, set[int]] = field(default_factory=dict)
    only: Collection[str] | None = None


class Mutation:
    """It is made before collection, so that probes are in place for the imports."""

    def __init__(self, session: PytestSession, workspace: Workspace, request: Request) -> None:
        self._request, self._folder = request, workspace.scratch
        changed = [path for path in workspace.changed if self._takes(workspace.local(path))]
        lines = changed_lines(workspace.checkout, workspace.since, changed)
        lines |= {p: own for p, own in request.lines.items() if self._takes(workspace.local(p))}
        self._files = sorted({*changed, *request.whole})
        self._targets = Targets(workspace.root, {**lines, **dict.fromkeys(request.whole)})
        self._forks = Forks(self._folder, request.confinement)
        self._campaign: Campaign | None = None
        self.records: list[MutantRecord] = []

        basetemp = session.options.get("basetemp")
        private = [self._folder, *([session.here / basetemp] if basetemp else [])]
        brief = Brief(
            self._folder, workspace.root, self._targets.found, [str(p.resolve()) for p in private]
        )
        if self._targets.found:
            session.add_plugin(mutation_hooks.__name__, brief.save())

    @property
    def shortfalls(self) -> list[Shortfall]:
        index, shards = self._request.shard
        text = f"this is shard {index} of {shards} of the mutants"
        return [Shortfall(about=SELECTION, text=text)] if shards > 1 else []

    def progress(self) -> tuple[int, int] | None:
        return (self._campaign.done, self._campaign.total) if self._campaign else None

    def scan(self, workspace: Workspace, suite: Sequence[str], whole_suite: bool) -> Scan:
        """`suite` are the tests that the session collected, which may be less than the whole."""
        found = self._targets.found
        own = self._share([mutant for target in found for mutant in target.mutants])
        if (only := self._request.only) is not None:
            own = [mutant for mutant in own if _id(mutant) in only]
        results = self._try(workspace, own, suite) if own else {}
        self.records = [
            _record(target, mutant, results.get(mutant, Result(Fate.OTHER_SHARD)))
            for target in found
            for mutant in target.mutants
        ]
        scanned = set(self._files).difference(self._targets.unreadable)
        terms = asdict(self._request.terms)
        return Scan(
            [
                *mutant_reports.issues(self.records, whole_suite=whole_suite),
                *map(_unreadable, self._targets.unreadable),
            ],
            scanned,
            scanned,
            Suite(
                tool="pytest-verel",
                version=__version__,
                arguments=[f"{name}={value}" for name, value in terms.items() if value],
            ),
            self._notes(),
            mutant_reports.summary(self.records),
        )

    def close(self) -> None:
        if self._campaign:
            self._campaign.abandon()
        self._forks.close()

    def _takes(self, path: str) -> bool:
        patterns = (p.removeprefix("./").rstrip("/") for p in self._request.terms.exclude)
        is_excluded = any(lies_in(path, p) or fnmatchcase(path, p) for p in patterns)
        return mutant_reports.is_product_code(path) and not is_excluded

    def _share(self, every: Sequence[Mutant]) -> list[Mutant]:
        """Lines are dealt out in turn, so that each is reported by one shard."""
        index, shards = self._request.shard
        lines = list(dict.fromkeys((mutant.path, mutant.line) for mutant in every))
        own = set(lines[index - 1 :: shards])
        return [mutant for mutant in every if (mutant.path, mutant.line) in own]

    def _try(
        self, workspace: Workspace, own: Sequence[Mutant], suite: Sequence[str]
    ) -> dict[Mutant, Result]:
        reach = Reach.load(self._folder.glob(f"{REACH}*"))
        reach.suite = reach.suite or [*map(plain_id, suite)]  # every worker was on another machine
        self._campaign = Campaign(
            workspace,
            self._request.terms,
            self._targets.found,
            reach,
            self._forks,
            self._request.launcher,
            self._request.confinement(),
            self._folder,
        )
        return self._campaign.run(own)

    def _notes(self) -> list[str]:
        notes = list(self._campaign.notes()) if self._campaign else []
        if excused := {f"{r.path}:{r.line}" for r in self.records if r.fate is Fate.EXCUSED}:
            notes.append(f"unreached, but may be unable to run here: {some_of(excused, 3)}")
        if suppressed := self._targets.suppressed:
            notes.append(f"{count(suppressed, 'changed line')} left alone by `# pragma`")
        return notes


def _unreadable(path: str) -> Issue:
    """Only a warning: no test can import it, and it is for the static graders to fail."""
    return Issue(
        kind=IssueKind.SYNTAX_ERROR,
        rule="not-mutated",
        severity=Severity.WARNING,
        message="this Python cannot parse the file, so it has no mutants",
        path=path,
    )


def _id(mutant: Mutant) -> str:
    return digest([mutant.path, mutant.line, mutant.probe.partition("-")[2], mutant.edit])[:12]


def _record(target: Target, mutant: Mutant, result: Result) -> MutantRecord:
    is_shown = result.fate in (Fate.KILLED, Fate.STOPPED, Fate.SURVIVED)
    before, after = mutant.edit.diff(target.text) if mutant.edit and is_shown else ([], [])
    return MutantRecord(
        _id(mutant),
        mutant.path,
        mutant.line,
        mutant.scope,
        mutant.block_end,
        mutant.edit and mutant.edit.operator,
        result.fate,
        [clip(masked(line), 1000) for line in before],
        [clip(masked(line), 1000) for line in after],
        result.tests[: mutant_reports.MOST_TESTS_NAMED],
        len(result.tests),
        result.why,
        result.killer,
    )
