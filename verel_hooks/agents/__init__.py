"""The hooks of coding agents: Claude Code, Codex, Copilot, Cursor and Gemini CLI.

`answer_hook.py` is the entry point. It parses the call with `protocols`, and passes it to
`prompt_hook.py`, `pre_tool_hook.py` or `stop_hook.py`. The command first tries `quick_pass.py`.
`agent_gate.py` runs the gate for them, against the base that `attribution/` keeps.
"""
