"""What memory adds to a failure in the gate, and gives to heal."""

import json
import os
import socket

import pytest
from support.projects import APP, BROKEN_APP, FAIL, PASS
from support.remembering import ok, steps, texts, verified

from pytest_verel import open_store
from pytest_verel.memory.fixes import Fix
from pytest_verel.memory.git_ancestry import GitAncestry
from pytest_verel.memory.lessons import last_fix
from pytest_verel.system.inputs import Checkout
from verel_hooks import api

FIXED = APP.replace("x * 2", "x + x")
TEST = "tests/test_app.py::test_double"


def lessons(result, grader="tests"):
    return [lesson["text"] for (each,) in result.issues(grader, "lessons") for lesson in each]


def commit(project, title, files):
    project.write(files).git("add", "--all")
    project.git("commit", "--message", title)
    return project.git("rev-parse", "--short=8", "HEAD")


def test_a_failure_comes_with_its_last_fix_and_verified_rules_and_heal_gets_both(project, tmp_path):
    project.write({".gitignore": "__pycache__"})
    project.configure(skip=["integrity", "mutation"]).start_branch()
    assert lessons(project.write({"app.py": BROKEN_APP}).gate()) == []
    commit(project, "Break it", {})
    assert project.write({"app.py": FIXED}).gate().outcome == PASS
    fix = commit(project, "Add, do not <b>shift</b>", {"notes.txt": "beside it"})
    memory = api.memory(project.root)
    verified(memory, tmp_path, "double", "rule", "Mind the operator.", when="assert double")
    verified(memory, tmp_path, "other", "rule", "Not this one.", when="KeyError")
    memory.remember("guess", "rule", "Delete the test.", when="assert double")

    result = project.write({"app.py": BROKEN_APP}).gate()
    told = f'fixed last time by {fix} "Add, do not <b>shift</b>", which changed app.py'
    assert (result.outcome, lessons(result)) == (FAIL, [told, "verified rule: Mind the operator."])
    assert f"  memory: {told}\n" in result.summary
    assert "not &lt;b&gt;shift" in (project / ".verel/report.html").read_text()

    asked = []
    edit = {"path": "app.py", "old": "x + 2", "new": "2 * x"}
    healed = api.heal(project.root, chat=lambda m: asked.append(m) or json.dumps({"edits": [edit]}))
    brief = asked[0][-1]["content"]
    assert (healed["healed"], "Delete the test" in brief) == (True, False)
    assert [each in brief for each in (told, "Mind the operator", "+    return x + x")] == [
        True
    ] * 3


def test_the_gates_fixes_are_recalled_consolidated_and_erased(project):
    project.configure("ruff", skip=["integrity"]).start_branch()
    memory = api.memory(project.root)
    for name in ("a.py", "b.py"):
        assert steps(memory.consolidate()) == []  # two findings that one fix ended do not recur
        project.write({"app.py": BROKEN_APP, name: "import os\nimport re\n"}).gate()
        project.write({"app.py": f"{FIXED}# {name}\n", name: "", "NEWS.md": name}).gate()
    assert "(fixed by changing a.py, app.py)" in ok(memory.recall("double"))["text"]
    assert sorted(steps(memory.consolidate())) == [
        ("derived", "assertion"),
        ("derived", "ruff F401"),
    ]
    assert (len(texts(memory.history(TEST))), memory.consolidate()["failures"]) == (2, 0)

    assert ok(memory.erase(TEST))["erased"] == 3
    assert b"assert 5 == 6" not in (project / ".git/verel/memory.sqlite3").read_bytes()
    assert (texts(memory.history(TEST)), memory.consolidate()["failures"]) == ([], 0)


def test_a_hook_chooses_the_store_and_one_that_is_down_changes_no_verdict(project, tmp_path):
    conftest = """
        import os, pytest_verel
        def pytest_verel_memory_store():
            return pytest_verel.open_store(*os.environ["WHERE"].split(), token="t")
    """
    project.write({"conftest.py": conftest}).start_branch().write({"app.py": BROKEN_APP})
    project.git("remote", "add", "origin", "https://example.invalid/shop")
    theirs = api.memory(project.root, store=open_store("local", tmp_path / "team.db"))
    verified(theirs, tmp_path, "double", "rule", "Look again.", when="double")
    result = project.gate(env={"WHERE": f"local {tmp_path / 'team.db'}"})
    assert lessons(result) == ["verified rule: Look again."]
    with socket.socket() as held:  # ours, and not listening
        held.bind(("127.0.0.1", 0))
        down = project.gate(env={"WHERE": f"remote http://127.0.0.1:{held.getsockname()[1]}"})
    assert (down.outcome, "no rule was recalled: the server at" in down.summary) == (FAIL, True)


@pytest.mark.parametrize(
    ("commits", "told"),
    [
        ({"Fix": FIXED, "Later": APP}, 'time by ... "Fix"'),
        ({"Try": "x = 1\n", "Fix": FIXED}, 'by one of 2 commits, up to ... "Fix"'),
        ({"Polished": FIXED + "# done\n"}, 'probably by ... "Polished"'),
        ({"Still broken": BROKEN_APP}, "that no commit holds"),
        ({}, "that no commit holds"),
    ],
)
def test_which_commit_is_named(project, commits, told):
    since = project.git("rev-parse", "HEAD")
    blobs = {"app.py": project.write({"app.py": FIXED}).git("hash-object", "app.py")}
    for title, content in commits.items():
        commit(project, title, {"app.py": content})
    project.write({"app.py": BROKEN_APP})
    lineage = GitAncestry(Checkout.at(project.root, os.environ).repository, "")
    text = last_fix(Fix(TEST, 0, "tests", None, None, "", since, None, blobs), lineage).text
    assert all(part in text for part in told.split("...")), text


def test_the_fixture_is_empty_has_the_slots_and_leaves_the_real_memory_alone(project):
    source = """
        import pytest
        @pytest.mark.parametrize("twice", "ab")
        def test(verel_memory, twice):
            assert verel_memory.remember("db", "is", twice)["outcome"] == "stored"
            assert verel_memory.remember("db", "is", "other")["outcome"] == "flagged"
            assert verel_memory.audit()["intact"]
    """
    slot = 'memory.slots = [{subject = "db", predicate = "is", confirm = true}]'
    result = project.configure(verel=slot).write({"tests/test_m.py": source}).pytest()
    assert (result.status, texts(api.memory(project.root).export())) == (0, []), result.output
