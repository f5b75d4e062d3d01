"""Get each claim its checks and their votes, asking for all the checks of a round side by side.

The criteria take up to two rounds of waiting for the model. Writing the checks takes one, and
another for those that cannot be run. The fifth is for those that ran and got no vote.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, partial

from pytest_verel.errors import ModelError
from pytest_verel.graders.claims.collect import ClaimEntry
from pytest_verel.graders.claims.missing_names import settled
from pytest_verel.graders.claims.prompts import CheckWriter, Question
from pytest_verel.graders.claims.run_checks import CheckRunner
from pytest_verel.graders.claims.votes import VoteCount
from pytest_verel.graders.context import GraderContext
from pytest_verel.messages.claims import HOLDS, NO_VOTE, UNVERIFIED, VIOLATED, CheckResult
from pytest_verel.messages.text import count
from pytest_verel.system.threads import in_parallel

_CHECKS, _PARALLEL, _RETRY_FACTOR = 3, 100, 15


class Rounds:
    def __init__(self, grader: str, context: GraderContext, runner: CheckRunner) -> None:
        self._context, self._runner = context, runner
        self._writer = CheckWriter(grader, context)
        self._wanted: int = context.table(grader).get("checks", _CHECKS)
        self._parallel: int = context.table(grader).get("parallel", _PARALLEL)
        self._has_model = context.model_name(grader) is not None
        self._shown = cache(runner.project.shown)
        self._results: dict[str, CheckResult] = {}
        self._steps, self._done = 0, 0
        self._model_error: str | None = None

    def progress(self) -> tuple[int, int] | None:
        return (self._done, self._steps) if self._steps else None

    def notes(self) -> Iterator[str]:
        if tokens := self._writer.shortened_to:
            yield f"the model has no room, so it saw less of the project: {tokens:,} tokens"

    def decide(self, entries: Sequence[ClaimEntry]) -> None:
        self._vote([entry for entry in entries if not entry.is_stale])
        undecided = [e for e in entries if e.may_write_checks and e.votes.status == UNVERIFIED]
        self._write(undecided)
        self._vote(undecided)
        undecided = [e for e in undecided if e.is_rewritten and e.votes.status == UNVERIFIED]
        self._repair(undecided)
        self._vote(undecided)

    def _write(self, entries: Sequence[ClaimEntry]) -> None:
        numbers = range(1, self._wanted + 1)
        answers = iter(self._ask([self._question(e, n) for e in entries for n in numbers]))
        for entry in entries:
            written = [*filter(None, [next(answers) for _ in numbers])]
            entry.claim.checks, entry.is_rewritten = written or entry.claim.checks, bool(written)
            if len(written) < self._wanted:
                entry.model_error = self._model_error

    def _repair(self, entries: Sequence[ClaimEntry]) -> None:
        """Tell the author of each check that got no vote why. A vote is never sent back."""
        questions = [
            replace(self._question(entry, number), rejected=(check, result.why))
            for entry in entries
            for number, (check, result) in enumerate(
                zip(entry.claim.checks, entry.votes.results, strict=True), 1
            )
            if result.vote == NO_VOTE
        ]
        for question, check in zip(questions, self._ask(questions), strict=True):
            if check:
                question.claim.checks[question.number - 1] = check

    def _question(self, entry: ClaimEntry, number: int) -> Question:
        shown = partial(self._shown, f"{entry.claim.text} {entry.claim.quote}")
        return Question(
            entry.claim, number, shown, partial(self._runner.flaw_in, asked=entry.asked)
        )

    def _ask(self, questions: Sequence[Question]) -> list[str | None]:
        """After an error nothing more is asked, and the answers that did come are kept."""

        def ask(question: Question) -> str | None:
            try:
                return None if self._model_error else self._writer.check(question)
            except ModelError as error:
                self._model_error = str(error)
                return None
            finally:
                self._step()

        if self._has_model and not self._model_error:
            self._start("asking the model for", len(questions))
        return in_parallel(ask, questions, self._parallel)

    def _vote(self, entries: Sequence[ClaimEntry]) -> None:
        runner = self._runner
        usable = {
            c: None for e in entries for c in e.claim.checks if not runner.flaw_in(c, e.asked)
        }
        new = [check for check in usable if check not in self._results]
        self._start("running", len(new))
        self._results |= runner.run(new, self._step)
        if runner.is_property:
            self._try_more_examples(entries)
        for entry in entries:
            entry.votes = VoteCount(self._results_of(entry), min(self._wanted, 2))

    def _results_of(self, entry: ClaimEntry) -> list[CheckResult]:
        return [
            CheckResult(why=flaw)
            if (flaw := self._runner.flaw_in(check, entry.asked))
            else settled(self._results[check], check, entry.asked, self._runner.project)
            for check in entry.claim.checks
        ]

    def _try_more_examples(self, entries: Sequence[ClaimEntry]) -> None:
        """Run passing properties on more examples if another one found a counterexample."""
        passed: list[str] = []
        for entry in entries:
            votes = [result.vote for result in self._results_of(entry)]
            if VIOLATED in votes:
                passed += (c for c, v in zip(entry.claim.checks, votes, strict=True) if v == HOLDS)
        self._start("trying more examples with", len(set(passed)))
        runner = replace(self._runner, examples=_RETRY_FACTOR * self._runner.examples)
        again = runner.run(passed, self._step)
        self._results |= {c: result for c, result in again.items() if result.vote == VIOLATED}

    def _start(self, doing: str, checks: int) -> None:
        if checks:
            self._steps, self._done = checks, 0
            self._context.say(f"{doing} {count(checks, 'check')}")

    def _step(self) -> None:
        self._done = min(self._done + 1, self._steps)
