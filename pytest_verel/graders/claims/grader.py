"""The `spec` and `invariants` graders."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from importlib import metadata
from typing import Any

from pytest_verel.bus.digests import digest
from pytest_verel.bus.intent import INVARIANTS, SPEC
from pytest_verel.bus.models import Issue, Suite
from pytest_verel.bus.unverified import NOT_RUN, unverified
from pytest_verel.bus.vocabulary import IssueKind, Severity
from pytest_verel.errors import SandboxError
from pytest_verel.graders.claims import collect
from pytest_verel.graders.claims.collect import ClaimEntry, CollectedClaims
from pytest_verel.graders.claims.drafts import Drafts
from pytest_verel.graders.claims.interfaces import Interfaces
from pytest_verel.graders.claims.rounds import Rounds
from pytest_verel.graders.claims.run_checks import CheckRunner
from pytest_verel.graders.context import GraderContext
from pytest_verel.graders.grader import Scan
from pytest_verel.graders.project_modules import Modules
from pytest_verel.graders.workspace import Workspace
from pytest_verel.messages.claims import HOLDS, UNVERIFIED, VIOLATED, ClaimResult
from pytest_verel.messages.text import count
from pytest_verel.system.project_interpreter import project_interpreter
from pytest_verel.system.prompt_size import Usage
from pytest_verel.system.tickets import ticket_source

_EXAMPLES = 200
_MADE_UP = "the ticket does not say this, so no check was written"


def prepare(name: str, context: GraderContext) -> dict[str, Any]:
    if (session := context.session) and (given := session.pytest.options["verel_spec"]) is not None:
        ticket = ticket_source(given, session.pytest.here, context.environ)
        context = replace(context, ticket=ticket)
    claims = Claims(name, context.with_chat(name))
    return {"scan": claims.scan, "progress": claims.progress}


class Claims:
    def __init__(self, name: str, context: GraderContext) -> None:
        self._name, self._context = name, replace(context, usage=Usage())
        self._rounds: Rounds | None = None

    def progress(self) -> tuple[int, int] | None:
        return self._rounds.progress() if self._rounds else None

    def scan(self, workspace: Workspace) -> Scan:
        context = self._context = replace(self._context, watch=self._context.watch_for(workspace))
        try:
            runner = self._runner(workspace)
        except SandboxError as error:
            return Scan([unverified(NOT_RUN, str(error))], (), (), summary="no check was run")
        drafts = Drafts(workspace, runner.project, context.model_name(self._name))
        read = collect.of_tickets if self._name == SPEC else collect.of_invariants
        entries = (collected := read(workspace, context, drafts)).entries
        self._rounds = Rounds(self._name, context, runner)
        self._rounds.decide(entries)
        has_checks = any(entry.claim.checks for entry in entries)
        notes = [f"its checks ran in {runner.sandbox}"] if has_checks else []
        notes += [*collected.notes, *self._rounds.notes(), *self._cost(entries)]
        notes += self._keep(collected, workspace)
        if not context.save:
            drafts.stamp(entry.claim for entry in entries if entry.is_rewritten)

        judged = [self._judge(entry, workspace) for entry in entries]
        results = context.extras.claims[self._name] = [result for result, _ in judged]
        issues = [*collected.issues, *(issue for _, issue in judged if issue)]
        if _decided_nothing(collected) and not any(issue.rule == NOT_RUN for issue in issues):
            what = "nothing in the ticket" if self._name == SPEC else "no rule"
            issues.append(unverified(NOT_RUN, f"{what} could be checked"))
        files = workspace.digests(
            [*(c.checks_file.file for c in entries), *(r.file for r in results)]
        )
        return Scan(
            issues,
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
        project = Interfaces(workspace, Modules.of(workspace, context.import_roots))
        examples = context.table(self._name).get("examples", _EXAMPLES)
        sandbox = context.sandbox(workspace)
        return CheckRunner(workspace, sandbox, project, is_property, examples, context.watch)

    def _cost(self, entries: Sequence[ClaimEntry]) -> Iterator[str]:
        if self._context.usage and self._context.usage.calls:
            yield f"it took {self._context.usage}"
        drafted = (e for e in entries if e.may_write_checks and e.claim.checks)
        if reused := sum(not entry.is_rewritten for entry in drafted):
            yield f"it reused the earlier checks of {count(reused, 'claim')}"

    def _keep(self, collected: CollectedClaims, workspace: Workspace) -> Iterator[str]:
        has_new = any(entry.may_write_checks and entry.claim.checks for entry in collected.entries)
        if collected.draft and has_new:
            collected.draft.write(is_private=not self._context.save)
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


def _decided_nothing(collected: CollectedClaims) -> bool:
    """Of the given ticket, whatever other tickets show. Without one, of all that is not debt."""
    entries = collected.entries
    if collected.own:
        entries = [entry for entry in entries if entry.checks_file is collected.own]
    elif not (entries := [e for e in entries if e.claim.checks or not e.is_from_other_ticket]):
        return False
    return all(entry.votes.status == UNVERIFIED for entry in entries)


def _explanation(entry: ClaimEntry) -> Iterator[str]:
    if entry.claim.checks:
        yield from entry.votes.explanation()
        yield from filter(None, [entry.model_error if entry.is_rewritten else None])
    elif entry.may_write_checks:
        yield entry.model_error or "the model wrote no check that can be used"
    else:
        yield "it has no checks" if entry.claim.quote else _MADE_UP
