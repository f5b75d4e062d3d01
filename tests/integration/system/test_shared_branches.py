"""The base in a fork, and where work is merged into another branch than the default one."""

import json
import os

import pytest

from pytest_verel.system.base_commit import find_base
from pytest_verel.system.git import Repository


class History:
    """`old`, `release`, `theirs`, `mine` and `more` follow each other. Others wrote up to `theirs`.

    `hotfix` follows `release`, `trial` merges `mine` into `release`, and `alien` is unrelated.
    """

    def __init__(self, project):
        self.project, self.commits = project, {}
        project.git("init", "--initial-branch=none")
        tree = project.git("write-tree")
        for line in [
            *("alien", "old", "release old", "theirs release"),
            *("mine theirs", "more mine", "hotfix release", "trial release mine"),
        ]:
            name, *parents = line.split()
            author = {} if name in ("mine", "more", "hotfix") else {"GIT_AUTHOR_EMAIL": "o@ther"}
            options = [f"-p{self.commits[parent]}" for parent in parents]
            made = project.run("git", "commit-tree", *options, "-m", name, tree, env=author)
            self.commits[name] = made.stdout.strip()
        for remote in ("origin", "upstream"):
            project.git("remote", "add", remote, f"git@example.invalid:{remote}/app.git")

    def base(self, head, refs, requested=None, **environ):
        """`head` and `refs` are NAME=COMMIT. `origin/main` is at `release` unless they move it."""
        places = dict(ref.split("=") for ref in f"origin/main=release {refs} heads/{head}".split())
        rows = []
        for name, commit in places.items():
            kind = "refs" if name.startswith(("heads/", "tags/")) else "refs/remotes"
            rows.append(f"{self.commits[commit]} {kind}/{name}\n")
        self.project.write({".git/packed-refs": "".join(rows)})
        self.project.write({".git/HEAD": f"ref: refs/heads/{head.partition('=')[0]}\n"})
        base = find_base(Repository(self.project.root, os.environ | environ), requested)
        return next((name for name, commit in self.commits.items() if commit == base.commit), None)


@pytest.fixture
def history(folder):
    return History(folder)


def test_it_is_the_nearest_branch_that_is_shared(history):
    table = [
        ("work=more", "upstream/main=theirs", "theirs"),
        ("work=more", "upstream/master=theirs origin/work=mine", "theirs"),
        ("work=more", "upstream/develop=theirs origin/develop=old", "theirs"),
        ("work=more", "upstream/main=old", "release"),
        ("work=more", "upstream/main=alien", "release"),
        ("work=more", "colleague/main=mine", "release"),
        ("work=more", "origin/develop=theirs", "theirs"),
        ("work=more", "origin/dev=theirs", "theirs"),
        ("work=more", "origin/develop=old", "release"),
        ("work=more", "heads/develop=mine", "release"),
        ("work=more", "origin/dev=trial", "release"),
        ("fix=hotfix", "origin/develop=theirs", "release"),
        ("fix=hotfix", "origin/HEAD=old origin/develop=old", "release"),
        # The branch's own copy
        ("dev=more", "origin/main=theirs origin/dev=mine", "theirs"),
        ("dev=more", "origin/dev=theirs", "theirs"),
        ("develop=more", "origin/develop=mine", "mine"),
        ("develop=more", "origin/develop=mine upstream/develop=theirs", "theirs"),
        ("main=more", "origin/main=mine origin/HEAD=mine upstream/main=theirs", "theirs"),
        ("main=more", "origin/main=theirs upstream/main=old", "theirs"),
        ("main=more", "origin/main=mine upstream/main=alien", "mine"),
        ("main=more", "origin/main=mine origin/develop=theirs", "mine"),
    ]
    assert [(head, refs, history.base(head, refs)) for head, refs, _ in table] == table


def test_a_project_that_was_made_from_a_template_is_no_fork_of_it(history):
    history.project.git("remote", "set-url", "upstream", "git@example.invalid:team/template.git")
    assert history.base("main=more", "origin/main=mine upstream/main=theirs") == "mine"


def test_in_ci_no_ref_that_the_author_could_push_moves_it(history):
    pushed = "origin/develop=mine upstream/main=mine"
    assert history.base("work=more", pushed, CI="true") == "release"
    assert history.base("work=more", pushed, GITHUB_BASE_REF="main") == "release"
    for namesake in ("tags/origin/main=mine", "heads/origin/main=mine"):
        assert history.base("work=more", namesake, "origin/main", CI="true") == "release"


@pytest.mark.parametrize(
    ("branch", "protected", "base"),
    [("develop", "true", "mine"), ("develop", "false", "release"), ("work", "true", "release")],
)
def test_a_push_to_develop_is_a_merge_if_it_is_protected(history, branch, protected, base):
    before, file = history.commits["mine"], history.project / ".git/event.json"
    file.write_text(json.dumps({"before": before, "repository": {"default_branch": "main"}}))
    github = {"EVENT_PATH": str(file), "REF": f"refs/heads/{branch}", "REF_PROTECTED": protected}
    gitlab = {"BRANCH": branch, "BEFORE_SHA": before, "REF_PROTECTED": protected}
    for prefix, said in [("GITHUB_", github), ("CI_COMMIT_", gitlab)]:
        environ = {prefix + name: value for name, value in said.items()}
        assert history.base(f"{branch}=more", "", CI="true", **environ) == base
