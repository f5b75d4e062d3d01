"""The stop hook. An agent may stop only when the gate passes, or it is stuck."""

from pytest_verel.messages.text import count
from verel_hooks.agents import old_failure_notice, turn_review
from verel_hooks.agents.agent_gate import AgentGate, GateFailure
from verel_hooks.agents.project import AgentProject
from verel_hooks.agents.protocols import Answer, HookInput, HookOutcome
from verel_hooks.agents.rewrite_notice import notice_of
from verel_hooks.agents.session_state import SessionState
from verel_hooks.gate.verdicts import FailureSet

#: Claude Code and Copilot end the turn after eight, and the person would then hear nothing.
_MAX_ROUNDS = 7
#: The first round that gets nowhere is the agent's chance to explain itself.
_MAX_STALLS = 1


def stop(project: AgentProject, call: HookInput) -> Answer:
    if call.is_paused:
        return Answer()
    gate, session = AgentGate(project), project.session
    answer = _decide(project, gate)
    project.turns.note_files()
    reason, notices = (
        answer.reason,
        [notice_of(session, gate), old_failure_notice.for_person(session)],
    )
    if answer.outcome is HookOutcome.PASS:
        project.turns.end_turn(has_passed=not session.handed_over)
        notices.append(turn_review.review_turn(project, call))
    else:
        reason = f"{reason}\n{old_failure_notice.for_agent(session)}".strip()
    return Answer(answer.outcome, reason, "\n".join(filter(None, notices)))


def _decide(project: AgentProject, gate: AgentGate) -> Answer:
    session = project.session
    if project.files == session.handed_over:
        return Answer(reason=f"verel: these files have not passed the gate. See `{gate.command}`.")
    if not project.is_untouched and (failure := gate.failure()):
        answer = send_back(session, failure, gate.command)
        session.handed_over = project.files if answer.outcome is HookOutcome.PASS else None
        return answer
    if project.is_untouched and session.red:
        gate.failure()  # so that failure memory learns that undoing the edit was the fix
    session.end_rounds()
    session.settled, session.handed_over = project.files, None
    return Answer()


def send_back(session: SessionState, failure: GateFailure, command: str = "verel check") -> Answer:
    """Send the agent back to fix the failures, or let it stop if it makes no progress."""
    before, now = session.standing, FailureSet(**failure.standing)
    is_stalled = before is not None and not now.improves_on(FailureSet(**before))
    session.standing = dict(failure.standing)
    session.stalls = session.stalls + 1 if is_stalled else 0
    if session.stalls > _MAX_STALLS or session.rounds >= _MAX_ROUNDS:
        why = "made no progress" if is_stalled else "reached their limit"
        heading = f"verel: over to you. The gate still fails after {count(session.rounds, 'round')}"
        session.end_rounds()
        return Answer(reason=f"{heading}, which have {why}:\n{failure.listing}")
    session.rounds += 1
    advice = (
        "The last round made no progress. If you cannot fix this, tell the person plainly that "
        "the gate fails, and why."
        if is_stalled
        else "Fix the cause. Do not weaken or skip tests, suppress findings or change the gate."
    )
    heading = "verel: the gate fails, so this work is not done."
    return Answer(HookOutcome.BLOCK, f"{heading}\n{failure.listing}\n{advice} See `{command}`.")
