"""What is read from each agent's payloads, and the form of its answers."""

import json
import re

import pytest

from verel_hooks.agents.protocols import PROTOCOLS, Answer, HookOutcome, speaker

NOW = "2026-12-01T10:30:00.000Z"


def read(agent, **payload):
    return PROTOCOLS[agent].read(payload)


def test_the_sender_of_a_call_is_known_by_its_payload():
    payloads = [{}, {"cursor_version": "3"}, {"timestamp": NOW}]
    assert [speaker("claude", each).name for each in payloads] == ["claude", "cursor", "copilot"]
    assert speaker("claude", {"timestamp": NOW, "permission_mode": "plan"}).name == "claude"
    assert speaker("gemini", {"timestamp": NOW}).name == "gemini"


@pytest.mark.parametrize(
    ("kind", "status", "is_paused"),
    [
        ("subagent", "running", True),
        ("workflow", "running", True),
        ("subagent", "completed", False),
        ("shell", "running", False),
        ("monitor", "running", False),
    ],
)
def test_only_a_running_subagent_makes_a_stop_a_pause(kind, status, is_paused):
    tasks = [None, {"id": "a", "type": kind, "status": status}]
    assert read("claude", background_tasks=tasks).is_paused is is_paused


@pytest.mark.parametrize(
    ("events", "is_paused"),
    [
        (["subagent.started"], True),
        (["subagent.started", "subagent.completed"], False),
        (["subagent.started", "subagent.failed"], False),
        (["subagent.started", "session.resume"], False),
    ],
)
def test_copilots_log_tells_a_pause(tmp_path, events, is_paused):
    lines = (json.dumps({"type": each, "agentId": "a"}, separators=(",", ":")) for each in events)
    (log := tmp_path / "events.jsonl").write_text("\n".join(lines))
    assert read("copilot", hook_event_name="Stop", transcript_path=str(log)).is_paused is is_paused


def test_copilots_subagent_works_in_its_parents_session_and_ends_no_turn():
    subagent = {"session_id": "child", "agent_id": "child", "parent_agent_id": "parent"}
    call = read("copilot", hook_event_name="PreToolUse", tool_name="Bash", **subagent)
    assert (call.session, call.is_ignored) == ("parent", False)
    assert read("copilot", hook_event_name="Stop", **subagent).is_ignored
    assert read("copilot", hook_event_name="UserPromptSubmit", prompt="Look", **subagent).is_ignored


@pytest.mark.parametrize(
    ("agent", "prompt"),
    [
        ("claude", "<task-notification>\n<task-id>a</task-id>"),
        ("copilot", "<system_notification>\nAgent has finished"),
        *((agent, "verel: the gate fails") for agent in ("copilot", "cursor", "gemini")),
    ],
)
def test_a_prompt_that_no_person_wrote_begins_no_turn(agent, prompt):
    assert read(agent, prompt=prompt).is_ignored
    assert not read(agent, prompt=f"Why {prompt}?").is_ignored


def test_geminis_stop_repeats_the_prompt_and_is_a_stop_all_the_same():
    prompt = "<hook_context>A fact.</hook_context>\n\nverel: is it on?"
    call = read("gemini", hook_event_name="AfterAgent", prompt=prompt, prompt_response="Yes.")
    assert (call.prompt, call.last_message, call.is_ignored) == ("verel: is it on?", "Yes.", False)


def test_who_can_ask():
    assert [name for name, each in PROTOCOLS.items() if each.can_ask({})] == ["claude", "copilot"]
    modes = ["default", "acceptEdits", "plan", "auto", "dontAsk", "bypassPermissions"]
    asking = [mode for mode in modes if PROTOCOLS["claude"].can_ask({"permission_mode": mode})]
    assert asking == modes[:4]


def test_context_is_given_where_each_agent_reads_it():
    def nested(event):
        return {"hookSpecificOutput": {"hookEventName": event, "additionalContext": "A fact."}}

    said = {name: p.write("prompt", Answer(context="A fact.")) for name, p in PROTOCOLS.items()}
    assert said == {
        "claude": nested("UserPromptSubmit"),
        "codex": nested("UserPromptSubmit"),
        "copilot": nested("UserPromptSubmit") | {"additionalContext": "A fact."},
        "cursor": {"continue": True, "additional_context": "A fact."},
        "gemini": nested("BeforeAgent"),
    }


@pytest.mark.parametrize("event", ["start", "prompt", "post-tool"])
@pytest.mark.parametrize("agent", PROTOCOLS)
def test_only_a_tool_and_a_stop_can_be_blocked(agent, event):
    blocked, passed = Answer(HookOutcome.BLOCK, "Why."), Answer(reason="Why.")
    assert PROTOCOLS[agent].write(event, blocked) == PROTOCOLS[agent].write(event, passed)


@pytest.mark.parametrize(
    ("agent", "changing", "reading"),
    [
        ("claude", "Bash Edit Write mcp__fs__write_file fs-write_file", "Read"),
        ("codex", "Bash apply_patch mcp__fs__write_file", "view_image"),
        ("copilot", "Bash Edit Write fs-write_file", "Read"),
        ("cursor", "Shell Write Delete MCP:write_file", "Read"),
        ("gemini", "run_shell_command replace write_file mcp_fs_write_file", "read_file"),
    ],
)
def test_the_post_tool_hook_follows_what_can_change_files(agent, changing, reading):
    protocol = PROTOCOLS[agent]
    for name in protocol.events["post-tool"]:
        matcher = protocol.entry(name, "verel")["matcher"]
        assert all(re.fullmatch(matcher, tool) for tool in changing.split())
        assert not re.search(matcher, reading)
