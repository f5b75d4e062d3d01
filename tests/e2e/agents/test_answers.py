"""The whole answer that each agent gets."""

import json

from verel_hooks import api


def test_each_agent_is_answered_in_its_own_protocol(agent):
    def told(name, event, **payload):
        answer = api.hook(event, json.dumps(payload), agent=name)
        return json.loads(json.dumps(answer["output"]).replace(json.dumps(answer["reason"]), '"…"'))

    def permission(decision):
        return {"permissionDecision": decision, "permissionDecisionReason": "…"}

    def claudes(decision):
        return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **permission(decision)}}

    wipe, look = {"command": "rm -rf src"}, {"command": "ls"}
    bash, copilot = {"tool_name": "Bash", "tool_input": wipe}, {"timestamp": "2026-12-01T10:30:00Z"}
    assert told("claude", "pre-tool", tool_name="Bash", tool_input=look) == {}
    assert told("claude", "pre-tool", **bash) == claudes("ask")
    assert told("claude", "pre-tool", permission_mode="dontAsk", **bash) == claudes("deny")
    assert told("claude", "pre-tool", **copilot, **bash) == claudes("ask") | permission("ask")
    assert told("codex", "pre-tool", **bash) == claudes("deny")
    denial = {"decision": "deny", "reason": "…"}
    assert told("gemini", "pre-tool", tool_name="run_shell_command", tool_input=wipe) == denial
    server = {"server_name": "push_it", "tool_name": "get_x"}
    assert told("gemini", "pre-tool", tool_name="mcp_push_it_get_x", mcp_context=server) == {}
    refusal = {"permission": "deny", "user_message": "…", "agent_message": "…"}
    assert told("cursor", "pre-tool", **look) == {"permission": "allow"}
    assert told("cursor", "pre-tool", **wipe) == refusal
    waivers = {"tool_name": "Write", "tool_input": '{"file_path": "verel-waivers.toml"}'}
    assert told("cursor", "pre-tool", hook_event_name="preToolUse", **waivers) == refusal

    agent.project.write({"pyproject.toml": "["})  # the quickest way to a red gate
    block = {"decision": "block", "reason": "…"}
    assert told("claude", "stop") == told("codex", "stop") == block
    nested = {"hookSpecificOutput": {"hookEventName": "Stop", **block}}
    assert told("claude", "stop", **copilot) == block | nested
    assert told("gemini", "stop") == denial
    assert told("cursor", "stop", status="aborted") == {}
    assert told("cursor", "stop", status="completed") == {"followup_message": "…"}
    assert [told("claude", "stop") for _ in range(2)][-1] == {"systemMessage": "…"}
    shown = {"systemMessage": "…", "type": "progress", "message": "…"}
    assert [told("copilot", "stop") for _ in range(2)][-1] == shown
    assert "Did you mean 'claude'" in api.hook("stop", "{}", agent="claud")["error"]
