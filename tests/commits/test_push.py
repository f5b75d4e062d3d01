"""Real `git push`, through the native hook."""

from support import APP, BROKEN_APP, FAIL, PASS

from verel_hooks import api


def commit_unchecked(project, files):
    project.stage(files).git("commit", "--no-verify", "--message=unchecked")


def test_the_pushed_commit_is_graded_and_not_the_checkout(hooked, origin):
    commit_unchecked(hooked, {"app.py": BROKEN_APP})
    hooked.git("checkout", "-b", "good", "main")
    commit_unchecked(hooked, {"app.py": APP + "# good\n"})

    stopped = hooked.run("git", "push", "origin", "good", "work")
    assert (stopped.outcome, stopped.report["stage"]) == (FAIL, "pre-merge")
    assert origin.git("branch", "--format=%(refname:short)") == "main"

    hooked.git("checkout", "work")
    pushed = hooked.run("git", "push", "origin", "good")
    assert (pushed.outcome, pushed.report["base"]) == (PASS, origin.git("rev-parse", "main"))
    assert api.verify(repo=hooked.root, commit="good", stage="pre-merge")["valid"]


def test_a_push_of_no_new_code_runs_nothing(hooked, origin):
    commit_unchecked(hooked, {"app.py": BROKEN_APP})
    hooked.git("push", "--no-verify", "origin", "work")
    hooked.git("tag", "--annotate", "--message=old", "v1")
    hooked.git("notes", "add", "--message=a note")
    for what in ("v1", "refs/notes/commits", "work", ":work"):
        result = hooked.run("git", "push", "origin", what)
        assert (result.status, result.report) == (0, None), result.output

    commit_unchecked(hooked, {"new.py": ""})
    hooked.git("tag", "v2")
    assert hooked.run("git", "push", "origin", "v2").outcome == FAIL


def test_by_hand_it_grades_head_and_refuses_an_unknown_ref(project):
    assert project.write({"app.py": BROKEN_APP}).verel("prepush").outcome == PASS
    answer = api.prepush(project.root, refs=["nowhere"])
    assert (answer["passed"], answer["error"]) == (
        False,
        "'nowhere' is no branch, tag or commit here",
    )
