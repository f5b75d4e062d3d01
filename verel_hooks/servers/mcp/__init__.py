"""The MCP server. `server.py` has the gate's tools, and `graders.py` those of single graders."""
