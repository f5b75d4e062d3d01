"""Real `git push`, through the native hook."""

from support.projects import APP, BROKEN_APP, NO_EVIDENCE, PASS, Project

from verel_hooks import api


def commit_unchecked(project, files):
    project.stage(files).git("commit", "--no-verify", "--message=unchecked")


def test_the_pushed_commit_is_graded_and_not_the_checkout(hooked, origin):
    commit_unchecked(hooked, {"app.py": BROKEN_APP})
    hooked.git("checkout", "-b", "good", "main")
    commit_unchecked(hooked, {"app.py": APP + "# good\n"})

    stopped = hooked.run("git", "push", "origin", "good", "work")
    assert (stopped.outcome, stopped.report["stage"]) == (NO_EVIDENCE, "pre-merge")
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
    assert hooked.run("git", "push", "origin", "v2").outcome == NO_EVIDENCE


def test_a_project_is_gated_where_the_pushed_commit_has_it_and_nowhere_else(project, origin):
    Project(project / "service").populate().write({"app.py": BROKEN_APP})
    project.commit()
    api.install(project / "service")
    project.git("checkout", "main")
    assert project.run("git", "push", "origin", "work").status == 1
    result = project.stage({"app.py": APP + "#\n"}).try_commit()
    assert (result.status, "no Python project in service" in result.output) == (0, True)


def test_a_branch_of_pages_is_no_project_but_one_that_deleted_its_code_is(hooked, origin):
    hooked.git("rm", "-r", ".")
    assert hooked.stage({"index.html": ""}).try_commit().status == 1
    hooked.git("checkout", "--orphan", "pages")
    assert hooked.try_commit().status == 0
    assert "not graded" in hooked.run("git", "push", "origin", "pages").output
    assert origin.git("ls-tree", "--name-only", "pages") == "index.html"


def test_by_hand_it_grades_head_and_refuses_an_unknown_ref(project):
    assert project.write({"app.py": BROKEN_APP}).verel("prepush").outcome == PASS
    answer = api.prepush(project.root, refs=["nowhere"])
    assert (answer["passed"], answer["error"]) == (
        False,
        "'nowhere' is no branch, tag or commit here",
    )


def test_mutants_are_tried_in_the_pushed_commit_and_not_in_the_checkout(project):
    app = "LIMIT = 3\ndef half(x):\n    return x / 2\n"
    test = "import rules\ndef test(): assert (rules.LIMIT, rules.half(0)) == (3, 0)"
    project.configure(skip=["integrity"]).start_branch()
    project.write({"rules.py": app, "tests/test_rules.py": test}).commit()
    project.write({"tests/test_rules.py": test.replace("(0)) == (3, 0)", "(4)) == (3, 2)")})

    result = project.verel("prepush", env={"PYTHONPATH": str(project.root)})

    assert result.grader("mutation")["summary"] == "2 of 4 mutants killed, 2 survived"
