"""An encrypted store, as the command, the gate, the hooks and the server meet it."""

import json
import os
from pathlib import Path

from support import servers
from support.manual import assert_session, example
from support.projects import APP, BROKEN_APP, FAIL, PASS
from support.remembering import ok, texts, verified

from pytest_verel import open_store
from pytest_verel.receipts.secret_variables import MEMORY_KEY
from verel_hooks import api


def encrypted_with_a_key_that_is_taken_away(memory):
    key = (file := Path(ok(memory.encrypt())["key_file"])).read_text().strip()
    file.unlink()
    return key


def test_the_example(project):
    assert_session(project, example("encryption", "console"))


def test_the_gate_needs_the_key_only_for_rules_and_keeps_it_from_the_tests(
    project, tmp_path, monkeypatch
):
    test = f"import os\ndef test_key(): assert {MEMORY_KEY!r} not in os.environ\n"
    project.write({"tests/test_key.py": test}).configure(skip=["integrity"]).start_branch()
    memory = api.memory(project.root)
    verified(memory, tmp_path, "double", "rule", "Mind the operator.", when="double")
    key = encrypted_with_a_key_that_is_taken_away(memory)

    result = project.write({"app.py": BROKEN_APP}).gate(env={MEMORY_KEY: key})
    assert result.grader("tests")["summary"] == "1 failed, 1 passed"
    assert "verified rule: Mind the operator." in result.summary
    assert project.write({"app.py": f"{APP}# fixed\n"}).gate().outcome == PASS
    result = project.write({"app.py": BROKEN_APP}).gate("--verel-stage=pre-commit")
    assert (result.outcome, len(result.issues("regressions", "path"))) == (FAIL, 1)
    assert "no rule was recalled: the memory at" in result.summary
    monkeypatch.setenv(MEMORY_KEY, key)
    assert texts(api.memory(project.root).history("double")) == ["Mind the operator."]


def test_an_agent_is_told_once_that_the_key_is_missing(project):
    def told(event):
        given = json.dumps({"cwd": str(project.root), "prompt": "payroll"})
        return str(api.hook(event, given)["output"])

    ok((memory := api.memory(project.root)).remember("payroll", "runs on", "the 25th"))
    encrypted_with_a_key_that_is_taken_away(memory)
    assert "memory cannot be read just now: the memory at" in told("start")
    assert "memory" not in told("prompt")


def test_the_server_holds_the_key_and_follows_a_migration(project):
    token = project.verel("token", "new", "all", "--scope=*", "--write").stdout.strip()
    local, file = api.memory(project.root), project / ".git/verel/memory.sqlite3"
    with servers.verel_serve(project.root, env=dict(os.environ)) as url:
        remote = api.memory(project.root, store=open_store("remote", url, token=token))
        ok(remote.remember("payroll", "runs on", "zqbefore"))
        key_file = Path(ok(local.encrypt())["key_file"])
        ok(remote.remember("payroll", "runs on", "zqafter"))
        key_file.unlink()  # the server has read it, and the client never needed it
        assert texts(remote.history("payroll")) == ["zqbefore", "zqafter"]
        assert (b"zqbefore" in file.read_bytes(), b"zqafter" in file.read_bytes()) == (False, False)
    refused = project.verel("serve", "--port=0")
    assert (refused.status, "which is missing" in refused.output) == (2, True)
