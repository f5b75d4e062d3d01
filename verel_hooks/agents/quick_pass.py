"""Pass a harmless tool call without git, the settings or the rest of the package.

An agent waits for this before every tool call. It judges by the same rules as `pre_tool_hook.py`,
and answers only what needs neither the gate nor a person. All that it imports must be quick to
load: no `dataclasses`, `typing` or `subprocess`, and no pattern that is compiled on import. A read
does without `pathlib` too.
"""

import json
import os

from verel_hooks.actions import tool_effects
from verel_hooks.actions.effects import CallContext, may_change_files
from verel_hooks.agents.attribution.last_seen import LastSeen
from verel_hooks.agents.known_project import Record
from verel_hooks.agents.protocols import PRE_TOOL, Answer, speaker
from verel_hooks.gateway import decision_log
from verel_hooks.gateway.tool_rules import ActionClass


def quick_pass(agent: str, given: bytes, repo: str | None) -> str | None:
    """Return what the agent expects on standard output, or None to leave it to the whole hook."""
    try:
        return _attempt(agent, given, repo)
    except Exception:  # the whole hook meets the same trouble, and explains it
        return None


def _attempt(agent: str, given: bytes, repo: str | None) -> str | None:
    payload = json.loads(given)
    protocol = speaker(agent, payload)
    call = protocol.read(payload)
    if protocol.name != agent or call.is_ignored or not call.tool:
        return None
    cwd = call.cwd or os.path.realpath(repo or ".")
    if not (project := Record(repo, cwd).recall()):
        return None
    context = CallContext(cwd, project, project.rules, os.environ)
    steps = tool_effects.steps_of(call.tool, call.arguments, context)
    if any(step.effect.action_class is not ActionClass.SAFE for step in steps):
        return None
    if may_change_files(call.arguments, steps):
        LastSeen(project.state_folder, project.folder, protocol.name, call.session).forget()
    answer = Answer()
    decision_log.append(
        os.path.join(project.state_folder, decision_log.NAME),
        call.tool,
        ActionClass.SAFE,
        answer.outcome.value,
        answer.text,
        agent=protocol.name,
        session=call.session,
        subject=call.subject,
    )
    return json.dumps(protocol.write(PRE_TOOL, answer))
