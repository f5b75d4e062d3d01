"""`verel serve`: memory, skills and MCP over HTTP. `listener.py` serves the routes of `app.py`."""
