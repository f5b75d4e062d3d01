"""The MCP server and the HTTP server."""
