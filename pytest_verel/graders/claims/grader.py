"""The `spec` and `invariants` graders."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from importlib import metadata
from typing import Any

from pytest_verel.bus.digests import digest
from pytest_verel.bus.intent import INVARIANTS, SPEC
from pytest_verel.bus.models import Issue, Suite
from pytest_verel.bus.unverified import NOT_RUN, unverified
from pytest_verel.bus.vocabulary import IssueKind, Severity
from pytest_verel.errors import ModelError, SandboxError
from pytest_verel.graders.claims import collect
from pytest_verel.graders.claims.collect import ClaimEntry, CollectedClaims
from pytest_verel.graders.claims.prompts import CheckWriter
from pytest_verel.graders.claims.run_checks import CheckRunner
from pytest_verel.graders.claims.signatures import signatures
from pytest_verel.graders.claims.votes import CheckResult, VoteCount
from pytest_verel.graders.context import GraderContext
from pytest_verel.graders.grader import Scan
from pytest_verel.graders.project_modules import Modules
from pytest_verel.graders.workspace import Workspace
from pytest_verel.messages.claims import HOLDS, UNVERIFIED, VIOLATED, ClaimResult
from pytest_verel.system.project_interpreter import project_interpreter
from pytest_verel.system.threads import in_parallel
from pytest_verel.system.tickets import ticket_source

_CHECKS, _EXAMPLES, _RETRY_FACTOR = 3, 200, 15
_MADE_UP = "the ticket does not say this, so no check was written"


def prepare(name: str, context: GraderContext) -> dict[str, Any]:
    if (session := context.session) and (given := session.pytest.options["verel_spec"]) is not None:
        ticket = ticket_source(given, session.pytest.here, context.environ)
        context = replace(context, ticket=ticket)
    claims = Claims(name, context.with_chat(name))
    return {"scan": claims.scan, "progress": claims.progress}


class Claims:
    def __init__(self, name: str, context: GraderContext) -> None:
        self._name, self._context = name, context
        self._wanted: int = context.table(name).get("checks", _CHECKS)
        self._steps, self._done = 0, 0
        self._model_error: str | None = None

    def progress(self) -> tuple[int, int] | None:
        return (self._done, self._steps) if self._steps else None

    def scan(self, workspace: Workspace) -> Scan:
        self._context = replace(self._context, watch=self._context.watch_for(workspace))
        try:
            runner = self._runner(workspace)
        except SandboxError as error:
            return Scan([unverified(NOT_RUN, str(error))], (), (), summary="no check was run")
        read = collect.of_tickets if self._name == SPEC else collect.of_invariants
        entries = (collected := read(workspace, self._context)).entries
        self._decide(entries, runner)
        undecided = [c for c in entries if c.may_write_checks and c.votes.status == UNVERIFIED]
        self._decide([entry for entry in undecided if self._write_checks(entry, runner)], runner)
        has_checks = any(entry.claim.checks for entry in entries)
        notes = [f"its checks ran in {runner.sandbox}"] if has_checks else []
        notes += collected.notes
        notes += self._keep(collected, workspace)

        judged = [self._judge(entry, workspace) for entry in entries]
        results = self._context.extras.claims[self._name] = [result for result, _ in judged]
        files = workspace.digests(
            [*(c.checks_file.file for c in entries), *(r.file for r in results)]
        )
        return Scan(
            [*collected.issues, *(issue for _, issue in judged if issue)],
            scanned := files.keys() & workspace.inputs,
            scanned,
            Suite(
                tool="pytest",
                version=metadata.version("pytest"),
                arguments=[str(runner.sandbox), digest([entry.claim.checks for entry in entries])],
                files=files,
            ),
            notes,
            self._summary(entries)
            + (", and the ticket is unverified" if entries and collected.issues else ""),
        )

    def _runner(self, workspace: Workspace) -> CheckRunner:
        context, is_property = self._context, self._name == INVARIANTS
        if is_property and not project_interpreter(workspace.environ).has("hypothesis"):
            raise SandboxError(
                "properties need hypothesis beside pytest: install it, or pytest-verel[invariants]"
            )
        modules = Modules.of(workspace, context.import_roots)
        examples = context.table(self._name).get("examples", _EXAMPLES)
        sandbox = context.sandbox(workspace)
        return CheckRunner(workspace, sandbox, modules, is_property, examples, context.watch)

    def _decide(self, entries: Sequence[ClaimEntry], runner: CheckRunner) -> None:
        checks = [check for entry in entries for check in entry.claim.checks]
        self._steps, self._done = len(set(checks)), 0
        results = runner.run(checks, self._step)
        if runner.is_property:
            results |= self._retry_with_more_examples(entries, results, runner)
        quorum = min(self._wanted, 2)
        for entry in entries:
            entry.votes = VoteCount([results[check] for check in entry.claim.checks], quorum)

    def _retry_with_more_examples(
        self, entries: Sequence[ClaimEntry], results: Mapping[str, CheckResult], runner: CheckRunner
    ) -> dict[str, CheckResult]:
        """Run passing properties on more examples if another one found a counterexample."""
        votes = [{c: results[c].vote for c in entry.claim.checks} for entry in entries]
        disputed = (each for each in votes if VIOLATED in each.values())
        passed = [c for each in disputed for c, vote in each.items() if vote == HOLDS]
        self._steps += len(passed)
        again = replace(runner, examples=_RETRY_FACTOR * runner.examples).run(passed, self._step)
        return {c: result for c, result in again.items() if result.vote == VIOLATED}

    def _step(self) -> None:
        self._done += 1

    def _write_checks(self, entry: ClaimEntry, runner: CheckRunner) -> bool:
        """Have the model write the claim's checks anew. Return whether it wrote any."""
        self._steps = 0
        if not self._model_error:
            shown = signatures(runner.workspace, runner.modules, entry.claim.text)
            writer = CheckWriter(self._name, self._context)
            write = partial(writer.check, entry.claim, shown, runner.flaw_in)
            try:
                written = in_parallel(write, range(1, self._wanted + 1), self._wanted)
            except ModelError as error:
                self._model_error = str(error)
            else:
                entry.claim.checks = [*filter(None, written)] or entry.claim.checks
                return any(written)
        entry.model_error = None if entry.claim.checks else self._model_error
        return False

    def _keep(self, collected: CollectedClaims, workspace: Workspace) -> Iterator[str]:
        has_new = any(entry.may_write_checks and entry.claim.checks for entry in collected.entries)
        if collected.draft and has_new:
            collected.draft.write()
            where = workspace.locate(str(collected.draft.file)) or collected.draft.file
            command = f"verel {self._name}{' TICKET' if self._name == SPEC else ''} --save"
            advice = "Review and commit them" if self._context.save else f"`{command}` keeps them"
            yield f"the checks are in {where}. {advice}, and CI will need no model"

    def _judge(self, entry: ClaimEntry, workspace: Workspace) -> tuple[ClaimResult, Issue | None]:
        places = [*filter(None, [entry.source]), (entry.checks_file.file, entry.claim.line)]
        shown = (p for p in places if workspace.locate(str(p[0])) in workspace.inputs)
        file, line = next(shown, places[-1])
        path = workspace.locate(str(file))
        explanation = self._context.redacted("\n".join(_explanation(entry)))
        if issue := self._issue(entry, explanation):
            issue.path, issue.line = (path, line) if path in workspace.inputs else (None, None)
        finding = issue.message if issue else None
        status = entry.votes.status
        return ClaimResult(entry.claim.text, status, explanation, file, line, finding), issue

    def _issue(self, entry: ClaimEntry, explanation: str) -> Issue | None:
        text, is_spec = entry.claim.text, self._name == SPEC
        kind = IssueKind.INTENT_MISMATCH if is_spec else IssueKind.BROKEN_INVARIANT
        if entry.votes.status == UNVERIFIED:
            issue = unverified(NOT_RUN if entry.model_error else "ungrounded", text, explanation)
            # A past ticket's claim without checks would otherwise warn for ever.
            issue.new = bool(entry.claim.checks) or not entry.is_from_other_ticket
            return issue
        if entry.votes.status == VIOLATED:
            rule = "violated" if is_spec else "falsified"
            return Issue(kind=kind, rule=rule, message=f"{rule}: {text}", detail=explanation)
        if entry.votes.with_vote(VIOLATED):
            message = f"it holds, but a check was outvoted: {text}"
            severity = Severity.INFO if is_spec else Severity.WARNING  # it has a counterexample
            return Issue(
                kind=kind, rule="outvoted", severity=severity, message=message, detail=explanation
            )
        return None

    def _summary(self, entries: Sequence[ClaimEntry]) -> str:
        statuses = Counter(entry.votes.status for entry in entries)
        nouns = ("criterion", "criteria") if self._name == SPEC else ("rule", "rules")
        if not (total := len(entries)):
            return f"no {nouns[1]}"
        others = (s for s in (VIOLATED, UNVERIFIED) if statuses[s])
        held = f"{statuses[HOLDS]} of {total} {nouns[total > 1]} met"
        return ", ".join([held, *(f"{statuses[each]} {each}" for each in others)])


def _explanation(entry: ClaimEntry) -> Iterator[str]:
    if entry.claim.checks:
        yield from entry.votes.explanation()
    elif entry.may_write_checks:
        yield entry.model_error or "the model wrote no check that can be used"
    else:
        yield "it has no checks" if entry.claim.quote else _MADE_UP
