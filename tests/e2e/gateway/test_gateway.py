import json

from support.gateway import gateway
from support.projects import APP, BROKEN_APP

from verel_hooks.api import repo_gate


def test_the_real_gate_follows_the_files_and_each_decision_is_logged(project, tmp_path):
    guard, called = gateway(gate=repo_gate(project.root), log=tmp_path / "log.jsonl")

    project.write({"app.py": BROKEN_APP})
    assert "tests/test_app.py::test_double" in guard.handle("create_pr").reason
    project.write({"app.py": APP})
    guard.handle("create_pr")

    logged = [json.loads(line) for line in (tmp_path / "log.jsonl").read_text().splitlines()]
    assert [entry["outcome"] for entry in logged] == ["blocked", "forwarded"]
    assert called == ["create_pr"]
    assert "is not a folder" in gateway(gate=repo_gate(project / "x"))[0].handle("edit").reason
