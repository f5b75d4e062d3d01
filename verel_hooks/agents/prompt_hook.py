"""The start hook and the prompt hook: note what the agent is given, and tell it what bears on that."""

from verel_hooks.agents import memory_context, turn_review
from verel_hooks.agents.project import AgentProject
from verel_hooks.agents.protocols import Answer, HookInput
from verel_hooks.agents.session_state import forget_old


def start(project: AgentProject) -> Answer:
    """Agents call this hook again when they resume or compact, which may be within a turn."""
    _begin(project)
    return Answer(context=memory_context.at_start(project))


def prompt(project: AgentProject, call: HookInput) -> Answer:
    _begin(project)
    said = [turn_review.standing_notice(project), memory_context.for_prompt(project, call.prompt)]
    return Answer(context="\n\n".join(filter(None, said)))


def _begin(project: AgentProject) -> None:
    session, repository = project.session, project.checkout.repository
    if not (session.has_started or session.rounds or session.handed_over or session.settled):
        session.has_started, session.settled = True, project.files
        session.base = repository.commit("HEAD") if repository else None
        forget_old(project.file.parent)
