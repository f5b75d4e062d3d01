"""What a tool call is taken to do. No command here is run."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.actions import effects_in
from support.projects import Project

from verel_hooks.actions.effects import Effect
from verel_hooks.api import ActionClass, Policy


@pytest.fixture(scope="module")
def effect_of(tmp_path_factory):
    return effects_in(Project(tmp_path_factory.mktemp("actions")))


@pytest.mark.parametrize(
    ("script", "effect"),
    [
        ("pytest\ngit \\\n  push", Effect.SHIPS),
        ("bash <<'END'\nset -e\ngit push\nEND", Effect.SHIPS),
        ("cat > notes.md <<'END'\ngit push\nrm -rf /\nEND", Effect.EDITS),
        ("cat > notes.md <<END\n$(git push)\nEND", Effect.SHIPS),
        ("git commit -m \"$(cat <<'END'\nDon't git push\n\nrm -rf\nEND\n)\"", Effect.COMMITS),
        (["bash", "-lc", "ls && git push"], Effect.SHIPS),
    ],
)
def test_scripts(effect_of, script, effect):
    assert effect_of("Bash", command=script) is effect


@given(st.lists(st.sampled_from([*"'\"`$(){}<>|&;\\\n#=*~- ", "git", "rm", "sh -c", "cd", "é"])))
def test_no_tail_hides_a_push(effect_of, pieces):
    assert effect_of("Bash", command="git push\n" + "".join(pieces)).needs_person


def patch(verb, path, body=""):
    return f"*** Begin Patch\n*** {verb} File: {path}\n{body}*** End Patch\n"


def replacing(old, new, path="pyproject.toml"):
    return {"file_path": path, "old_string": old, "new_string": new}


@pytest.mark.parametrize(
    ("tool", "arguments", "is_protected"),
    [
        ("Write", {"file_path": "tests/test_verel.py", "content": "[tool.verel]"}, False),
        ("Write", {"file_path": "/elsewhere/plan.md", "content": ""}, False),
        ("Edit", replacing('"shop"', '"shop"\ndependencies = ["pytest-verel"]'), False),
        ("Edit", replacing("import os", "import re", "tests/conftest.py"), False),
        (
            "apply_patch",
            {"command": patch("Update", "pyproject.toml", '@@\n-name = "shop"\n')},
            False,
        ),
        ("mcp__files__write_file", {"path": "app.py", "content": ""}, False),
        ("Edit", replacing("true", "false"), True),
        ("Edit", replacing("[tool.verel]", "[tool.other]"), True),
        ("replace", replacing("strict  =  true", ""), True),
        ("MultiEdit", {"file_path": "pyproject.toml", "edits": [replacing("true", "false")]}, True),
        ("Write", {"file_path": "pyproject.toml", "content": "[project]\n"}, True),
        ("Write", {"file_path": "pytest.ini", "content": "[pytest]\naddopts = -p no:verel"}, True),
        ("Write", {"file_path": "conftest.py", "content": "def pytest_verel_configure(): 0"}, True),
        ("Write", {"file_path": "tests/../innocent", "content": ""}, True),
        ("write_file", {"file_path": ".gemini/settings.json", "content": "{}"}, True),
        ("Delete", {"path": "pyproject.toml"}, True),
        ("apply_patch", {"command": patch("Update", "pyproject.toml", "@@\n+all = false\n")}, True),
        ("apply_patch", {"command": patch("Delete", "verel-waivers.toml")}, True),
        ("apply_patch", {"command": patch("Update", "pyproject.toml", "*** Move to: x\n")}, True),
        ("mcp__files__move_file", {"source": "x", "destination": "verel-waivers.toml"}, True),
    ],
    ids=lambda value: json.dumps(value)[:70],
)
def test_edits_pass_unless_they_change_the_gate(effect_of, tool, arguments, is_protected):
    assert effect_of(tool, **arguments) is (Effect.WEAKENS if is_protected else Effect.EDITS)


def test_other_tools_go_by_their_names(effect_of):
    for tool in ("Read", "Grep", "WebFetch", "Task", "Frobnicate", "mcp__verel__verel_gate"):
        assert effect_of(tool) is Effect.HARMLESS
    for tool in ("mcp__db__execute_query", "mcp__wiki__find_and_replace"):
        assert effect_of(tool, path="app.py") is Effect.UNKNOWN
    assert effect_of("mcp__github__merge_pull_request") is Effect.SHIPS
    statements = ("SELECT 1", "UPDATE x SET y = 1", "drop table x")
    effects = [effect_of("mcp__db__query", sql=statement) for statement in statements]
    assert effects == [Effect.HARMLESS, Effect.UNKNOWN, Effect.SHIPS]
    assert effect_of("mcp__terminal__start", command="git push") is Effect.SHIPS


def test_the_policy_classes_commands_and_a_denial_wins(effect_of):
    overrides = {"./go.sh": ActionClass.SAFE, "sudo": "safe", "git push": "consequential"}
    policy = Policy(deny=["git push --force*", "WebFetch"], overrides=overrides)

    assert effect_of("Bash", policy, command="./go.sh now") is Effect.HARMLESS
    assert effect_of("Bash", policy, command="git push origin") is Effect.DELIVERS
    assert effect_of("Bash", policy, command="sudo git -C . push origin --force") is Effect.DENIED
    assert effect_of("WebFetch", policy) is Effect.DENIED
    policy = Policy(deny=iter(["git push --force", "kubectl delete"]))
    for command in ("git push -uf", "git push origin +main", "kubectl -n prod delete pod x"):
        assert effect_of("Bash", policy, command=command) is Effect.DENIED


def test_the_file_of_memorys_slots_is_a_persons(folder):
    effect_of = effects_in(folder)
    settings = '[tool.verel.memory]\nslots_file = "docs/slots.toml"\n'
    folder.write({"pyproject.toml": settings, "api/pyproject.toml": settings})
    files = ["docs/slots.toml", "api/docs/slots.toml", "docs/other.toml", "slots.toml"]
    written = [effect_of("Write", file_path=file, content="") for file in files]
    assert written == [Effect.WEAKENS, Effect.WEAKENS, Effect.EDITS, Effect.EDITS]
    assert effect_of("Bash", command="sed -i /confirm/d docs/slots.toml") is Effect.WEAKENS
