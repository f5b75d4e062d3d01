"""The pre-tool hook: the gateway, for an agent's own tools and its shell commands."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pytest_verel.errors import VerelError
from verel_hooks.actions import tool_effects
from verel_hooks.actions.effects import Effect, Scene, Step
from verel_hooks.actions.protected_paths import Guarded
from verel_hooks.agents.project import Objection, Workplace
from verel_hooks.agents.protocols import Answer, Call, Outcome
from verel_hooks.gateway.decide import repo_reviewer
from verel_hooks.gateway.policy import ActionClass


def pre_tool(place: Workplace, call: Call, *, can_ask: bool) -> tuple[ActionClass, Answer]:
    scene = Scene(Path(call.cwd), Guarded(place.project), place.policy, os.environ)
    steps = tool_effects.steps_of(call.tool, call.arguments or {}, scene)
    gravest = max(steps, key=lambda step: step.effect.rank, default=Step("", Effect.HARMLESS))
    answer = _answer(place, steps, gravest)
    is_risky = gravest.effect.rank >= Effect.DELIVERS.rank
    if is_risky and answer.outcome is not Outcome.BLOCK and place.wants_review:
        answer = _reviewed(place, call, answer)
    if answer.outcome is Outcome.ASK and not can_ask:
        advice = "Tell the person what you meant to do, and leave it to them."
        answer = replace(answer, outcome=Outcome.BLOCK, reason=f"{answer.reason} {advice}")
    return gravest.effect.action_class, answer


def _answer(place: Workplace, steps: Sequence[Step], gravest: Step) -> Answer:
    if gravest.effect is Effect.DENIED:
        return Answer(Outcome.BLOCK, f"verel: {gravest}.")
    if reason := _outruns_the_gate(steps):
        return Answer(Outcome.BLOCK, reason)
    gated = [step for step in steps if step.effect.needs_gate]
    if gated and (objection := _objection(place, gated)):
        step = max(gated, key=lambda step: step.effect.rank)
        return Answer(
            Outcome.BLOCK,
            f"verel: {step}, so it waits until the gate passes:\n{objection.listing}\n"
            f"You can still read and edit files, and run tests. `{place.command}` has it all.",
        )
    if asked := [str(step) for step in steps if step.effect.needs_person]:
        what = "; ".join(list(dict.fromkeys(asked))[:5])
        return Answer(Outcome.ASK, f"verel: {what}. Nothing was done: a person must approve it.")
    return Answer()


def _objection(place: Workplace, steps: Sequence[Step]) -> Objection | None:
    if any(step.effect is not Effect.UNKNOWN for step in steps):
        place.measure_the_whole_branch()
    cargoes = filter(None, dict.fromkeys(step.carries for step in steps))
    return place.objection() or next(filter(None, map(place.objection_to, cargoes)), None)


def _reviewed(place: Workplace, call: Call, answer: Answer) -> Answer:
    try:
        objection = repo_reviewer(place.project.folder)(call.tool, call.arguments or {})
    except VerelError as error:
        return replace(
            answer, reason=f"{answer.reason} verel: there was no review: {error}".strip()
        )
    if objection is None:
        return answer
    said = f"verel: the reviewer objects, so a person must approve it: {objection}"
    return Answer(Outcome.ASK, f"{answer.reason} {said}".strip())


def _outruns_the_gate(steps: Sequence[Step]) -> str | None:
    """The gate sees the files as they are before the line is run."""
    edit = None
    for step in steps:
        if edit and step.effect in (Effect.DELIVERS, Effect.BYPASSES, Effect.SHIPS):
            return (
                f"verel: {edit} before `{step.what}`, so the gate would not see the result. "
                "Run them as separate commands."
            )
        edit = edit or (step if step.effect is Effect.EDITS else None)
    return None
