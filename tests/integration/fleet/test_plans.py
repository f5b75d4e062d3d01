"""Plans that must not run."""

import pytest
from support.plans import task, write_plan
from support.projects import needs

from verel_hooks import api


@pytest.mark.parametrize(
    ("tasks", "settings", "cause"),
    [
        ([task("a", None, "b"), task("b", None, "a")], {}, "cycle: a -> b -> a"),
        ([task("a", None, "a")], {}, "cycle: a -> a"),
        ([task("build"), task("b", None, "biuld")], {}, "dependency 'biuld'. Did you mean 'build'"),
        ([task("a"), task("A")], {}, "two tasks have the id 'a'"),
        ([task("../a")], {}, "names a branch"),
        ([task("a", retrys=1)], {}, "task 1 has the unknown key 'retrys'. Did you mean 'retries'"),
        ([{"id": "a"}], {}, "task 1 needs `run`"),
        ([task("a", " ")], {}, "`run` must be a command"),
        ([task("a", retries=-1)], {}, "`retries` is wrong"),
        ([task("a"), task("b", None, "a", barrier=2)], {}, "waits for 2 of 1"),
        ([task("a", repo="absent")], {}, "is not a folder"),
        ([], {}, "no [[task]]"),
        ([task("a")], {"budget": {"minutes": 1}}, "[budget] has the unknown key"),
        ([task("a")], {"stage": "pre-mreg"}, "pre-merge"),
        ([task("a")], {"remote": "origin"}, "no remote named 'origin'"),
        ([task("a")], {"base": "--all"}, "no commit '--all'"),
        ([task("a", repo="~nobody-at-all/a")], {}, "is not a folder"),
        ([task("a")], {"land": "fleet"}, "no name for a branch"),
        ([task("a")], {"land": "work"}, "work is checked out"),
        ([task("a")], {"land": {"other": "main"}}, "unknown repository 'other'"),
    ],
)
def test_a_bad_plan_is_refused_before_anything_runs(project, tmp_path, tasks, settings, cause):
    needs(module="dbos")
    plan = write_plan(tmp_path / "plan.toml", *tasks, **settings)
    assert cause in api.fleet(project.root).run(plan)["error"]
    assert ("fleet" in project.git("for-each-ref"), (project / ".git/verel").exists()) == (
        False,
        False,
    )
