"""The records in each agent's own log. None of the formats is promised to stay as it is.

A record is known by its shape, since one agent may run another's hooks. Whatever has no known
shape is passed over, and so are a model's reasoning and a subagent's own steps.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from enum import Enum
from typing import Any, NamedTuple

#: What an agent adds to a prompt, or sends in the person's name, such as `<system-reminder>`.
_ADDED = re.compile(r"<([a-z]+[_-][\w-]+|skill|timestamp)(?: [^>]*)?>(.*?)</\1>", re.DOTALL)
_OF_HOOKS = re.compile(r"<(system[_-]reminder|hook_context)>.*?</\1>", re.DOTALL)
_TYPED = ("user_query", "command-name", "command-args")
_INSTRUCTIONS = "# AGENTS.md instructions"
_SENT_BACK = ("verel: ", "Stop hook feedback:")


class Speaker(str, Enum):
    PERSON = "person"
    #: The person again, while the agent works. That starts no turn.
    ASIDE = "person, meanwhile"
    HOOK = "stop hook"
    AGENT = "agent"
    CALL = "tool call"
    RESULT = "tool result"


class Step(NamedTuple):
    speaker: Speaker
    text: str
    #: A later step of this speaker with the same id replaces it.
    id: str = ""


def steps_in(record: Any) -> Iterator[Step]:
    match record:
        case {"isSidechain": True} | {"isCompactSummary": True}:
            pass
        case {"attachment": {"type": "queued_command", "prompt": content}}:
            typed = (step for step in _prompt(content) if step.speaker is Speaker.PERSON)
            yield from (Step(Speaker.ASIDE, step.text) for step in typed)
        case {"type": "user" | "assistant" as role, "message": {"content": content}} | {
            "role": role,
            "message": {"content": content},
        }:
            steps = _of_claude_or_cursor(role, content)
            is_meta = record.get("isMeta")
            yield from (step for step in steps if not (is_meta and step.speaker is Speaker.PERSON))
        case {"type": "response_item", "payload": item}:
            yield from _of_codex(item)
        case {"type": str(kind), "data": dict(data)}:
            if not (record.get("agentId") or data.get("parentToolCallId")):
                yield from _of_copilot(kind, data)
        case _:
            yield from _of_gemini(record)


def _of_claude_or_cursor(role: object, content: object) -> Iterator[Step]:
    if role == "user":
        yield from _prompt(content)
    elif role == "assistant":
        yield Step(Speaker.AGENT, _text(content))
    for block in _listed(content):
        match block:
            case {"type": "tool_use", "name": name}:
                yield _call(name, block.get("input"))
            case {"type": "tool_result"}:
                yield _result(block.get("content"), has_failed=block.get("is_error"))


def _of_codex(item: Any) -> Iterator[Step]:
    match item:
        case {"type": "message", "role": "user", "content": content}:
            yield from _prompt(content)
        case {"type": "message", "role": "assistant", "content": content}:
            yield Step(Speaker.AGENT, _text(content))
        case {"type": str(kind)} if kind.endswith("_call"):
            given = item.get("arguments") or item.get("input") or item.get("action")
            yield _call(item.get("name", kind), given)
        case {"type": str(kind), "output": output} if kind.endswith("_call_output"):
            yield _result(output)


def _of_copilot(kind: str, data: dict[str, Any]) -> Iterator[Step]:
    if kind == "user.message":
        is_typed = data.get("source") in (None, "user")
        yield from (
            s for s in _prompt(data.get("content")) if is_typed or s.speaker is Speaker.HOOK
        )
    elif kind == "assistant.message":
        yield Step(Speaker.AGENT, _text(data.get("content")))
        for call in _listed(data.get("toolRequests")):
            yield _call(call.get("name"), call.get("arguments"), call.get("toolCallId"))
    elif kind == "tool.execution_start":
        yield _call(data.get("toolName"), data.get("arguments"), data.get("toolCallId"))
    elif kind == "tool.execution_complete":
        said = data.get("result") or data.get("error")
        content = said.get("content", said) if isinstance(said, dict) else said
        yield _result(content, has_failed=data.get("success") is False)


def _of_gemini(record: Any) -> Iterator[Step]:
    """It appends a message again whenever that grows. Older versions wrote one document."""
    match record:
        case {"messages": list(messages)} | {"$set": {"messages": list(messages)}}:
            for message in messages:
                yield from _of_gemini(message)
        case {"type": "user", "id": str(name), "content": content}:
            yield from (step._replace(id=name) for step in _prompt(content))
            yield from _responses(content)
        case {"type": "gemini", "id": str(name)}:
            yield Step(Speaker.AGENT, _text(record.get("content")), name)
            for call in _listed(record.get("toolCalls")):
                yield _call(call.get("name"), call.get("args"), call.get("id"))
                yield from _responses(call.get("result"))


def _responses(parts: object) -> Iterator[Step]:
    for part in _listed(parts):
        match part:
            case {"functionResponse": {"response": response} as whole}:
                yield Step(Speaker.RESULT, _spelt(response), str(whole.get("id") or ""))


def _prompt(content: object) -> Iterator[Step]:
    """Tell what the person typed from what was sent in their name."""
    parts = [_OF_HOOKS.sub("", part) for part in _texts(content)]
    added = [found.groups() for part in parts for found in _ADDED.finditer(part)]
    plain = [part for part in parts if _ADDED.sub("", part).strip()]  # it may quote any markup
    plain = [part for part in plain if not part.startswith(_INSTRUCTIONS)]
    text = "\n".join([inner for tag, inner in added if tag in _TYPED] or plain).strip()
    yield from (Step(Speaker.HOOK, inner) for tag, inner in added if tag == "hook_prompt")
    if text.startswith(_SENT_BACK):
        yield Step(Speaker.HOOK, text)
    elif text:
        yield Step(Speaker.PERSON, text)


def _call(name: object, arguments: object, id: object = None) -> Step:
    if isinstance(arguments, str) and arguments.startswith("{"):
        with suppress(ValueError):
            arguments = json.loads(arguments)
    return Step(Speaker.CALL, f"{name}\n{_spelt(arguments)}", str(id or ""))


def _result(content: object, *, has_failed: object = False) -> Step:
    text = _spelt(content) if isinstance(content, dict) else _text(content)
    return Step(Speaker.RESULT, f"failed: {text}" if has_failed else text or "(no text)")


def _text(content: object) -> str:
    return "\n".join(_texts(content))


def _texts(content: object) -> list[str]:
    if isinstance(content, str):
        return [content]
    texts = (part.get("text") for part in _listed(content) if not part.get("thought"))
    return [text for text in texts if isinstance(text, str)]


def _spelt(value: object) -> str:
    """Write each string as it is: JSON's escapes would hide a secret's shape."""
    if isinstance(value, dict):
        return "\n".join(f"{name}: {_spelt(inner)}" for name, inner in value.items())
    if isinstance(value, list):
        return " ".join(map(_spelt, value))
    return "" if value is None else str(value)


def _listed(value: object) -> list[dict[str, Any]]:
    return [each for each in (value if isinstance(value, list) else [value]) if type(each) is dict]
