"""The pre-tool hook, and each agent's protocol."""

import json

from support.projects import APP, BROKEN_APP

from verel_hooks import api


def test_a_red_gate_stops_shipping_and_never_a_repair(agent):
    agent.project.write({"app.py": BROKEN_APP})
    edit = {"file_path": "app.py", "old_string": "+", "new_string": "*"}

    assert agent.tell("pre-tool", tool_name="Edit", tool_input=edit) == ("pass", "")
    assert agent.run("sed -i s/+/*/ app.py && pytest -q") == ("pass", "")
    assert agent.run("git revert HEAD; make generate; ./manage.py test") == ("pass", "")
    assert agent.run("rm -rf build")[0] == "ask"
    assert agent.gates_run == 0
    for command in ("git commit -am x", "git push", "git commit --no-verify", "scp a prod:"):
        outcome, reason = agent.run(command)
        assert (outcome, "test_double failed" in reason) == ("block", True)
    assert agent.gates_run == 1

    agent.project.write({"app.py": APP})
    assert agent.run("git add -A && git commit -m x") == ("pass", "")
    assert agent.run("git push")[0] == agent.run("git commit --no-verify")[0] == "ask"
    assert agent.gates_run == 2

    outcome, reason = agent.run("echo 1/0 >> app.py; git commit -am x")
    assert (outcome, "separate commands" in reason) == ("block", True)


def test_the_policy_holds_while_its_file_is_broken_and_the_file_can_be_mended(agent):
    agent.project.configure(verel='agents.deny = ["curl"]').commit()
    sound = (agent.project / "pyproject.toml").read_text()
    agent.project.write({"pyproject.toml": sound + "["})

    def write(content):
        arguments = {"file_path": "pyproject.toml", "content": content}
        return agent.tell("pre-tool", tool_name="Write", tool_input=arguments)[0]

    assert agent.run("ls | xargs curl")[0] == "block"
    assert (write(sound), write(sound.replace("curl", "wget"))) == ("pass", "ask")
    assert agent.run("sed -i s/deny/safe/ pyproject.toml")[0] == "ask"

    agent.project.configure(verel='agents.safe = ["curl", "rm"]')
    assert (agent.run("curl")[0], agent.run("rm -r x")[0]) == ("block", "ask")
    agent.project.commit()
    assert (agent.run("curl")[0], agent.run("rm -r x")[0]) == ("pass", "pass")


def test_what_is_delivered_is_gated_and_not_only_the_working_tree(agent):
    agent.project.stage({"app.py": BROKEN_APP}).write({"app.py": APP})

    outcome, reason = agent.run("git commit -m x")
    assert (outcome, "what is staged does not" in reason) == ("block", True)
    assert agent.run("git commit -am x") == ("pass", "")

    agent.project.git("commit", "-m", "x")
    outcome, reason = agent.run("git push")
    assert (outcome, "what is committed does not" in reason) == ("block", True)


def test_a_delivery_answers_for_the_commits_before_the_session(agent):
    agent.project.configure().start_branch()
    agent.project.write({"app.py": BROKEN_APP, "tests/test_app.py": "def test(): 0"}).commit()
    agent.tell("start")

    assert agent.stop() == ("pass", "")
    outcome, reason = agent.run("gh pr create --fill")
    assert (outcome, "integrity" in reason) == ("block", True)


def test_decisions_are_logged_without_secrets(agent):
    agent.run("API_TOKEN=hunter2hunter2 pytest")
    agent.run("echo curl -u bob:hunter2 -H 'Authorization: token abcdef'; echo mysql -phunter2")
    agent.run("rm -rf \x1b[2Jsrc")
    agent.tell("pre-tool", tool_name="Bash", tool_input={})

    logged = [(d["outcome"], d["class"], d["subject"]) for d in api.decisions()["decisions"]]
    assert logged == [
        ("pass", "safe", "API_TOKEN=••• pytest"),
        ("pass", "safe", "echo curl -u bob:••• -H 'Authorization: token •••'; echo mysql -p•••"),
        ("ask", "irreversible", "rm -rf \x1b[2Jsrc"),
        ("block", None, ""),
    ]
    assert (agent.project / ".git/verel/decisions.jsonl").stat().st_mode & 0o077 == 0
    shown = agent.project.verel("decisions", "-n", "2").stdout
    assert "claude  ask    Bash rm -rf \\x1b[2Jsrc" in shown
    assert ("holds no command" in shown, "pytest" in shown) == (True, False)


def test_a_hook_that_needs_no_gate_loads_nothing_heavy(agent):
    call = {"tool_name": "Bash", "tool_input": {"command": "pytest"}}
    code = f"""
import sys
from verel_hooks import api
answer = api.hook("pre-tool", {json.dumps(call)!r})
print(answer["outcome"], {{"pydantic", "pytest"}} & {{*sys.modules}})
"""
    assert agent.project.python("-c", code).output == "pass set()\n"
