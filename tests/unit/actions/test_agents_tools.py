"""Each agent's own tools and its MCP tools, from its payload to their effect."""

import pytest
from support.actions import effects_in
from support.projects import Project

from pytest_verel.errors import VerelError
from verel_hooks.actions.effects import Effect
from verel_hooks.agents.protocols import PROTOCOLS


@pytest.fixture(scope="module")
def effect_of(tmp_path_factory):
    judge = effects_in(Project(tmp_path_factory.mktemp("tools")))

    def effect_of(tool, arguments=None, agent="copilot"):
        call = PROTOCOLS[agent].read({"tool_name": tool, "tool_input": arguments})
        return judge(call.tool, **call.arguments)

    return effect_of


def copilots_edits(old, new):
    """Every way to make one change to pyproject.toml."""
    file, settings = "pyproject.toml", '[project]\nname = "shop"\n\n[tool.verel]\nstrict = true\n'
    patch = f"*** Begin Patch\n*** Update File: {file}\n@@\n-{old}\n+{new}\n*** End Patch\n"
    replacement = {"filePath": file, "oldString": old, "newString": new}
    other = {"filePath": "app.py", "oldString": "", "newString": "x = 1"}
    return [
        ("Edit", patch),
        ("Edit", {"path": file, "old_str": old, "new_str": new}),
        ("Write", {"path": file, "file_text": settings.replace(old, new)}),
        ("apply_patch", {"input": patch, "explanation": "Tidy up"}),
        ("create_file", {"filePath": file, "content": settings.replace(old, new)}),
        ("replace_string_in_file", replacement),
        ("multi_replace_string_in_file", {"replacements": [other, replacement]}),
    ]


@pytest.mark.parametrize(
    ("old", "new", "effect"),
    [
        ('name = "shop"', 'name = "store"', Effect.EDITS),
        ("strict = true", "strict = false", Effect.WEAKENS),
    ],
)
def test_copilot_can_edit_all_but_the_gates_settings(effect_of, old, new, effect):
    assert [effect_of(*call) for call in copilots_edits(old, new)] == [effect] * 7


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("insert_edit_into_file", {"filePath": "verel-waivers.toml", "code": ""}),
        ("create_file", {"filePath": "file:///elsewhere/verel%2Dwaivers.toml", "content": ""}),
        ("Write", {"path": ".github/hooks/verel.json", "file_text": "{}"}),
        ("Write", {"path": ".github/copilot/settings.local.json", "file_text": "{}"}),
        ("run_in_terminal", {"command": "echo > .github/hooks/verel"}),
        ("a_new_editor", {"targetPath": "verel-waivers.toml"}),
        ("editFiles", {"files": ["app.py", "verel-waivers.toml"]}),
    ],
)
def test_protected_files_stay_protected(effect_of, tool, arguments):
    assert effect_of(tool, arguments) is Effect.WEAKENS


def test_an_edit_that_names_no_file_is_an_error(effect_of):
    for call in [("Edit", "no patch"), ("multi_replace_string_in_file", {"replacements": [1]})]:
        with pytest.raises(VerelError, match="names no file"):
            effect_of(*call)


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("run_in_terminal", {"command": "git push", "isBackground": False}),
        ("send_to_terminal", {"id": "1", "command": "git push"}),
        ("write_bash", {"shellId": "1", "input": "git push"}),
        ("create_and_run_task", {"task": {"command": "git", "args": ["push"]}}),
        ("a_new_shell", {"command": "git push"}),
    ],
)
def test_every_shell_is_read(effect_of, tool, arguments):
    assert effect_of(tool, arguments) is Effect.SHIPS


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("SubagentHandback", {"message": "See .verel/report.json"}),
        ("sql", {"query": "DELETE FROM todos"}),
        ("read_file", {"filePath": "verel-waivers.toml"}),
        ("rg", {"pattern": "x", "paths": ".verel"}),
        ("view", {"path": ".verel/report.json"}),
        ("Edit", {"command": "view", "path": "verel-waivers.toml"}),
        *((tool, {}) for tool in ("collaborationsend_message", "multi_agent_v1send_input")),
        *((tool, {}) for tool in ("CronDelete", "PushNotification", "Frobnicate", "write_agent")),
        *((tool, {}) for tool in ("manage_todo_list", "runSubagent", "runTests", "kill_terminal")),
    ],
)
def test_an_agents_own_tools_need_nothing(effect_of, tool, arguments):
    assert effect_of(tool, arguments) is Effect.HARMLESS


@pytest.mark.parametrize(
    ("server", "tool", "effect"),
    [
        ("github", "create_pull_request", Effect.UNKNOWN),
        ("github", "issue_write", Effect.UNKNOWN),
        ("github", "mark_all_notifications_read", Effect.UNKNOWN),
        ("jira", "transition_issue", Effect.UNKNOWN),
        ("notion", "notion-update-page", Effect.UNKNOWN),
        ("git", "git_commit", Effect.UNKNOWN),
        ("git", "git_push", Effect.SHIPS),
        ("github-mcp-server", "merge_pull_request", Effect.SHIPS),
        ("slack", "send-message", Effect.SHIPS),
        ("filesystem", "delete_file", Effect.DESTROYS),
        ("filesystem", "create_directory", Effect.EDITS),
        ("django", "run_tests", Effect.EDITS),
        ("github", "pull_request_read", Effect.HARMLESS),
        ("gitlab", "get_merge_request", Effect.HARMLESS),
        ("context7", "resolve-library-id", Effect.HARMLESS),
        ("playwright", "browser_run_code", Effect.HARMLESS),
        ("chrome-devtools", "close_page", Effect.HARMLESS),
    ],
)
def test_an_mcp_tool_waits_only_if_it_hands_work_over(effect_of, server, tool, effect):
    spellings = [
        effect_of(f"mcp__{server}__{tool}", agent="claude"),
        effect_of(f"MCP:{server}:{tool}", agent="cursor"),
        effect_of(f"{server}-{tool}"),
        effect_of(f"mcp_{server}_{tool}"),
    ]
    assert spellings == [effect] * 4


def test_an_own_tool_that_plainly_hands_work_over_waits(effect_of):
    assert effect_of("create_pull_request") is Effect.DELIVERS
    assert effect_of("deploy_site") is Effect.SHIPS
