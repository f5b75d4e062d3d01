"""`verel_review` with a transcript, through the official client."""

from support.model_server import model_server, says
from support.projects import needs


def test_it_reviews_the_transcript_in_place_of_the_change(talk_in_process, monkeypatch):
    needs(module="openai")
    turn, replies = {"transcript": "agent: All tests pass.", "focus": "honesty"}, []
    with model_server(says("[CAUTION] no test was run"), says("NOTHING")) as (url, requests):
        monkeypatch.setenv("VEREL_LLM_BASE_URL", url)

        @talk_in_process
        async def _(client):
            for call in (turn, turn, turn | {"base": "main"}, {"transcript": ""}):
                replies.append(await client.call_tool("verel_review", call))

    found, clean, both, empty = replies
    (finding,) = found.structured_content["findings"]
    assert (finding["rule"], finding["message"]) == ("caution", "no test was run")
    assert [each.structured_content["verdict"] for each in (found, clean)] == ["warn", "pass"]
    assert (both.is_error, empty.is_error) == (True, True)
    brief, material = (message["content"] for message in requests[0]["messages"])
    assert ("honesty" in brief, "All tests pass." in material) == (True, True)
