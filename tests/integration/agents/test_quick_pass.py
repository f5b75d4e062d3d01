"""A harmless call passes from a record of the project, and only while the record is true."""

import json
import time

import pytest
from support.projects import Project

from verel_hooks import api
from verel_hooks.agents.quick_pass import quick_pass

READ = "Read", {"file_path": "app.py"}
DENY = 'agents.deny = ["Read"]'


def shell(command):
    return "Bash", {"command": command}


class Hook:
    def __init__(self, project, cwd=None, agent="claude"):
        self.project, self._cwd, self._agent = project, cwd or project.root, agent

    def whole(self, call, **more):
        given = self._given(call, more)
        return api.hook("pre-tool", given, agent=self._agent, repo=self.project.root)

    def quick(self, call, **more):
        return quick_pass(self._agent, self._given(call, more), str(self.project.root))

    def warmed(self):
        assert self.whole(READ)["outcome"] == "pass"
        assert self.quick(READ)
        return self

    def refuses_reads(self):
        """The quick answer stands aside both before and after the record is renewed."""
        answers = self.quick(READ), self.whole(READ)["outcome"], self.quick(READ)
        return answers == (None, "block", None)

    def _given(self, call, more):
        payload = {"session_id": "s", "cwd": str(self._cwd), **more}
        return json.dumps(payload | {"tool_name": call[0], "tool_input": call[1]}).encode()


@pytest.fixture
def hook(project):
    return Hook(project).warmed()


@pytest.mark.parametrize("agent", ["claude", "codex", "cursor", "gemini"])
def test_it_answers_and_logs_as_the_whole_hook_does(project, agent, monkeypatch):
    monkeypatch.setenv("API_TOKEN", "Vk42pmNotReal9")
    hook = Hook(project, agent=agent)
    edit = "Edit", {"file_path": "pyproject.toml", "old_string": '["."]', "new_string": '["src"]'}
    assert hook.quick(READ) is None

    for call in (READ, edit, shell("git status | grep Vk42pmNotReal9"), shell("touch a.py")):
        assert hook.whole(call)["output"] == json.loads(hook.quick(call))
        whole, quick = ({**d, "time": 0} for d in api.decisions(project.root)["decisions"][-2:])
        assert (quick, "NotReal" in quick["subject"]) == (whole, False)


@pytest.mark.parametrize(
    "call",
    [
        shell("ls && git push"),
        shell("git commit -m x"),
        shell("scp a.py prod:"),
        shell("rm -rf src"),
        shell("git ship"),
        shell("echo {} > .git/verel/known/1.json"),
        ("Write", {"file_path": "verel-waivers.toml", "content": ""}),
        ("Write", {"file_path": "pyproject.toml", "content": ""}),
        ("Bash", {}),
        ("", {}),
    ],
    ids=str,
)
def test_anything_else_is_left_to_the_whole_hook(project, call):
    project.git("config", "alias.ship", "push")
    assert Hook(project).warmed().quick(call) is None
    assert len(api.decisions(project.root)["decisions"]) == 2


def test_so_is_a_call_that_cursor_makes_of_another_agents_hook(hook):
    assert hook.quick(READ, cursor_version="2") is None


def test_the_lists_in_the_settings_hold(project):
    lists = 'agents = {deny = ["ls -R"], safe = ["scp"], irreversible = ["pytest"]}'
    project.configure(verel=lists).commit()
    hook = Hook(project).warmed()
    answers = [hook.quick(shell(line)) for line in ("ls", "ls -R", "scp", "pytest")]
    assert answers == ["{}", None, "{}", None]


def test_a_denial_in_the_working_tree_holds_at_once(hook):
    hook.project.configure(verel=DENY)
    assert hook.refuses_reads()


@pytest.mark.parametrize("move", ["reset", "reset packed", "switch", "detached"])
def test_a_denial_holds_when_only_head_moves_to_it(project, move):
    lax = project.git("rev-parse", "HEAD")
    strict = project.configure(verel=DENY).commit()
    project.git("branch", "strict")
    project.git("reset", "--hard", lax)
    project.git(*{"detached": ["switch", "--detach"]}.get(move, ["pack-refs", "--all"]))
    hook = Hook(project).warmed()

    if move == "switch":
        project.git("symbolic-ref", "HEAD", "refs/heads/strict")
    else:
        project.git("reset", "--soft", strict)
    if move == "reset packed":
        project.git("pack-refs", "--all")
    assert hook.refuses_reads()


def test_each_worktree_has_its_own_settings_and_all_share_the_log(project, tmp_path):
    project.git("worktree", "add", "-b", "side", tmp_path / "side")
    side = Project(tmp_path / "side")
    visiting, at_home = Hook(project, cwd=side / "tests").warmed(), Hook(side).warmed()
    assert len(api.decisions(project.root)["decisions"]) == 4

    side.configure(verel=DENY).commit()
    side.configure()
    assert (visiting.refuses_reads(), at_home.refuses_reads()) == (True, True)
    assert Hook(project).warmed().quick(READ) == "{}"


def test_settings_that_appear_nearer_the_project_hold(project):
    inner = Project(project / "inner").write({"app.py": ""})
    hook = Hook(inner).warmed()
    inner.configure(verel=DENY)
    assert hook.refuses_reads()


@pytest.mark.parametrize("content", [b"", b"[]", b'{"key": 1}', b"\xff"])
def test_a_damaged_record_is_made_again(hook, content):
    (record,) = (hook.project / ".git/verel/known").iterdir()
    assert record.stat().st_mode & 0o077 == 0
    record.write_bytes(content)
    assert hook.quick(READ) is None
    assert hook.warmed().quick(READ) == "{}"


def test_a_record_expires(hook, monkeypatch):
    later = time.time() + 3600
    monkeypatch.setattr(time, "time", lambda: later)
    assert hook.quick(READ) is None


def test_without_git_there_is_no_record(folder):
    hook = Hook(folder.populate())
    assert (hook.whole(READ)["outcome"], hook.quick(READ)) == ("pass", None)
