"""Ask the review model about a risky tool call. It can object, but never approve."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pytest_verel.bus.intent import REVIEW
from pytest_verel.graders.review import consensus, prompt_input
from pytest_verel.messages.text import clip
from pytest_verel.system.llm import Chat
from verel_hooks.gate.single_grader import SingleGrader
from verel_hooks.project.locate import project_at

_TASK = (
    "A coding agent is about to make the tool call below. You are a second pair of eyes: say "
    "whether it could destroy data or publish what it should not. BLOCKER holds it for a person."
)


def objection(repo: Path, chat: Chat | None, tool: str, arguments: Mapping[str, Any]) -> str | None:
    project = project_at(repo)
    context = SingleGrader(REVIEW, project, chat=chat).context
    # Each text is redacted as it is: JSON's escapes would hide a secret's shape.
    shown = {name: context.redacted(str(value)) for name, value in arguments.items()}
    call = clip(json.dumps({"tool": tool, "arguments": shown}, ensure_ascii=False), 20_000)
    opinion = consensus.consult(context, _TASK, prompt_input.priorities(project, "HEAD"), call)
    if opinion and opinion.level == consensus.BLOCKER:
        return " ".join(filter(None, [opinion.path, opinion.message]))
    return None
