"""What memory tells the agent, at the start and with each prompt."""

from verel_hooks.agents.project import AgentProject


def at_start(project: AgentProject) -> str:
    return ""


def for_prompt(project: AgentProject, prompt: str) -> str:
    return ""
