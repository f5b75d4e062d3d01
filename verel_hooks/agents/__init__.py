"""The hooks of coding agents: Claude Code, Codex, Cursor and Gemini CLI.

`answer_hook.py` is the entry point. It parses the call with `protocols.py`, and passes it to
`pre_tool_hook.py` or `stop_hook.py`. The command first tries `quick_pass.py`.
"""
