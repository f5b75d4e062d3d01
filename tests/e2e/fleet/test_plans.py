"""Drafting plans."""

import json

from pytest_verel.system import toml_files
from verel_hooks import api
from verel_hooks.fleet.plan import checked_plan


def test_a_model_drafts_prompts_and_never_commands(project):
    prompt = '--dangerously "quoted"; $(touch x)\nnext line'
    tasks = [
        {"id": "a", "prompt": prompt, "run": "rm -rf /"},
        {"id": "b", "prompt": "B", "deps": ["a"]},
    ]
    replies = [[tasks[0] | {"deps": ["b"]}, tasks[1]], tasks]
    asked = []

    def chat(messages):
        asked.append(messages[-1]["content"])
        return json.dumps({"tasks": replies.pop(0)})

    drafted = api.fleet(project.root).plan("a\n[goal]", agent_cmd="agent --print", chat=chat)[
        "plan"
    ]
    first, second = checked_plan(toml_files.loads(drafted)).task
    assert first.run == ["agent", "--print", 'dangerously "quoted"; $(touch x) next line']
    assert (second.deps, "tests/test_app.py" in asked[0], "cycle" in asked[1]) == (
        ["a"],
        True,
        True,
    )
    assert "no sound plan" in api.fleet(project.root).plan("goal", chat=lambda _: "no")["error"]
    assert "no model is configured" in project.verel("fleet", "plan", "goal").stderr
