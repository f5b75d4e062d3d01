"""The whole gate, with every tool, wherever a project may be found."""

import os
import re
import shlex
import shutil

import pytest
from support.projects import APP, NO_EVIDENCE, PARTIAL, PASS, STATIC, Project

FAULTS = {
    "app.py": APP + '\n\nx: int = "one"\neval(input.__name__)\nx or missing\n',
    "tests/test_more.py": "def test_more():\n    assert 1 == len([])\n",
}


def assert_passes_and_verifies(project, **options):
    result = project.gate(**options)
    assert result.outcome == PASS, result.output
    assert all(result.grader(name)["scanned"] for name in ("tests", *STATIC))
    assert project.verel("verify", **options).status == 0
    return result


def test_without_git(folder):
    result = assert_passes_and_verifies(folder.populate(*STATIC))
    assert result.report["base"] is None
    assert "no git repository" in result.summary


def test_without_the_git_program(project, tmp_path):
    result = project.gate(env={"PATH": str(tmp_path)})
    assert (result.outcome, result.report["base"]) == (PASS, None)


def test_with_no_commit_yet(folder, warm_up):
    folder.populate(*STATIC).git("init")
    assert "no commit yet" in assert_passes_and_verifies(warm_up(folder)).summary


def test_with_no_settings_and_no_gitignore(folder, warm_up):
    folder.write({"app.py": APP, "test_app.py": "def test():\n    assert 1\n"}).start_branch()
    assert_passes_and_verifies(warm_up(folder), env={"PYTHONDONTWRITEBYTECODE": "1"})
    assert folder.git("status", "--porcelain") == ""
    assert_passes_and_verifies(folder)


def test_in_a_worktree_with_a_file_name_that_is_no_text(folder, tmp_path, warm_up):
    folder.populate(*STATIC).start_branch().git("worktree", "add", "-b", "side", tmp_path / "side")
    side = Project(tmp_path / "side").write({"b.py": "", os.fsdecode(b"data\xff.bin"): ""})
    module, data = assert_passes_and_verifies(warm_up(side)).report["changed"]
    assert (module, data[:4], data[-4:]) == ("b.py", "data", ".bin")


def test_in_a_shallow_clone_one_message_leads_and_every_finding_gates(folder, tmp_path):
    folder.populate("ruff").write({"old.py": "import os\n"}).start_branch().commit()

    shallow = folder.clone(tmp_path / "shallow", "--depth=1")
    result = shallow.gate()

    assert result.outcome == NO_EVIDENCE
    assert result.grader("integrity")["status"] == "skipped"
    assert "fetch-depth: 0" in result.summary.splitlines()[1]
    assert result.summary.count("fetch-depth") == 1
    shallow.git(*shlex.split(re.search("`git (fetch.*)`", result.summary)[1]))
    assert shallow.gate().outcome == PASS


def test_in_a_subfolder_with_spaces_and_accents_each_fault_is_at_its_line(tmp_path, warm_up):
    repository = Project(tmp_path / "mon dépôt")
    service = Project(repository / "services/café crème").populate(*STATIC)
    service.write({"vieux é.py": "import os\n"})
    repository.write({"other/bad.py": "import os\n"}).start_branch()
    assert_passes_and_verifies(warm_up(service))
    assert "alone" in repository.verel("verify", service / ".verel").stdout

    repository.write({"other/worse.py": "import os\n"})
    result = service.write(FAULTS).gate()

    here = "services/café crème/"
    assert result.issues("tests", "path", "line") == [(here + "tests/test_more.py", 2)]
    assert (here + "app.py", 7, "F821") in result.issues("ruff", "path", "line", "rule")
    assert (here + "app.py", 5) in result.issues("mypy", "path", "line")
    assert result.issues("bandit", "path", "line") == [(here + "app.py", 6)]
    assert "other/worse.py" in result.grader("ruff")["excluded"]
    assert "\napp.py:6: error: " in result.summary


def test_settings_in_the_tests_folder_do_not_shrink_the_project(folder):
    folder.populate("ruff").write({"tests/pytest.ini": "[pytest]\npythonpath = .."}).start_branch()
    result = folder.write({"bad.py": "import os\n"}).gate("tests")
    assert (result.status, "bad.py:1: error" in result.summary) == (1, True)


@pytest.mark.parametrize("git", [True, False])
def test_a_syntax_error_in_a_file_that_no_test_imports_fails(folder, git, warm_up):
    folder.populate(*STATIC)
    if git:
        warm_up(folder.start_branch())
    result = folder.write({"broken.py": "x = 1\ndef f(:\n"}).gate()

    assert result.outcome[0] == "fail"
    for name in STATIC:
        assert ("syntax_error", "broken.py", 2) in result.issues(name, "kind", "path", "line")


def test_the_gate_keeps_no_cache_or_scratch_file_in_the_way(folder):
    folder.populate(*STATIC).write({"old.py": "import os\n"}).start_branch().write({"b.py": ""})
    assert_passes_and_verifies(folder)

    assert {file.name for file in (folder / ".verel").iterdir()} == {
        *(".gitignore", "inputs.sha256", "receipt.json", "signer.pub"),
        *("report.json", "report.html", "report.sarif", "gl-code-quality.json"),
    }
    assert not list(Project(os.environ["TMPDIR"]).root.glob("verel-*"))
    shutil.rmtree(folder / ".git/verel")
    assert_passes_and_verifies(folder)


def test_a_package_of_a_monorepo_is_a_project_though_pytests_settings_are_shared(folder):
    files = {
        "pyproject.toml": "[project]\nname = 'it'\nversion = '1'",
        "test_it.py": "def test(): 1",
    }
    api, sdk = (Project(folder / name).write(files) for name in ("api", "sdk"))
    shared = '[tool.pytest.ini_options]\n[tool.verel]\nskip = ["mypy", "bandit"]'
    folder.write({"pyproject.toml": shared}).start_branch()
    sdk.write({"bad.py": "import os\n"})

    for widening in (["../sdk"], ["--rootdir=.."]):
        assert "bad.py:1: error" in api.gate(*widening).summary
    result = api.gate()
    assert (result.outcome, "only api/ is graded" in result.summary) == (PASS, True)
    assert "for api/" in api.verel("verify").stdout
    assert "alone" in folder.verel("verify", api / ".verel").stdout
    assert folder.gate("api", "--verel-skip=ruff").report["shortfalls"][0]["about"] == "(selection)"
    assert api.verel("install").status == 0
    assert api.stage({"a.py": ""}).try_commit().outcome == PASS


def test_a_package_whose_tests_lie_elsewhere_is_graded_with_them(project):
    project.write({"lib/setup.py": "", "tests/test_x.py": "def test(): 1"})
    assert project.gate("../tests/test_x.py", cwd="lib").outcome == PARTIAL


@pytest.mark.parametrize("workers", [[], ["-n1"]], ids=["alone", "xdist"])
def test_tests_that_import_an_outdated_installed_copy_prove_nothing(project, tmp_path, workers):
    """The copy of `cart` is up to date, and leaves nothing to be said."""
    installed = Project(tmp_path / "site-packages")
    installed.write({"shop/__init__.py": APP, "cart/__init__.py": APP})
    project.write({"src/shop/__init__.py": "1 / 0", "src/cart/__init__.py": APP})
    project.write({"tests/test_x.py": "def test(): import cart, shop"})
    path = f"{installed.root}{os.pathsep}{os.environ['PYTHONPATH']}"

    result = project.gate(*workers, env={"PYTHONPATH": path})

    assert (result.outcome, len(result.report["shortfalls"])) == (PARTIAL, 1)
    assert {report["verdict"] for report in result.report["reports"]} == {"pass"}
    assert "installed copy of shop, which is out of date" in result.summary


def test_a_package_that_holds_all_the_tests_is_graded_with_its_repository(folder):
    Project(folder / "lib").write({"setup.py": "", "test_it.py": "def test(): 1"})
    assert folder.configure().start_branch().gate(cwd="lib").outcome == PASS
