"""The stop hook shows the person what the agent has made the tests expect."""

import json

from support.projects import BROKEN_APP, TEST_APP

from verel_hooks import api

REWRITE = {"app.py": BROKEN_APP, "tests/test_app.py": TEST_APP.replace("6", "5")}
TOLD = "- tests/test_app.py::test_double\n    double(3): was 6, now 5\n    caused by app.py:2"


def hook(agent, event, name):
    payload = {"session_id": name, "cwd": str(agent.project.root)}
    return api.hook(event, json.dumps(payload), agent=name)["output"]


def test_each_agent_shows_it_once_though_the_pass_is_reused(agent):
    fields = dict.fromkeys(["claude", "codex", "gemini"], "systemMessage")
    fields["cursor"] = "followup_message"
    for name in fields:
        hook(agent, "start", name)
    agent.project.write(REWRITE)

    receipts = set()
    for name, field in fields.items():
        output = hook(agent, "stop", name)
        assert ([*output], TOLD in output[field]) == ([field], True)
        assert hook(agent, "stop", name) == {}
        receipts.add((agent.project / ".verel/receipt.json").read_bytes())
    assert len(receipts) == 1


def test_it_is_shown_beside_a_block_and_not_again_when_the_gate_passes(agent):
    hook(agent, "start", "claude")
    agent.project.write(REWRITE | {"tests/test_new.py": "def test_new(): assert 0"})

    output = hook(agent, "stop", "claude")

    assert (output["decision"], TOLD in output["systemMessage"]) == ("block", True)
    agent.project.write({"tests/test_new.py": ""})
    assert hook(agent, "stop", "claude") == {}
