"""A run is partial when the caller leaves tests out, and complete when the project does."""

import pytest
from support.projects import PARTIAL, PASS

SLOW = "import pytest\n@pytest.mark.slow\ndef test_slow(): pass"
SHARDS = """
    def pytest_addoption(parser):
        parser.addoption("--shard", type=int)

    def pytest_collection_modifyitems(config, items):
        if config.option.shard is not None:
            items[:] = items[config.option.shard :: 2]
"""


@pytest.fixture
def project(project):
    project.write({"tests/more/test_slow.py": SLOW})
    project.configure(pytest='markers = ["slow", "other"]', skip=["integrity"])
    return project.start_branch()


def assert_partial_for_each(result, causes):
    """Each cause is a shortfall of its own, and any one of those makes a run partial."""
    assert (result.outcome, len(result.report["shortfalls"])) == (PARTIAL, len(causes))
    assert [cause for cause in causes if cause not in result.summary] == []


@pytest.mark.parametrize(
    "causes",
    [
        {
            "-k double": "-k left out 1 test",
            "--lf": "--lf",
            "--noconftest": "--noconftest",
            "--ignore tests/other": "did not run: tests/other/test_other.py",
        },
        {
            "-k double -n1": "-k left out 1 test",
            "--ignore-glob=*other.py": "did not run: tests/other/test_other.py",
        },
        {
            "-m slow": "-m left out 1 test",
            "--stepwise": "--stepwise",
            "-p no:unittest": "-p no:unittest",
            "tests/more tests/other": "did not run: tests/test_app.py",
        },
        {
            "--deselect tests/other": "--deselect left out",
            "-o python_functions=test_[do]*": "-o python_functions",
            "tests/test_app.py::test_double tests/more tests/other": "picked by name",
        },
        {
            "-c /dev/null -p no:cacheprovider --rootdir=.": "-c /dev/null",
            "tests/more": "did not run: ",
        },
    ],
    ids=" ".join,
)
def test_the_callers_selection_is_partial(project, causes):
    project.write({"tests/other/test_other.py": "def test_other(): pass"})
    assert_partial_for_each(project.gate(*" ".join(causes).split()), causes.values())


def test_a_partial_run_does_not_verify_and_strict_does_not_fail_it(project):
    """Options in the environment are the caller's too."""
    assert project.gate("--verel-strict", env={"PYTEST_ADDOPTS": "-k double"}).outcome == PARTIAL
    verified = project.verel("verify")
    assert (verified.status, "incomplete" in verified.stdout) == (1, True)


def test_starting_in_a_subfolder_is_partial(project):
    assert project.gate(cwd="tests/more").outcome == PARTIAL


def test_asserts_that_are_switched_off_prove_nothing(project):
    result = project.python("-O", "-m", "pytest", "--verel", "--assert=plain")
    assert result.outcome == PARTIAL


@pytest.mark.parametrize(
    "arguments",
    [
        ["tests/", "-k", "test", "-m", "not other"],
        ["tests/test_app.py", "tests/more", "-n1"],
        ["--ignore", "docs", "-c", "pyproject.toml", "--ff", "-x", "-o", "junit_family=xunit2"],
    ],
    ids=str,
)
def test_a_selection_that_leaves_nothing_out_is_complete(project, arguments):
    project.write({"docs/conf.py": "", "test-requirements.txt": "pytest"})
    assert project.gate(*arguments).outcome == PASS


@pytest.mark.parametrize("arguments", [[], ["tests/test_app.py"]], ids=str)
def test_what_the_project_does_not_collect_is_no_part_of_its_suite(project, arguments):
    """Each setting hides one file, and `testpaths` hides `tests/more`."""
    settings = """
        addopts = "--ignore=extra/ignored"
        norecursedirs = ["unvisited"]
        testpaths = ["tests/test_*.py", "extra"]
    """
    project.write({f"extra/{name}/test_{name}.py": SLOW for name in ("ignored", "unvisited")})
    result = project.configure(pytest=f'markers = ["slow"]\n{settings}').gate(*arguments)
    assert (result.outcome, result.grader("tests")["summary"]) == (PASS, "1 passed")


@pytest.mark.usefixtures("all_plugins")
def test_what_the_project_deselects_need_not_run_but_must_be_collected(project):
    addopts = "-m 'not slow' --deselect tests/other"
    project.write({"tests/other/test_other.py": "def test_other(): pass"})

    whole = project.configure(pytest=f'markers = ["slow"]\naddopts = "{addopts} -n1"').gate()
    project.configure(pytest=f'markers = ["slow"]\naddopts = "{addopts}"')
    part = project.gate("tests/test_app.py")

    assert (whole.outcome, part.outcome) == (PASS, PARTIAL)
    assert all(run.grader("tests")["summary"].startswith("1 passed") for run in (whole, part))
    assert all(name in part.summary for name in ("more/test_slow.py", "other/test_other.py"))


def test_repeating_the_projects_selection_is_complete(project):
    project.configure(pytest="markers = ['slow']\naddopts = \"-m 'not slow'\"")
    assert project.gate("-m", "not slow").outcome == PASS


def test_what_a_conftest_leaves_out_by_itself_is_the_suite(project):
    conftest = "def pytest_collection_modifyitems(items):\n    del items[1:]"
    result = project.write({"conftest.py": conftest}).gate("-q", "-n1", "--reruns=1")
    assert result.outcome == PASS
    assert result.grader("tests")["summary"] == "1 passed, 1 deselected"


@pytest.mark.parametrize("workers", [[], ["-n1"]], ids=["alone", "xdist"])
def test_a_shard_is_partial(project, workers):
    result = project.write({"conftest.py": SHARDS}).gate("--shard=1", *workers)
    assert result.outcome == PARTIAL
    assert "--shard left out 1 test" in result.summary


def test_a_conftests_option_that_hides_files_is_partial_and_its_own_choice_is_not(project):
    conftest = """
        collect_ignore = ["tests/test_never.py"]
        def pytest_addoption(parser):
            parser.addoption("--speed", required=True)
        def pytest_ignore_collect(collection_path, config):
            return config.option.speed == "quick" and collection_path.name == "more" or None
    """
    project.write({"conftest.py": conftest, "tests/test_never.py": "def test(): assert 0"})
    assert project.gate("--speed=full").outcome == PASS
    assert project.gate("--speed=quick").outcome == PARTIAL


@pytest.mark.usefixtures("all_plugins")
def test_loosening_the_projects_settings_is_partial(project):
    settings = """
        xfail_strict = true
        filterwarnings = ["error"]
        addopts = "--cov=app --cov-fail-under=50"
    """
    causes = {
        "-o xfail_strict=false": "-o xfail_strict overrides",
        "-o strict_xfail=false": "-o strict_xfail overrides",
        "-p no:warnings": "-p no:warnings overrides",
        "-W ignore": "-W ignore overrides",
        "--no-cov": "a coverage option overrides",
    }
    project.configure(pytest=f'markers = ["slow"]\n{settings}')
    assert_partial_for_each(project.gate(*" ".join(causes).split()), causes.values())


def test_naming_a_settings_file_that_pytest_would_pass_over_is_partial(project):
    assert project.write({"pytest.ini": ""}).gate("-c", "pyproject.toml").outcome == PARTIAL


def test_doctests_count_as_test_files(project):
    project.configure(pytest='markers = ["slow"]\naddopts = "--doctest-modules"')
    assert project.gate("tests").outcome == PASS
    project.write({"doc.py": '"""\n>>> 1\n1\n"""'})
    assert project.gate("tests").outcome == PARTIAL


@pytest.mark.parametrize("workers", [[], ["-n1"]], ids=["alone", "xdist"])
def test_post_merge_runs_the_canaries(project, workers):
    canary = "import pytest\n@pytest.mark.verel_canary\ndef test_canary(): pass"
    project.write({"tests/test_canary.py": canary, "tests/test_bad.py": "def test(): assert 0"})

    result = project.pytest("--verel-stage=post-merge", "--strict-markers", *workers)

    assert result.outcome == PASS
    assert result.grader("tests")["summary"].startswith("1 passed")


def test_post_merge_without_canaries_runs_every_test_and_no_tool(project):
    result = project.configure("ruff", "mypy", "bandit", pytest='markers = ["slow"]')
    result = result.pytest("--verel-stage", "post_merge")
    assert result.outcome == PASS
    assert [(r["name"], r["summary"]) for r in result.report["reports"]] == [("tests", "2 passed")]
