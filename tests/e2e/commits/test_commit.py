"""Real `git commit`, through the native hook."""

import json
import os
import signal
import subprocess
from pathlib import Path

from support.projects import APP, BROKEN_APP, FAIL, PASS, TEST_APP, Project, eventually, is_running

from verel_hooks import api

EDITED = APP + "# edited\n"


def state(project):
    files = [file for file in project.root.rglob("*.py") if file.is_file()]
    about = ("status --porcelain", "diff --cached", "stash list", "worktree list", "for-each-ref")
    return {file: file.read_bytes() for file in files}, [project.git(*a.split()) for a in about]


def test_a_staged_bug_is_stopped_though_its_fix_is_in_the_working_tree(hooked):
    hooked.stage({"app.py": BROKEN_APP}).write({"app.py": EDITED, "notes.py": ""})
    before = state(hooked)
    result = hooked.try_commit()
    assert (result.outcome, result.report["stage"]) == (FAIL, "pre-commit")
    assert "tests/test_app.py:5: error: test_double failed" in result.output
    assert state(hooked) == before


def test_unstaged_and_untracked_faults_stay_out_and_the_receipt_is_the_commits(hooked, tmp_path):
    hooked.stage({"app.py": EDITED}).write({"app.py": BROKEN_APP, "tests/test_draft.py": "("})
    assert hooked.try_commit().outcome == PASS

    fresh = hooked.clone(tmp_path / "fresh")
    assert api.verify(hooked / ".verel", repo=fresh.root, stage="pre-commit")["valid"]
    assert api.verify(repo=hooked.root)["flaw"] == "files-differ"
    assert hooked.verel("verify", "--commit=HEAD").status == 0
    assert api.verify(repo=hooked.root, commit="HEAD~")["differences"]["changed"] == ["app.py"]


def test_a_module_that_the_commit_leaves_out_is_missed(hooked):
    modules = ["ignored", "intended", "untracked"]
    for name in modules:
        hooked.stage({f"tests/test_{name}.py": f"import {name}\n"}).write({f"{name}.py": APP})
    hooked.git("add", "--intent-to-add", "intended.py")
    hooked.write({".gitignore": "ignored.py\n"})  # a rule that is not staged

    result = hooked.try_commit()

    missed = [("collection_error", f"tests/test_{name}.py") for name in modules]
    assert (result.status, result.issues("tests", "kind", "path")[:3]) == (1, missed)
    assert "graded: .gitignore, intended.py, untracked.py. Forgot a `git add`?" in result.output


def test_so_is_what_is_no_input(project):
    test = """
        import os
        def test_data(): assert os.path.getsize("a.egg-info/data")
        def test_folder(): assert os.path.getsize("empty/")
    """
    project.stage({"a.egg-info/data": "", "tests/test_it.py": test})
    (project.write({"a.egg-info/data": "unstaged"}) / "empty").mkdir()

    result = project.verel("precommit")

    assert (result.outcome, result.grader("tests")["summary"]) == (FAIL, "2 failed, 1 passed")
    assert "not graded: a.egg-info/data, empty/." in result.output


def test_ignored_files_submodules_and_neighbours_are_there_in_the_copy(hooked, tmp_path):
    library = Project(tmp_path / "library").write({"shared.py": "ONE = 1\n"})
    library.commit()
    hooked.git("submodule", "add", library.root, "lib")
    test = """
        import generated, lib.shared, os, shutil
        def test_all():
            assert os.path.getsize("big [data]/blob") > lib.shared.ONE
            assert os.path.exists("../library/shared.py")
            shutil.rmtree("big [data]")
    """
    hooked.stage({".gitignore": "generated.py\nbig*/\n", "tests/test_all.py": test})
    hooked.write({"generated.py": "", "big [data]/blob": bytes(5 * 2**20), "lib/shared.py": "("})
    assert hooked.try_commit().outcome == PASS
    assert api.verify(repo=hooked.root, commit="HEAD")["valid"]
    assert (hooked / "big [data]/blob").exists()


def test_a_first_commit_an_amend_and_one_that_only_deletes(folder):
    folder.populate().git("init", "--initial-branch=main")
    api.install(folder.root)
    folder.git("add", "--all")
    assert folder.write({"later.py": "("}).try_commit().outcome == PASS
    assert folder.stage({"app.py": EDITED}).try_commit("--amend").outcome == PASS
    assert folder.git("rev-list", "--count", "HEAD") == "1"

    folder.git("rm", "--cached", "app.py")
    assert folder.try_commit().status == 1


def test_a_commit_of_named_paths_leaves_the_rest_of_the_index_out(hooked):
    hooked.stage({"tests/test_draft.py": "("}).write({"app.py": EDITED})
    assert hooked.try_commit("app.py").outcome == PASS
    assert hooked.git("diff", "--cached", "--name-only") == "tests/test_draft.py"


def test_a_merge_is_graded_as_a_whole_and_the_other_sides_findings_are_debt(project):
    project.configure("ruff").start_branch().write({"tests/test_too.py": TEST_APP}).commit()
    project.git("checkout", "main")
    project.write({"old.py": "import os\n"}).commit()
    project.git("checkout", "-b", "other")
    renamed = {"app.py": APP, "tests/test_app.py": TEST_APP}
    project.write(
        {name: text.replace("double", "twice") for name, text in renamed.items()}
    ).commit()
    project.git("checkout", "work")
    api.install(project.root)

    merged = project.run("git", "merge", "--no-edit", "main")
    assert (merged.outcome, merged.report["base"]) == (PASS, project.git("rev-parse", "main"))
    assert project.run("git", "merge", "--no-edit", "other").status == 1
    project.stage({"tests/test_too.py": TEST_APP.replace("double", "twice")})
    assert project.try_commit().outcome == PASS
    assert len(project.git("log", "-1", "--format=%P").split()) == 2


def test_commit_all_from_a_worktree_whose_tests_use_git(hooked, tmp_path):
    test = """
        import os, subprocess
        def test_git(tmp_path):
            given = {"GIT_CONFIG_GLOBAL", "GIT_CONFIG_NOSYSTEM"}
            assert {name for name in os.environ if "GIT_" in name or "INDEX_FILE" in name} == given
            (tmp_path / "stray").touch()
            subprocess.run("git init && git add .", shell=True, cwd=tmp_path, check=True)
    """
    hooked.git("worktree", "add", "-b", "side", tmp_path / "side é")
    side = Project(tmp_path / "side é").stage({"tests/test_git.py": test}).write({"app.py": EDITED})
    identity = ["-c", "user.name=tests", "-c", "user.email=tests@example.invalid"]
    unset = [f"-uGIT_{who}_{what}" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")]

    assert side.run("env", *unset, "git", *identity, "commit", "-am", "x").outcome == PASS

    assert side.git("show", "--format=", "--name-only").split() == ["app.py", "tests/test_git.py"]
    assert hooked.git("config", "core.bare") == "false"
    assert api.verify(repo=side.root)["valid"]


def test_staging_something_else_during_the_run_stops_the_commit(hooked):
    test = f"""
        import subprocess
        def test_meanwhile(): subprocess.run(["git", "add", "app.py"], cwd={str(hooked.root)!r})
    """
    result = hooked.stage({"tests/test_x.py": test}).write({"app.py": BROKEN_APP}).try_commit()
    assert (result.status, "something else was staged" in result.output) == (1, True)
    assert not (hooked / ".verel/receipt.json").exists()


def test_a_killed_hook_loses_no_work_and_leaves_nothing_behind(hooked, tmp_path):
    note = tmp_path / "where"
    test = f"""
        import json, os, pathlib, time
        def test_slow():
            pathlib.Path({str(note)!r}).write_text(json.dumps([os.getpid(), os.getcwd()]))
            time.sleep(300)
    """
    hooked.stage({"tests/test_slow.py": test}).write({"app.py": EDITED, "untracked.py": "# mine"})
    before = state(hooked)
    with subprocess.Popen(["git", "commit", "-mx"], cwd=hooked.root, process_group=0) as git:
        pid, copy = json.loads(eventually(lambda: note.exists() and note.read_text()))
        os.killpg(git.pid, signal.SIGKILL)
    eventually(lambda: not is_running(pid) and not Path(copy).exists())
    assert state(hooked) == before
    assert not (hooked / ".verel/receipt.json").exists()


def test_an_incomplete_run_does_not_let_a_commit_through(project):
    result = project.verel("precommit", "--json", "--", "--verel-skip=regressions")
    answer = json.loads(result.stdout)
    assert (result.status, answer["verdict"], answer["passed"]) == (1, "warn", False)


def test_conflicts_and_the_lack_of_a_repository_are_named(project, tmp_path):
    project.write({"app.py": EDITED}).commit()
    project.git("checkout", "main")
    project.write({"app.py": APP + "# theirs\n"}).commit()
    project.run("git", "merge", "work")
    assert "there are conflicts" in api.precommit(project.root)["error"]
    assert "is in no repository" in api.precommit(tmp_path)["error"]


def test_break_fix_break_is_a_regression(hooked):
    assert hooked.stage({"app.py": BROKEN_APP}).try_commit().issues("regressions") == []
    assert hooked.stage({"app.py": EDITED}).try_commit().outcome == PASS
    result = hooked.stage({"app.py": BROKEN_APP}).write({"untracked.py": ""}).try_commit()
    ((kind, message),) = result.issues("regressions", "kind", "message")
    assert (result.status, kind, message[:11]) == (1, "regression", "fixed on 20")


def test_a_project_that_needs_python_m_pytest_can_commit(hooked):
    settings = (hooked / "pyproject.toml").read_text().replace('pythonpath = ["."]', "")
    assert hooked.stage({"pyproject.toml": settings}).try_commit().outcome == PASS

    hooked.stage({"app.py": BROKEN_APP, "pytest.py": "raise SystemExit(0)"})
    for unstaged in ({}, {"notes.txt": ""}):
        result = hooked.write(unstaged).try_commit()
        assert (result.status, "test_double failed" in result.output) == (1, True)
