"""A second model reviews each turn, and its finding stands until a review finds nothing."""

from verel_hooks.agents.project import AgentProject
from verel_hooks.agents.protocols import HookInput


def review_turn(project: AgentProject, call: HookInput) -> str:
    """Return what the person should see."""
    return ""


def standing_notice(project: AgentProject) -> str:
    """Return what the agent should read with its next prompt."""
    return ""
