"""Decide whether to forward a tool call, block it, or make it a dry run."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, cast

from pytest_verel.outputs.report_json import ReportJson
from verel_hooks.gate import verdicts
from verel_hooks.gateway import decision_log
from verel_hooks.gateway.policy import ActionClass, Policy
from verel_hooks.project.errors import as_report

if TYPE_CHECKING:
    from pytest_verel.system.llm import Chat

Arguments = Mapping[str, Any]
#: True, or a `report.json` that lets work through.
Gate = Callable[[], bool | Mapping[str, Any]]
#: Its objection to a call, if it has one.
Reviewer = Callable[[str, Arguments], str | None]


@dataclass(frozen=True)
class Decision:
    tool: str
    action_class: ActionClass
    outcome: Literal["forwarded", "blocked", "dry-run"]
    reason: str
    #: What the tool returned, if it was called.
    result: Any = None

    @property
    def forwarded(self) -> bool:
        return self.outcome == "forwarded"


@dataclass
class Gateway:
    invoke: Callable[[str, Arguments], Any]
    policy: Policy = field(default_factory=Policy)
    gate: Gate | None = None
    #: Asks a person. Only True is a yes.
    approve: Callable[[str, Arguments], bool] | None = None
    #: A file that gets a line of JSON for each decision, before the tool is called.
    log: str | os.PathLike[str] | None = None
    #: Asked about each call that is about to go through and is not safe. It can only object.
    review: Reviewer | None = None
    decisions: list[Decision] = field(default_factory=list, init=False)

    def handle(self, tool: str, arguments: Arguments | None = None) -> Decision:
        """Decide, and call the tool if that is the decision. What the tool raises passes on."""
        arguments = arguments or {}
        decision = self._decide(tool, arguments)
        if self.log:
            entry = (tool, decision.action_class, decision.outcome, decision.reason)
            decision_log.append(Path(self.log), *entry)
        self.decisions.append(decision)
        if decision.forwarded:
            return replace(decision, result=self.invoke(tool, arguments))
        return decision

    def _decide(self, tool: str, arguments: Arguments) -> Decision:
        kind = self.policy.classify(tool, arguments)
        if self.policy.denies(tool):
            return Decision(tool, kind, "blocked", "the policy denies it")
        if kind is ActionClass.SAFE:
            return Decision(tool, kind, "forwarded", "it only reads")
        if kind is ActionClass.CONSEQUENTIAL:
            objection = _objection(self.gate) if self.gate else "it needs a gate, and there is none"
            if objection:
                return Decision(tool, kind, "blocked", objection)
            return self._reviewed(Decision(tool, kind, "forwarded", "the gate passes"), arguments)
        # Nobody is asked to approve what the gate would refuse.
        if self.approve and self.gate and (objection := _objection(self.gate)):
            return Decision(tool, kind, "blocked", objection)
        decision = Decision(tool, kind, "forwarded", "a person approved it")
        decision = self._reviewed(decision, arguments) if self.approve else decision
        if decision.forwarded and (refusal := self._refusal(tool, arguments)):
            return Decision(tool, kind, "dry-run" if self.policy.dry_run else "blocked", refusal)
        return decision

    def _reviewed(self, decision: Decision, arguments: Arguments) -> Decision:
        try:
            objection = self.review and self.review(decision.tool, arguments)
        except Exception as error:  # an adviser that is down must not stop the work
            return replace(decision, reason=f"{decision.reason}, with no review: {error}")
        if objection:
            return replace(decision, outcome="blocked", reason=f"the reviewer objects: {objection}")
        return decision

    def _refusal(self, tool: str, arguments: Arguments) -> str | None:
        try:
            is_approved = self.approve is not None and self.approve(tool, arguments) is True
        except Exception as error:
            return f"asking a person failed: {error!r}"
        return None if is_approved else "it cannot be undone, and no person approved it"


def repo_gate(
    repo: str | os.PathLike[str] = ".", *, stage: str | None = None, base: str | None = None
) -> Gate:
    """A gate on the working tree before each action. It does not check what the action does."""
    from verel_hooks.gate.time_limited_gate import gate_working_tree
    from verel_hooks.project.locate import project_at

    folder = Path(repo).absolute()
    return partial(as_report, lambda: gate_working_tree(project_at(folder), stage=stage, base=base))


def repo_reviewer(repo: str | os.PathLike[str] = ".", *, chat: "Chat | None" = None) -> Reviewer:
    """Return a reviewer that uses the project's `VERIFIER.md` and `[tool.verel.review]`."""
    from verel_hooks.gateway.reviewer import objection

    return partial(objection, Path(repo).absolute(), chat)


def _objection(gate: Gate) -> str | None:
    try:
        answer = gate()
        if not isinstance(answer, Mapping):
            return None if answer is True else f"the gate does not pass: it answered {answer!r}"
        failures = verdicts.failures(cast(ReportJson, answer))
    except Exception as error:
        return f"the gate could not run: {error!r}"
    return f"the gate does not pass:\n{verdicts.listing(failures)}" if failures else None
