"""What the hooks take for the agent's own work, by real git and with no gate."""

import os

import pytest
from support.projects import Project

from pytest_verel.system.base_commit import find_base
from verel_hooks.agents.attribution import trees
from verel_hooks.agents.project import AgentProject
from verel_hooks.project.locate import project_at

LINES = [f"line {number}\n" for number in range(12)]


class Session:
    """Each step is a new hook, which knows only what the earlier ones stored."""

    def __init__(self, project):
        self.project = project

    def _hook(self, action, root=None):
        hook = AgentProject(project_at(root or self.project.root), "claude", "one")
        answer = action(hook)
        hook.save()
        return answer

    def start(self):
        self._hook(lambda hook: hook.turns.begin_session())
        return self

    def prompt(self):
        self._hook(lambda hook: hook.turns.begin_turn())

    def tool_begins(self):
        self._hook(lambda hook: hook.last_seen.forget())

    def tool_ends(self):
        self._hook(lambda hook: hook.turns.note_files())

    def stop(self, *, has_passed=True):
        self._hook(lambda hook: hook.turns.end_turn(has_passed=has_passed))
        self.tool_ends()

    def blamed(self, root=None):
        """The lines that differ from the base that the gate would take."""

        def look(hook):
            git = hook.checkout.repository
            base = find_base(git, hook.turns.point.as_base(git)).commit
            rows = self.project.git("diff", "-U0", base, trees.snapshot(git)).splitlines()
            return {row for row in rows if row[:1] in "+-" and row[:3] not in ("+++", "---")}

        return self._hook(look, root)


def edit(project, line, text):
    lines = (project / "shared.txt").read_text().splitlines(keepends=True)
    lines[line] = f"{text}\n"
    return project.write({"shared.txt": "".join(lines)})


@pytest.fixture
def upstream(tmp_path):
    """The teammate commits under the same name, so only how a commit came here can tell."""
    project = Project(tmp_path / "upstream").write({"shared.txt": "".join(LINES)})
    project.write({"pyproject.toml": ""}).commit()
    project.git("config", "receive.denyCurrentBranch", "updateInstead")
    return project


@pytest.fixture
def project(upstream, tmp_path):
    """The person has a commit of their own on a branch."""
    project = upstream.clone(tmp_path / "clone")
    project.git("switch", "-c", "work")
    edit(project, 0, "the person's").commit()
    return project


@pytest.mark.parametrize(
    "update",
    [
        ["pull --no-rebase --no-edit origin main"],
        ["pull --rebase origin main"],
        ["fetch", "rebase origin/main"],
        ["fetch", "merge --no-commit --no-ff origin/main"],
    ],
    ids=str,
)
def test_what_arrives_in_the_same_file_is_not_blamed_and_its_own_commit_is(
    project, upstream, update
):
    session = Session(project).start()
    edit(upstream, 10, "the teammate's").commit()
    edit(project, 5, "the agent's").commit()
    for command in update:
        project.git(*command.split())
    assert session.blamed() == session.blamed() == {"-line 5", "+the agent's"}


def test_the_persons_commit_stays_theirs_when_it_is_rebased_on_a_new_branch(project, upstream):
    session = Session(project).start()
    edit(upstream, 10, "the teammate's").commit()
    project.git("switch", "-c", "other")
    edit(project, 5, "the agent's").git("commit", "-am", "own")
    project.git("pull", "--rebase", "origin", "main")
    assert session.blamed() == {"-line 5", "+the agent's"}


def test_a_teammates_force_push_is_not_blamed(project, upstream):
    edit(upstream, 10, "first").commit()
    project.git("pull", "--rebase", "origin", "main")
    session = Session(project).start()
    edit(upstream, 10, "second").git("commit", "--amend", "-am", "again")
    project.git("pull", "--rebase", "origin", "main")
    assert session.blamed() == set()


def test_a_commit_on_another_branch_stays_its_own_after_an_interruption(project):
    session = Session(project).start()
    project.git("switch", "-c", "side")
    edit(project, 5, "the agent's").commit()
    project.git("switch", "work")
    session.tool_ends()
    session.prompt()
    project.git("merge", "side")
    assert session.blamed() == {"-line 5", "+the agent's"}


def test_a_merge_that_was_given_up_leaves_nothing(project, upstream):
    session = Session(project).start()
    edit(upstream, 10, "the teammate's").commit()
    project.git("pull", "--no-rebase", "--no-commit", "origin", "main")
    assert session.blamed() == set()
    project.git("merge", "--abort")
    assert session.blamed() == set()


@pytest.mark.parametrize("has_reflog", [True, False])
def test_a_commit_stays_its_own_after_a_push(project, upstream, has_reflog):
    if not has_reflog:
        project.git("config", "core.logAllRefUpdates", "false")
        project.git("reflog", "expire", "--expire=all", "--all")
    session = Session(project).start()
    edit(project, 5, "the agent's").commit()
    project.git("push", "origin", "HEAD:main")
    edit(upstream, 10, "the teammate's").git("add", ".")
    upstream.git("-c", "committer.email=other@example.invalid", "commit", "-m", "theirs")
    project.git("pull", "origin", "main")
    assert {"-line 5", "+the agent's"} <= session.blamed()
    assert not has_reflog or "+the teammate's" not in session.blamed()


def test_another_branch_is_not_blamed_and_its_own_commit_is_when_it_comes_back(project, upstream):
    upstream.git("switch", "-c", "theirs")
    edit(upstream, 10, "the teammate's").commit()
    session = Session(project.write({"notes.txt": "the person's notes"})).start()
    edit(project, 5, "the agent's").git("commit", "-am", "own")

    project.git("fetch")
    project.git("switch", "theirs")
    assert session.blamed() == set()
    project.git("switch", "work")
    assert session.blamed() == {"-line 5", "+the agent's"}


def test_a_new_worktree_starts_from_its_own_branch(project, tmp_path):
    session = Session(project).start()
    project.git("worktree", "add", "-b", "side", tmp_path / "side", "origin/main")
    edit(Project(tmp_path / "side"), 5, "the agent's").commit()
    assert session.blamed(tmp_path / "side") == {"-line 5", "+the agent's"}
    assert session.blamed() == set()


def test_the_persons_edits_before_and_between_turns_are_not_blamed(project):
    session = Session(edit(project, 2, "before").write({"new.txt": "untracked"})).start()
    edit(project, 5, "first turn")
    assert session.blamed() == {"-line 5", "+first turn"}
    session.stop()
    edit(project, 6, "between").commit()
    session.prompt()
    edit(project, 9, "second turn")
    assert session.blamed() == {"-line 9", "+second turn"}


def test_an_earlier_turn_stays_in_the_change_while_nobody_else_edits(project):
    session = Session(project).start()
    edit(project, 5, "first turn")
    session.stop()
    session.prompt()
    assert session.blamed() == {"-line 5", "+first turn"}


@pytest.mark.parametrize("end", ["interrupted", "handed over"])
def test_work_that_never_passed_stays_its_own_when_the_person_edits_that_file(project, end):
    session = Session(project).start()
    edit(project, 5, "the agent's")
    session.tool_ends() if end == "interrupted" else session.stop(has_passed=False)
    edit(project, 9, "between")
    session.prompt()
    assert session.blamed() == {"-line 5", "+the agent's"}


def test_what_a_tool_did_before_it_was_cut_short_is_its_own(project):
    session = Session(project).start()
    session.tool_begins()
    edit(project, 5, "the agent's").commit()
    session.prompt()
    assert session.blamed() == {"-line 5", "+the agent's"}


def test_it_leaves_the_index_and_the_refs_alone_and_stores_no_large_file(project):
    project.stage({"staged.txt": "a"}).write({"big.bin": os.urandom(2**21), "staged.txt": "b"})
    before = [project.git(*words) for words in (["status", "-s"], ["for-each-ref"])]
    assert Session(project).start().blamed() == set()
    assert [project.git(*words) for words in (["status", "-s"], ["for-each-ref"])] == before
    assert project.run("git", "cat-file", "-e", project.git("hash-object", "big.bin")).status
