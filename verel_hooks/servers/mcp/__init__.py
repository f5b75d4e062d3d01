"""The MCP server. `server.py` has the gate's tools, and adds those of the `*_tools.py` modules."""
