"""The stop hook shows the person what the agent has made the tests expect."""

import json

from support.projects import BROKEN_APP, TEST_APP

from verel_hooks import api

REWRITE = {"app.py": BROKEN_APP, "tests/test_app.py": TEST_APP.replace("6", "5")}
TOLD = "- tests/test_app.py::test_double\n    double(3): was 6, now 5\n    caused by app.py:2"


def test_each_session_shows_it_once_beside_a_block_a_pass_or_a_reused_pass(agent):
    def hook(event, name, session="passing"):
        payload = {"session_id": session, "cwd": str(agent.project.root)}
        return api.hook(event, json.dumps(payload), agent=name)["output"]

    fields = dict.fromkeys(["claude", "codex", "gemini"], "systemMessage")
    fields["cursor"] = "followup_message"
    agent.project.configure().commit()
    hook("start", "claude", "blocked")
    for name in fields:
        hook("start", name)

    agent.project.write(REWRITE | {"tests/test_new.py": "def test_new(): assert 0"})
    output = hook("stop", "claude", "blocked")
    assert (output["decision"], TOLD in output["systemMessage"]) == ("block", True)

    agent.project.write({"tests/test_new.py": ""})
    receipts = set()
    for name, field in fields.items():
        output = hook("stop", name)
        assert ([*output], TOLD in output[field]) == ([field], True)
        assert hook("stop", name) == {}
        receipts.add((agent.project / ".verel/receipt.json").read_bytes())
    assert len(receipts) == 1
    assert hook("stop", "claude", "blocked") == {}
