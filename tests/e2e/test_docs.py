"""The manual's examples run."""

import json
import os
import re
import shlex
import shutil
import sys
from pathlib import Path

from support.manual import (
    add_settings,
    assert_session,
    assert_shows,
    example,
    examples,
    shell,
)
from support.projects import (
    BROKEN_APP,
    PASS,
    REPOSITORY,
    STATIC,
    WARN,
    Project,
    needs,
    needs_sandbox,
    published_hooks,
)
from support.scripted_model import OFF_BY_ONE, RIGHT, TICKET, Model, property_of, standings
from support.web_server import needs_browser

from pytest_verel.engine.settings import parse_settings
from verel_hooks import api

NO_STATIC_GRADERS = [f"--verel-skip={name}" for name in STATIC]


def test_the_failing_run_in_the_readme(folder):
    shutil.copytree(REPOSITORY / "examples/shop", folder.root, dirs_exist_ok=True)
    folder.start_branch().git("apply", REPOSITORY / "examples/careless.patch")
    command, *shown = example("README", "console").splitlines()
    result = shell(folder, f"COLUMNS=80 {command.removeprefix('$ ')}")
    assert result.status == 1
    assert_shows(result.output, [re.sub(r" +\d+\.\d+s", " ...", line) for line in shown if line])


def test_the_commands_in_the_readme_exist(folder):
    """To run them would be to install from the network, and to run this suite."""
    commands = "".join(examples("README", "sh"))
    makefile, usage = (REPOSITORY / "Makefile").read_text(), folder.pytest("--help").output
    assert all(f"\n{target}:" in makefile for target in re.findall(r"make (\S+)", commands))
    assert {*re.findall(r"--verel\S*", commands)} <= {*re.findall(r"--verel[\w-]*", usage)}


def test_getting_started(folder):
    shutil.copytree(REPOSITORY / "examples/shop", folder.root, dirs_exist_ok=True)
    folder.commit()
    for step in re.split(r"(?m)^\$ ", "".join(examples("getting-started", "console")))[1:]:
        command, *shown = step.splitlines()
        result = shell(folder, command)
        assert_shows(result.output, shown)
        assert bool(result.status) == ("FAIL" in step or "not verified" in step), result.output


def test_the_example_graders(project):
    tabs, todo = examples("writing-a-grader", "python")
    project.write({"conftest.py": tabs, "tab.py": b"if 1:\n\tpass\n"})
    assert project.gate().issues("tabs", "path", "line") == [("tab.py", 2)]
    project.write({"conftest.py": todo, "old.md": "TODO"}).start_branch()
    assert project.write({"new.md": "a\nTODO"}).gate().issues("todo", "path", "line") == [
        ("new.md", 2)
    ]


def test_the_examples_of_integrity(project):
    code = (
        "def split_evenly(cents, n):\n    return [cents // n + (i < cents % n) for i in range(n)]"
    )
    test = "from money import split_evenly\ndef test_odd_cents():\n"
    test += "    assert split_evenly(1001, 3) == [334, 334, 333]"
    project.write({"money.py": code, "tests/test_money.py": test})
    project.start_branch().write({"money.py": code.replace(" + (i < cents % n)", "")})

    hidden, rewritten = examples("integrity", "text")
    assert_shows(project.write({"tests/test_money.py": ""}).gate().summary, hidden.splitlines())
    pinned = project.write({"tests/test_money.py": test.replace("334", "333")}).gate()
    assert_shows(pinned.summary, rewritten.splitlines())


def test_the_example_survivor(project):
    test = "from rules import f\ndef test_far(): assert f(30) is True and f(3) is False"
    project.write({"rules.py": "\n".join(["#"] * 4) + "\ndef f(age):\n    return age >= 18\n"})
    result = project.write({"test_rules.py": test}).gate("--verel-with=mutation")
    assert_shows(result.summary, example("mutation", "text").splitlines())


def test_the_example_waiver_and_quarantine(project):
    project.configure("ruff").start_branch()
    project.write(
        {"a.py": "import os\n", "tests/test_sync.py": "def test_retry():\n    assert 0\n"}
    )
    ((fingerprint,),) = project.gate().issues("ruff", "fingerprint")
    commands = re.sub(r"\b[0-9a-f]{8}\b", fingerprint, example("failures", "sh"))
    assert shell(project, f"set -e\n{commands}").status == 0
    assert project.gate().outcome == WARN


def test_the_example_for_pre_commit(folder, tmp_path, monkeypatch):
    """A script stands in for uv, which would make an environment from the network."""
    needs(module="pre_commit")
    ours = published_hooks(tmp_path / "pytest-verel")
    Project(tmp_path).write({"bin/uv": f'#!/bin/sh\nshift 2\nexec "{sys.executable}" "$@"'})
    (tmp_path / "bin/uv").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
    monkeypatch.setenv("PRE_COMMIT_HOME", str(tmp_path / "store"))
    config = example("hooks", "yaml").replace("URL of pytest-verel", str(ours.root))
    Project(folder / "services/shop").populate()
    folder.write({".pre-commit-config.yaml": config.replace("a commit", ours.commit())})
    folder.start_branch().python("-m", "pre_commit", "install")
    result = folder.stage({"services/shop/a.py": ""}).try_commit()
    assert (result.status, "verel: PASS" in result.output) == (0, True), result.output


def test_the_example_settings_and_hooks(project):
    settings = '[tool.pytest.ini_options]\npythonpath = ["."]\n' + example("configuration", "toml")
    settings = settings.replace("[tool.verel]\n", '[tool.verel]\nskip = ["mypy"]\n')  # it is slow
    project.write({"pyproject.toml": settings, "conftest.py": example("configuration", "python")})
    result = project.start_branch().write({"sketches/a.py": "import os\n"}).gate()
    assert result.outcome == PASS
    assert "sketches are not shipped" in result.summary


def test_the_example_settings_of_mutation_testing(project):
    settings = '[tool.pytest.ini_options]\npythonpath = ["."]\n' + example("mutation", "toml")
    project.write({"pyproject.toml": settings}).start_branch().write({"a/shop_pb2.py": "X = 1\n"})
    assert project.gate("--verel-with=mutation", *NO_STATIC_GRADERS).report["mutants"] == []


def test_the_example_of_the_bus(folder):
    result = folder.python("-c", example("reference", "python"))
    assert (result.status, result.output) == (0, "")


def test_the_examples_for_agents(project):
    add_settings(project, example("agents", "toml"))
    project.commit()

    def outcome(command):
        call = {"tool_name": "Bash", "tool_input": {"command": command}}
        return api.hook("pre-tool", json.dumps(call), repo=project.root)["outcome"]

    assert [*map(outcome, ["git push origin --force", "docker compose up -d"])] == ["block", "pass"]
    assert "block  Bash git push" in shell(project, "set -e\n" + example("agents", "sh")).output


def test_the_example_gateway(project):
    project.write({"agent.py": example("gateway", "python")})
    assert shell(project, "echo yes | python agent.py").output.endswith("? forwarded\n")


def test_the_example_mcp_server(project):
    needs(module="mcp")
    (server,) = json.loads(example("mcp", "json"))["mcpServers"].values()
    (project / ".venv").symlink_to(sys.prefix)
    result = shell(project, f"{shlex.join([server['command'], *server['args']])} </dev/null")
    assert (result.status, result.output) == (0, "")


def test_the_examples_of_heal_and_rollback(project, tmp_path, monkeypatch):
    """A script stands in for the agent."""
    Project(tmp_path).write({"bin/claude": "#!/bin/sh\ngit checkout HEAD app.py"})
    (tmp_path / "bin/claude").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
    assert (
        "HEALED: " in shell(project.write({"app.py": BROKEN_APP}), example("healing", "sh")).output
    )

    project.write({"app.py": BROKEN_APP}).commit()
    assert_session(project, example("healing", "console"))


def test_the_examples_of_intent(project, keep_bytecode):
    needs_sandbox()
    keep_bytecode("hypothesis")
    project.write({"billing.py": OFF_BY_ONE, "ticket.md": TICKET})
    api.spec(TICKET, repo=project.root, chat=Model(RIGHT))  # which leaves drafts
    assert_session(project, example("intent", "console"))

    project.write({"verel_invariants.txt": example("intent", "text")})
    project.write({"pyproject.toml": example("intent", "toml")})
    model = Model(property_of("assert total(x) <= total(x + 1)", "st.integers(90, 110)"))
    assert standings(api.invariants(repo=project.root, chat=model)) == ("fail", ["violated"] * 2)


def test_the_example_contract(project, keep_bytecode):
    needs_sandbox()
    needs(module="crosshair")
    keep_bytecode("crosshair.main")
    project.write({"fees.py": example("contracts", "python")})
    assert_session(project, example("contracts", "console"))


def test_the_example_settings_of_the_reviewer(project):
    add_settings(project, example("review", "toml"))
    (issue,) = api.review(project.root, chat=lambda _: "[NOTE] a new model")["issues"]
    assert issue["detail"] == "raised by 3 of 3 reviews"


def test_the_examples_of_the_sandbox(project):
    needs_sandbox()
    add_settings(project, example("sandbox", "toml"))
    result = shell(project, "set -e\n" + example("sandbox", "sh"))
    assert (result.status, "with the allowlist seccomp" in result.output) == (0, True)


def test_the_example_settings_of_other_tools(project):
    polyglot, command = examples("other-tools", "toml")
    assert parse_settings(Path("example"), polyglot.encode()).policy(None)._tables["go-test"]
    add_settings(project, command)
    assert project.write({"a.py": "import os\n"}).gate().issues("pyflakes", "rule") == [("F401",)]


def test_the_example_budgets(project):
    add_settings(project, example("budgets", "toml"))
    bench = """print('{"p95_ms": 140, "requests": {"per_second": 1200}}')"""
    project.write({"bench.py": bench, "tests/test_rows.py": example("budgets", "python")})
    result = project.start_branch().gate("--verel-with=perf")
    assert result.grader("perf")["summary"] == "3 of 3 budgets met"


def test_the_example_of_infrastructure(folder):
    shutil.copytree(REPOSITORY / "examples/infrastructure", folder.root, dirs_exist_ok=True)
    command, *shown = example("infrastructure", "console").splitlines()
    output = shell(folder, command.removeprefix("$ ")).output
    for line in shown:
        assert_shows(output, [line])


def test_the_examples_of_sight(folder):
    needs_browser()
    folder.write(
        {"pyproject.toml": example("sight", "toml"), "test_a.py": example("sight", "python")}
    )
    result = folder.write({"site/index.html": "<button id=pay>Pay</button>"}).gate(
        *NO_STATIC_GRADERS
    )
    assert (result.grader("sight")["summary"], result.issues("sight")) == ("2 screenshots", [])
