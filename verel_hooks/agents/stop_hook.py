"""The start and stop hooks. An agent may stop only when the gate passes, or it is stuck."""

from pytest_verel.messages.text import count
from verel_hooks.agents.project import AgentProject, GateFailure
from verel_hooks.agents.protocols import Answer, HookOutcome
from verel_hooks.agents.rewrite_notice import notice_of
from verel_hooks.agents.session_state import SessionState, forget_old
from verel_hooks.gate.verdicts import FailureSet

_MAX_ROUNDS = 10
#: The first round that gets nowhere is the agent's chance to explain itself.
_MAX_STALLS = 1


def start(project: AgentProject) -> Answer:
    """Record the starting files, once. Agents call this hook again when they resume or compact."""
    session, repository = project.session, project.checkout.repository
    if not (session.has_started or session.rounds or session.handed_over or session.settled):
        session.has_started, session.settled = True, project.files
        session.base = repository.commit("HEAD") if repository else None
        forget_old(project.file.parent)
    return Answer()


def stop(project: AgentProject) -> Answer:
    answer = _decide(project)
    return Answer(answer.outcome, answer.reason, notice_of(project))


def _decide(project: AgentProject) -> Answer:
    session = project.session
    if project.is_untouched:
        session.end_rounds()
        return Answer()
    if project.files == session.handed_over:
        return Answer(
            reason=f"verel: these files have not passed the gate. See `{project.command}`."
        )
    if failure := project.gate_failure():
        answer = send_back(session, failure, project.command)
        session.handed_over = project.files if answer.outcome is HookOutcome.PASS else None
        return answer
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
