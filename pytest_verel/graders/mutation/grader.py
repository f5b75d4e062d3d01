"""The `mutation` grader: it makes the mutants before the tests, and tries them afterwards."""

import ast
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from functools import cached_property

from pytest_verel import __version__
from pytest_verel.bus.digests import digest
from pytest_verel.bus.models import Issue, Suite
from pytest_verel.bus.mutation_types import Fate, MutantRecord
from pytest_verel.bus.vocabulary import IssueKind, Severity
from pytest_verel.graders import mutant_reports
from pytest_verel.graders.grader import Scan
from pytest_verel.graders.mutation.fork_runner import SessionForks
from pytest_verel.graders.mutation.project_names import ProjectNames
from pytest_verel.graders.mutation.run_mutants import MutantOutcome, MutationInputs, MutationRun
from pytest_verel.graders.mutation.targets import Targets, is_excluded
from pytest_verel.graders.workspace import Workspace
from pytest_verel.messages.json_files import write_request
from pytest_verel.messages.mutation import Mutant
from pytest_verel.messages.pytest_session import PytestSession
from pytest_verel.messages.test_id import without_group
from pytest_verel.messages.text import clip, count, some_of
from pytest_verel.messages.trace_request import ProbedFile, TraceRequest
from pytest_verel.system.changed_lines import Written, changed_lines
from pytest_verel.system.masking import masked
from pytest_verel.tracing.probes import probe_name
from pytest_verel.tracing.trace import Effect, Trace


class MutationGrader:
    """It is made before collection, so that probes are in place for the imports."""

    def __init__(
        self, session: PytestSession, workspace: Workspace, inputs: MutationInputs
    ) -> None:
        self._inputs, self._folder = inputs, workspace.scratch
        product = mutant_reports.product_code(workspace)

        def takes(path: str) -> bool:
            return path in product and not is_excluded(workspace.local(path), inputs.terms.exclude)

        changed = [*filter(takes, workspace.changed)]
        written = changed_lines(workspace.checkout, workspace.since, changed)
        written |= {path: Written(lines) for path, lines in inputs.lines.items() if takes(path)}
        self._files = sorted({*changed, *inputs.whole})
        self._targets = Targets(
            workspace.root, {**written, **dict.fromkeys(inputs.whole)}, ProjectNames(product)
        )
        self.mutants = self._targets.mutants
        self._forks = SessionForks(self._folder, inputs.confinement)
        self._run: MutationRun | None = None
        self.records: list[MutantRecord] = []

        basetemp = session.options.get("basetemp")
        own = [self._folder, *([session.here / basetemp] if basetemp else [])]
        if targets := [*self._targets.found.values()]:
            private = [str(folder.resolve()) for folder in own]
            write_request(self._folder, TraceRequest(str(workspace.root), targets, private))
            session.add_plugin("pytest_verel.session.mutation_hooks", str(self._folder))

    def progress(self) -> tuple[int, int] | None:
        return (self._run.done, self._run.total) if self._run else None

    def can_run_beside_replays(self, wait_for_replays: Callable[[], object]) -> bool:
        """Whether no test was seen to use anything that a replay could be using too."""
        self._inputs = replace(self._inputs, wait_for_replays=wait_for_replays)
        return self._inputs.terms.jobs != 1 and self._trace.is_self_contained

    def tests_reaching(self, path: str, statement: ast.stmt) -> set[str] | None:
        """Return None if it has no probe."""
        target, trace = self._targets.found.get(path), self._trace
        if not (target and trace.tests) or path in trace.unprobed:
            return None
        probe, unseen = probe_name(target.number, statement), Effect.SPAWNS | Effect.HAS_CHILDREN
        if probe not in target.probes:
            return None
        seen = trace.tests.items()
        left_out = {test for test, own in seen if not (probe in own.probes or own.effects & unseen)}
        return {*trace.suite} - left_out

    def scan(self, workspace: Workspace, suite: Sequence[str], whole_suite: bool) -> Scan:
        """`suite` are the tests that the session collected, which may be less than the whole."""
        own = self._share(self._targets.mutants)
        if (only := self._inputs.only) is not None:
            own = [mutant for mutant in own if _id(mutant) in only]
        results = self._try(workspace, own, suite) if own else {}
        found, elsewhere = self._targets.found, MutantOutcome(Fate.OTHER_SHARD)
        self.records = [
            _record(found[m.path], m, results.get(m, elsewhere)) for m in self._targets.mutants
        ]
        scanned = set(self._files).difference(self._targets.unreadable)
        issues = mutant_reports.issues(self.records, whole_suite=whole_suite)
        issues += map(_unreadable, self._targets.unreadable)
        terms = [f"{name}={value}" for name, value in asdict(self._inputs.terms).items() if value]
        tool = Suite(tool="pytest-verel", version=__version__, arguments=terms)
        summary = mutant_reports.summary(self.records)
        return Scan(issues, scanned, scanned, tool, self._notes(), summary)

    def close(self) -> None:
        if self._run:
            self._run.abandon()
        self._forks.close()

    @cached_property
    def _trace(self) -> Trace:
        return Trace.load(self._folder) or Trace()

    def _share(self, every: Sequence[Mutant]) -> list[Mutant]:
        """Return this shard's mutants. Lines are dealt out, so that one shard reports each."""
        index, shards = self._inputs.shard
        lines = list(dict.fromkeys((mutant.path, mutant.line) for mutant in every))
        own = set(lines[index - 1 :: shards])
        return [mutant for mutant in every if (mutant.path, mutant.line) in own]

    def _try(
        self, workspace: Workspace, own: Sequence[Mutant], suite: Sequence[str]
    ) -> dict[Mutant, MutantOutcome]:
        trace = self._trace
        # It is empty if every worker was on another machine.
        trace.suite = trace.suite or [*map(without_group, suite)]
        self._run = MutationRun(workspace, self._inputs, self._targets.found, trace, self._forks)
        return self._run.run(own)

    def _notes(self) -> list[str]:
        notes = list(self._run.notes()) if self._run else []
        if excused := {f"{r.path}:{r.line}" for r in self.records if r.fate is Fate.EXCUSED}:
            notes.append(f"unreached, but may be unable to run here: {some_of(excused, 3)}")
        if suppressed := self._targets.suppressed:
            notes.append(f"{count(suppressed, 'changed line')} left alone by `# pragma`")
        return notes


def _unreadable(path: str) -> Issue:
    """Warn of a file that cannot be parsed. It is for the static graders to fail it."""
    return Issue(
        kind=IssueKind.SYNTAX_ERROR,
        rule="not-mutated",
        severity=Severity.WARNING,
        message="this Python cannot parse the file, so it has no mutants",
        path=path,
    )


def _id(mutant: Mutant) -> str:
    return digest([mutant.path, mutant.line, mutant.probe.partition("-")[2], mutant.edit])[:12]


def _record(target: ProbedFile, mutant: Mutant, result: MutantOutcome) -> MutantRecord:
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
