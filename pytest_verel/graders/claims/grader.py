"""The `spec` and `invariants` graders."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from importlib import metadata
from importlib.util import find_spec
from typing import Any

from pytest_verel.bus.digests import digest
from pytest_verel.bus.intent import INVARIANTS, SPEC
from pytest_verel.bus.models import Issue, Suite
from pytest_verel.bus.unverified import NOT_RUN, unverified
from pytest_verel.bus.vocabulary import IssueKind, Severity
from pytest_verel.errors import ModelError, SandboxError
from pytest_verel.graders.claims import collect
from pytest_verel.graders.claims.collect import Case, Docket
from pytest_verel.graders.claims.prompts import Author
from pytest_verel.graders.claims.run_checks import Trial
from pytest_verel.graders.claims.signatures import signatures
from pytest_verel.graders.claims.votes import Ballot, Poll
from pytest_verel.graders.context import GraderContext
from pytest_verel.graders.grader import Scan
from pytest_verel.graders.project_modules import Modules
from pytest_verel.graders.workspace import Workspace
from pytest_verel.messages.claims import HOLDS, UNVERIFIED, VIOLATED, ClaimResult
from pytest_verel.system.threads import in_parallel
from pytest_verel.system.tickets import ticket_source

_CHECKS, _EXAMPLES, _HARDER = 3, 200, 15
_MADE_UP = "the ticket does not say this, so no check was written"


def prepare(name: str, context: GraderContext) -> dict[str, Any]:
    if (session := context.session) and (given := session.pytest.options["verel_spec"]) is not None:
        context = replace(
            context, ticket=ticket_source(given, session.pytest.here, context.environ)
        )
    claims = Claims(name, context.with_chat(name))
    return {"scan": claims.scan, "progress": claims.progress}


class Claims:
    def __init__(self, name: str, context: GraderContext) -> None:
        self._name, self._context = name, context
        self._wanted: int = context.terms(name).get("checks", _CHECKS)
        self._steps, self._done = 0, 0
        self._model_trouble: str | None = None

    def progress(self) -> tuple[int, int] | None:
        return (self._done, self._steps) if self._steps else None

    def scan(self, workspace: Workspace) -> Scan:
        self._context = replace(self._context, watch=self._context.watch_for(workspace))
        try:
            trial = self._trial(workspace)
        except SandboxError as error:
            return Scan([unverified(NOT_RUN, str(error))], (), (), summary="no check was run")
        read = collect.of_tickets if self._name == SPEC else collect.of_invariants
        cases = (listed := read(workspace, self._context)).cases
        self._decide(cases, trial)
        undecided = [c for c in cases if c.is_open and c.poll.standing == UNVERIFIED]
        self._decide([case for case in undecided if self._write_checks(case, trial)], trial)
        notes = [f"its checks ran in {trial.sandbox}"] if any(c.claim.checks for c in cases) else []
        notes += listed.notes
        notes += self._keep(listed, workspace)

        judged = [self._judge(case, workspace) for case in cases]
        results = self._context.extras.claims[self._name] = [result for result, _ in judged]
        files = workspace.digests([*(c.book.file for c in cases), *(r.file for r in results)])
        return Scan(
            [*listed.issues, *(issue for _, issue in judged if issue)],
            scanned := files.keys() & workspace.inputs,
            scanned,
            Suite(
                tool="pytest",
                version=metadata.version("pytest"),
                arguments=[str(trial.sandbox), digest([case.claim.checks for case in cases])],
                files=files,
            ),
            notes,
            self._summary(cases)
            + (", and the ticket is unverified" if cases and listed.issues else ""),
        )

    def _trial(self, workspace: Workspace) -> Trial:
        context, is_property = self._context, self._name == INVARIANTS
        if is_property and not find_spec("hypothesis"):
            raise SandboxError("properties need an extra: install pytest-verel[invariants]")
        modules = Modules.of(workspace, context.import_roots)
        examples = context.terms(self._name).get("examples", _EXAMPLES)
        sandbox = context.sandbox(workspace)
        return Trial(workspace, sandbox, modules, is_property, examples, context.watch)

    def _decide(self, cases: Sequence[Case], trial: Trial) -> None:
        checks = [check for case in cases for check in case.claim.checks]
        self._steps, self._done = len(set(checks)), 0
        ballots = trial.ballots(checks, self._step)
        if trial.is_property:
            ballots |= self._look_harder(cases, ballots, trial)
        for case in cases:
            case.poll = Poll([ballots[check] for check in case.claim.checks], min(self._wanted, 2))

    def _look_harder(
        self, cases: Sequence[Case], ballots: Mapping[str, Ballot], trial: Trial
    ) -> dict[str, Ballot]:
        """Where one property found a counterexample, the others may only have missed it."""
        votes = [{c: ballots[c].vote for c in case.claim.checks} for case in cases]
        disputed = (each for each in votes if VIOLATED in each.values())
        passed = [c for each in disputed for c, vote in each.items() if vote == HOLDS]
        self._steps += len(passed)
        again = replace(trial, examples=_HARDER * trial.examples).ballots(passed, self._step)
        return {c: ballot for c, ballot in again.items() if ballot.vote == VIOLATED}

    def _step(self) -> None:
        self._done += 1

    def _write_checks(self, case: Case, trial: Trial) -> bool:
        """Checks that decide nothing are written anew: the signatures may have changed since."""
        self._steps = 0
        if not self._model_trouble:
            shown = signatures(trial.workspace, trial.modules, case.claim.text)
            author = Author(self._name, self._context)
            write = partial(author.check, case.claim, shown, trial.flaw_in)
            try:
                written = in_parallel(write, range(1, self._wanted + 1), self._wanted)
            except ModelError as error:
                self._model_trouble = str(error)
            else:
                case.claim.checks = [*filter(None, written)] or case.claim.checks
                return any(written)
        case.obstacle = None if case.claim.checks else self._model_trouble
        return False

    def _keep(self, listed: Docket, workspace: Workspace) -> Iterator[str]:
        if listed.draft and any(c.is_open and c.claim.checks for c in listed.cases):
            listed.draft.write()
            where = workspace.locate(str(listed.draft.file)) or listed.draft.file
            command = f"verel {self._name}{' TICKET' if self._name == SPEC else ''} --save"
            advice = "Review and commit them" if self._context.save else f"`{command}` keeps them"
            yield f"the checks are in {where}. {advice}, and CI will need no model"

    def _judge(self, case: Case, workspace: Workspace) -> tuple[ClaimResult, Issue | None]:
        places = [*filter(None, [case.source]), (case.book.file, case.claim.line)]
        shown = (p for p in places if workspace.locate(str(p[0])) in workspace.inputs)
        file, line = next(shown, places[-1])
        path = workspace.locate(str(file))
        account = self._context.redacted("\n".join(_account(case)))
        if issue := self._issue(case, account):
            issue.path, issue.line = (path, line) if path in workspace.inputs else (None, None)
        finding = issue.message if issue else None
        standing = case.poll.standing
        return ClaimResult(case.claim.text, standing, account, file, line, finding), issue

    def _issue(self, case: Case, account: str) -> Issue | None:
        text, is_spec = case.claim.text, self._name == SPEC
        kind = IssueKind.INTENT_MISMATCH if is_spec else IssueKind.BROKEN_INVARIANT
        if case.poll.standing == UNVERIFIED:
            issue = unverified(NOT_RUN if case.obstacle else "ungrounded", text, account)
            issue.new = bool(case.claim.checks) or not case.is_past  # or it would warn for ever
            return issue
        if case.poll.standing == VIOLATED:
            rule = "violated" if is_spec else "falsified"
            return Issue(kind=kind, rule=rule, message=f"{rule}: {text}", detail=account)
        if case.poll.cast(VIOLATED):
            message = f"it holds, but a check was outvoted: {text}"
            severity = Severity.INFO if is_spec else Severity.WARNING  # it has a counterexample
            return Issue(
                kind=kind, rule="outvoted", severity=severity, message=message, detail=account
            )
        return None

    def _summary(self, cases: Sequence[Case]) -> str:
        standings = Counter(case.poll.standing for case in cases)
        nouns = ("criterion", "criteria") if self._name == SPEC else ("rule", "rules")
        if not (total := len(cases)):
            return f"no {nouns[1]}"
        others = (s for s in (VIOLATED, UNVERIFIED) if standings[s])
        held = f"{standings[HOLDS]} of {total} {nouns[total > 1]} met"
        return ", ".join([held, *(f"{standings[each]} {each}" for each in others)])


def _account(case: Case) -> Iterator[str]:
    if case.claim.checks:
        yield from case.poll.account()
    elif case.is_open:
        yield case.obstacle or "the model wrote no check that can be used"
    else:
        yield "it has no checks" if case.claim.quote else _MADE_UP
