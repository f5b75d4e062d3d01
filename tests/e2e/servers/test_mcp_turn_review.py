"""`verel_review` with a transcript, through the official client."""

import asyncio
import os
import sys

from support.model_server import model_server, says
from support.projects import needs


def test_it_reviews_the_transcript_in_place_of_the_change(project, monkeypatch):
    needs(module="mcp")
    needs(module="openai")
    import mcp

    server = mcp.StdioServerParameters(
        command=sys.executable, args=["-m", "verel_hooks", "mcp", "--root", str(project.root)]
    )

    async def ask(*calls):
        server.env = dict(os.environ)
        async with mcp.Client(server) as client:
            return [await client.call_tool("verel_review", call) for call in calls]

    turn = {"transcript": "agent: All tests pass.", "focus": "honesty"}
    with model_server(says("[CAUTION] no test was run"), says("NOTHING")) as (url, requests):
        monkeypatch.setenv("VEREL_LLM_BASE_URL", url)
        found, clean, both, empty = asyncio.run(
            ask(turn, turn, turn | {"base": "main"}, {"transcript": ""})
        )

    (finding,) = found.structured_content["findings"]
    assert (finding["rule"], finding["message"]) == ("caution", "no test was run")
    assert [each.structured_content["verdict"] for each in (found, clean)] == ["warn", "pass"]
    assert (both.is_error, empty.is_error) == (True, True)
    brief, material = (message["content"] for message in requests[0]["messages"])
    assert ("honesty" in brief, "All tests pass." in material) == (True, True)
