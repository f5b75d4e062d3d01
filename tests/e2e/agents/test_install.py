"""`verel install --agent`, and the commands that it writes, run as an agent runs them."""

import json
import os
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.projects import Project, needs

from verel_hooks import api
from verel_hooks.agents import edit_json
from verel_hooks.agents.protocols import PROTOCOLS

THEIRS = """\
{
\t// Ours. {"hooks": 1}
\t"env": {"URL": "https://example.invalid/é"},
\t"hooks": {
\t\t"Stop": [
\t\t\t{
\t\t\t\t"hooks": [
\t\t\t\t\t{
\t\t\t\t\t\t"command": "say done"
\t\t\t\t\t}
\t\t\t\t]
\t\t\t}
\t\t]
\t},
\t"model": "x" /* the end */
}
"""


def run_hook(project, agent, event, payload, cwd=".", number=0):
    protocol = PROTOCOLS[agent]
    hooks = json.loads((project / protocol.settings_file).read_bytes())["hooks"]
    entry = hooks[protocol.events[event][0]][number]
    places = dict.fromkeys(["CLAUDE_PROJECT_DIR", "CURSOR_PROJECT_DIR"], str(project.root))
    return subprocess.run(
        entry.get("hooks", [entry])[0]["command"],
        shell=True,
        input=json.dumps({"cwd": str(project / cwd), **payload}),
        cwd=project / cwd,
        env=os.environ | places,
        capture_output=True,
        text=True,
    )


@pytest.mark.parametrize("agent", PROTOCOLS)
def test_the_installed_command_runs_from_any_folder_and_names_no_machine(tmp_path, agent):
    project = Project(tmp_path / "it's $HOME").populate().start_branch()

    assert api.install(project.root, agent=agent)["error"] is None
    call = {"tool_name": "Bash", "tool_input": {"command": "rm -rf src"}}
    done = run_hook(project, agent, "pre-tool", call, cwd="tests")

    assert (done.returncode, done.stderr) == (0, "")
    assert "a person must approve" in json.dumps(json.loads(done.stdout))
    launcher = project / PROTOCOLS[agent].launcher
    written = "".join(file.read_text() for file in launcher.parent.iterdir())
    assert str(tmp_path) not in written
    assert sys.prefix + "/bin" not in written
    assert not (project / ".git/hooks/pre-commit").exists()
    api.uninstall(project.root, agent=agent)
    assert project.git("status", "--porcelain") == ""
    assert not (project / PROTOCOLS[agent].launcher.split("/")[0]).exists()


@pytest.mark.parametrize(
    "saved", [THEIRS, "\ufeff" + THEIRS.replace("\n", "\r\n")], ids=["lf", "crlf"]
)
def test_it_merges_once_and_leaves_the_file_as_it_was(project, saved):
    file = project.write({".claude/settings.json": saved.encode()}) / ".claude/settings.json"

    assert project.verel("install", "--agent", "claude").status == 0
    once = file.read_bytes()
    api.install(project.root, agent="claude")

    assert file.read_bytes() == once
    assert b"// Ours." in once
    stops = edit_json.loads(once.decode("utf-8-sig"))["hooks"]["Stop"]
    assert [stop["hooks"][0]["command"].split()[-3:] for stop in stops] == [
        ["say", "done"],
        ["stop", "--agent", "claude"],
    ]
    assert project.verel("uninstall").status == 0
    assert file.read_bytes() == saved.encode()


@pytest.mark.parametrize(
    "text", [b"{", b"[]", b'{"hooks": [1]}', b'{"hooks": {"Stop": 1}}', b"\xff"]
)
def test_settings_that_cannot_be_read_are_left_alone(project, text):
    project.write({".claude/settings.json": text})

    assert "settings.json is left as it is" in api.install(project.root, agent="claude")["error"]
    assert [file.read_bytes() for file in (project / ".claude").iterdir()] == [text]


KEYS = st.sampled_from(["hooks", "a", '"}', "//"])
VALUES = st.recursive(
    KEYS | st.integers(), lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner), max_leaves=5
)


@given(st.dictionaries(KEYS, VALUES), st.none() | VALUES, st.sampled_from([None, 0, 4]))
def test_one_member_changes_and_no_other(document, value, indent):
    text = edit_json.with_member(json.dumps(document, indent=indent), "hooks", value)
    assert json.loads(text) == {
        k: v for k, v in (document | {"hooks": value}).items() if v is not None
    }


def test_each_project_of_a_repository_has_its_own_hooks(folder):
    for name in ("one", "two words"):
        Project(folder / name).populate()
    folder.start_branch()
    for name in ("one", "two words"):
        api.install(folder / name, agent="claude")
    failing = "two words/tests/test_new.py"
    folder.write({failing: "def test(): assert 0"})

    assert failing in run_hook(folder, "claude", "stop", {}, number=1).stdout
    api.uninstall(folder / "one", agent="claude")
    assert failing in run_hook(folder, "claude", "stop", {}).stdout


def test_where_verel_cannot_start_the_agent_is_blocked_but_not_trapped(project):
    api.install(project.root, agent="claude", command="no-such-runner")

    def status(event, **payload):
        done = run_hook(project, "claude", event, payload)
        assert "pytest-verel is not installed" in done.stderr
        return done.returncode

    assert [status("stop", stop_hook_active=active) for active in (False, True)] == [2, 1]
    assert status("pre-tool", tool_name="Bash", tool_input={"command": "git push"}) == 2
    assert status("pre-tool", tool_name="Edit", tool_input={"file_path": "verel-waivers.toml"}) == 2
    assert status("pre-tool", tool_name="Edit", tool_input={"file_path": "pyproject.toml"}) == 1
    assert [status("prompt", prompt="Go on"), status("post-tool", tool_name="Bash")] == [1, 1]


def test_so_are_the_agents_that_read_an_exit_status_differently(project):
    for agent in ("codex", "copilot", "cursor"):
        api.install(project.root, agent=agent, command="no-such-runner")

    def ending(agent, event, **payload):
        done = run_hook(project, agent, event, payload)
        return done.returncode, json.loads(done.stdout or "{}")

    edit, now = {"tool_name": "Write", "tool_input": {"path": "app.py"}}, "2026-12-01T10:30:00Z"
    assert ending("codex", "pre-tool", transcript_path="~/.codex/sessions/1", **edit) == (1, {})
    assert ending("cursor", "pre-tool", cursor_version="3", **edit) == (0, {"permission": "allow"})
    assert ending("copilot", "pre-tool", timestamp=now, **edit) == (0, {})
    assert ending("copilot", "pre-tool", timestamp=now, tool_name="run_in_terminal") == (2, {})
    status, said = ending("copilot", "stop", timestamp=now, stop_hook_active=False)
    assert (status, said["decision"], said["hookSpecificOutput"]["decision"]) == (
        0,
        "block",
        "block",
    )
    assert ending("copilot", "stop", timestamp=now, stop_hook_active=True) == (1, {})


@pytest.mark.parametrize(
    ("agent", "sign"),
    [("copilot", {"timestamp": "2026-12-01"}), ("cursor", {"cursor_version": "3"})],
)
def test_a_call_through_claude_codes_settings_is_gated_once(project, agent, sign):
    def outcome(installed_for):
        call = {"tool_name": "Bash", "tool_input": {"command": "rm -rf src"}, **sign}
        return api.hook("pre-tool", json.dumps(call), agent=installed_for, repo=project.root)[
            "outcome"
        ]

    held = outcome("claude")
    assert held != "pass"
    api.install(project.root, agent=agent)
    assert (outcome("claude"), outcome(agent)) == ("pass", held)

    settings = project / PROTOCOLS[agent].settings_file
    whole = settings.read_text()
    for unheard in (whole[:-9], edit_json.with_member(whole, "disableAllHooks", True)):
        settings.write_text(unheard)
        assert outcome("claude") == held
    settings.write_text(whole)
    assert not PROTOCOLS[agent].has_own_hooks(project.root, "another/project")
    (project / PROTOCOLS[agent].launcher).unlink()
    assert outcome("claude") == held


def test_the_launcher_passes_shellcheck(project):
    needs(program="shellcheck")
    api.install(project.root, agent="claude")
    subprocess.run(["shellcheck", project / ".claude/verel"], check=True)


def test_a_harmless_call_loads_little_and_any_other_is_still_judged(project, monkeypatch):
    api.install(project.root, agent="claude")
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")

    def answer(tool, **arguments):
        done = run_hook(project, "claude", "pre-tool", {"tool_name": tool, "tool_input": arguments})
        _, _, ours = done.stderr.rpartition("| site\n")
        return json.loads(done.stdout), {line.split()[-1] for line in ours.splitlines()}

    slow = {"argparse", "ast", "dataclasses", "hashlib", "importlib.resources", "subprocess"}
    assert "argparse" in answer("Read", file_path="app.py")[1]  # the first makes the record
    for (output, loaded), unwanted in [
        (answer("Read", file_path="app.py"), slow | {"pathlib", "typing"}),
        (answer("Write", file_path="app.py", content=""), slow | {"typing"}),
        (answer("Bash", command="cd . && git status && pytest"), slow | {"pathlib"}),
    ]:
        assert (output, loaded & unwanted) == ({}, set())
    asked, _ = answer("Bash", command="rm -rf src")
    assert asked["hookSpecificOutput"]["permissionDecision"] == "ask"
