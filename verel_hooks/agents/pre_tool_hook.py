"""The pre-tool hook: the gateway, for an agent's own tools and its shell commands."""

import os
from collections.abc import Sequence

from pytest_verel.errors import VerelError
from verel_hooks.actions import tool_effects
from verel_hooks.actions.effects import CallContext, Effect, Step, may_change_files
from verel_hooks.agents.project import AgentProject
from verel_hooks.agents.protocols import Answer, HookInput, HookOutcome
from verel_hooks.gateway.decide import repo_reviewer
from verel_hooks.gateway.policy import ActionClass


def pre_tool(
    project: AgentProject, call: HookInput, *, can_ask: bool
) -> tuple[ActionClass, Answer]:
    context = CallContext(call.cwd, project.checkout, project.policy, os.environ)
    steps = tool_effects.steps_of(call.tool, call.arguments, context)
    most_severe = max(steps, key=lambda step: step.effect.rank, default=Step("", Effect.HARMLESS))
    answer = _answer(project, steps, most_severe)
    is_risky = most_severe.effect.rank >= Effect.COMMITS.rank
    if is_risky and answer.outcome is not HookOutcome.BLOCK and project.wants_review:
        answer = _reviewed(project, call, answer)
    if answer.outcome is HookOutcome.ASK and not can_ask:
        advice = "Tell the person what you meant to do, and leave it to them."
        answer = Answer(HookOutcome.BLOCK, f"{answer.reason} {advice}")
    if answer.outcome is not HookOutcome.BLOCK and may_change_files(call.arguments, steps):
        project.last_seen.forget()
    return most_severe.effect.action_class, answer


def _answer(project: AgentProject, steps: Sequence[Step], most_severe: Step) -> Answer:
    if most_severe.effect is Effect.DENIED:
        return Answer(HookOutcome.BLOCK, f"verel: {most_severe}.")
    if reason := _edits_then_delivers(steps):
        return Answer(HookOutcome.BLOCK, reason)
    gated = [step for step in steps if step.effect.needs_gate]
    if gated and (reason := _why_it_waits(project, gated)):
        return Answer(HookOutcome.BLOCK, reason)
    if asked := [str(step) for step in steps if step.effect.needs_person]:
        what = "; ".join(list(dict.fromkeys(asked))[:5])
        return Answer(
            HookOutcome.ASK, f"verel: {what}. Nothing was done: a person must approve it."
        )
    return Answer()


def _why_it_waits(project: AgentProject, steps: Sequence[Step]) -> str | None:
    from verel_hooks.agents.agent_gate import AgentGate  # late: most calls need no gate

    gate = AgentGate(project, whole_branch=any(step.effect.hands_over for step in steps))
    deliveries = filter(None, dict.fromkeys(step.delivers for step in steps))
    failure = gate.failure() or next(filter(None, map(gate.failure_of, deliveries)), None)
    if failure is None:
        return None
    step = max(steps, key=lambda step: step.effect.rank)
    return (
        f"verel: {step}, so it waits until the gate passes:\n{failure.listing}\n"
        f"You can still read and edit files, and run tests. See `{gate.command}`."
    )


def _reviewed(project: AgentProject, call: HookInput, answer: Answer) -> Answer:
    try:
        objection = repo_reviewer(project.checkout.folder)(call.tool, call.arguments)
    except VerelError as error:
        reason = f"{answer.reason} verel: there was no review: {error}"
        return Answer(answer.outcome, reason.strip())
    if objection is None:
        return answer
    said = f"verel: the reviewer objects, so a person must approve it: {objection}"
    return Answer(HookOutcome.ASK, f"{answer.reason} {said}".strip())


def _edits_then_delivers(steps: Sequence[Step]) -> str | None:
    """Refuse a line that edits and then delivers: the gate runs before the edit is made."""
    edit = None
    for step in steps:
        if edit and (step.effect.hands_over or step.effect is Effect.COMMITS):
            return (
                f"verel: {edit} before `{step.what}`, so the gate would not see the result. "
                "Run them as separate commands."
            )
        edit = edit or (step if step.effect is Effect.EDITS else None)
    return None
