"""`review`, with a scripted model."""

import json

from support.model_server import model_server, says
from support.projects import WARN, needs
from support.scripted_model import OVERFLOW

from verel_hooks import api


def test_it_is_off_by_default_and_only_warns_even_when_required(changed):
    needs(module="openai")
    with model_server(says(f"[BLOCKER] {OVERFLOW}")) as (url, requests):
        env = {"VEREL_LLM_BASE_URL": url}
        others = [f"--verel-skip={name}" for name in ("integrity", "mutation", "secrets")]
        unasked = changed.gate("--verel-stage=pre-merge", *others, env=env)
        assert (unasked.report["stage"], requests) == ("pre-merge", [])
        changed.configure(verel='require = ["review"]\nreview.model = "second"')
        result = changed.gate(env=env)

    assert (result.outcome, result.issues("review", "kind")) == (WARN, [("opinion",)])
    assert [request["model"] for request in requests] == ["second"]
    assert changed.gate().outcome == WARN
    assert "cannot be more than" in changed.configure(verel="review.agreement = 2").gate().stderr


def test_the_pre_tool_hook_hands_an_objection_to_a_person(project, monkeypatch):
    needs(module="openai")
    project.configure(verel="agents.review = true").start_branch()

    def answer(command):
        call = {"tool_name": "Bash", "tool_input": {"command": command}, "cwd": str(project.root)}
        result = api.hook("pre-tool", json.dumps(call))
        return result["outcome"], result["reason"]

    with model_server(says("[BLOCKER] it is unfinished")) as (url, requests):
        monkeypatch.setenv("VEREL_LLM_BASE_URL", url)
        assert (answer("sed -i s/a/b/ app.py; pytest"), requests) == (("pass", ""), [])
        outcome, reason = answer("git commit -am done")

    assert (outcome, reason.endswith("approve it: it is unfinished")) == ("ask", True), reason
