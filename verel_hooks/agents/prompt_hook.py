"""The start hook and the prompt hook: note what the agent starts from, and brief it."""

from verel_hooks.agents import memory_context, old_failure_notice, turn_review
from verel_hooks.agents.attribution.turns import LastTurn
from verel_hooks.agents.project import AgentProject
from verel_hooks.agents.protocols import Answer, HookInput
from verel_hooks.agents.session_state import forget_old


def start(project: AgentProject) -> Answer:
    """Agents call this hook again when they resume or compact, which may be within a turn."""
    _begin_session(project)
    return Answer(context=memory_context.at_start(project))


def prompt(project: AgentProject, call: HookInput) -> Answer:
    session = project.session
    last = LastTurn.UNFINISHED if _begin_session(project) else project.turns.begin_turn()
    if last is LastTurn.PASSED:
        session.settled, session.handed_over = project.files, None
    elif last is LastTurn.HANDED_OVER:
        session.handed_over = project.files
    if last is not LastTurn.UNFINISHED:
        session.packages = project.packages()
    said = [
        old_failure_notice.for_agent(session),
        turn_review.standing_notice(project),
        memory_context.for_prompt(project, call.prompt),
    ]
    return Answer(context="\n\n".join(filter(None, said)))


def _begin_session(project: AgentProject) -> bool:
    session = project.session
    if session.has_started or session.rounds or session.handed_over or session.settled:
        return False
    session.has_started, session.settled = True, project.files
    project.turns.begin_session()
    session.packages = project.packages()
    forget_old(project.file.parent)
    return True
