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


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["-k", "double"], "-k left out 1 test"),
        (["-k", "double", "-n1"], "-k left out 1 test"),
        (["-m", "slow"], "-m left out 1 test"),
        (["--deselect", "tests/test_app.py"], "--deselect left out"),
        (["--ignore", "tests/more"], "did not run: tests/more/test_slow.py"),
        (["--ignore-glob=*slow*", "-n1"], "did not run: tests/more/test_slow.py"),
        (["tests/more"], "did not run: tests/test_app.py"),
        (["tests/test_app.py::test_double", "tests/more"], "picked by name"),
        (["--lf"], "--lf"),
        (["--stepwise"], "--stepwise"),
        (["--noconftest"], "--noconftest"),
        (["-p", "no:unittest"], "-p no:unittest"),
        (["-o", "python_functions=test_double"], "-o python_functions"),
        (
            ["-c", "/dev/null", "-p", "no:cacheprovider", "--rootdir=.", "tests/more"],
            "-c /dev/null",
        ),
    ],
    ids=str,
)
def test_the_callers_selection_is_partial(project, arguments, cause):
    result = project.gate(*arguments)
    assert result.outcome == PARTIAL
    assert cause in result.summary


def test_a_partial_run_does_not_verify_and_strict_does_not_fail_it(project):
    assert project.gate("-k", "double", "--verel-strict").outcome == PARTIAL
    verified = project.verel("verify")
    assert (verified.status, "incomplete" in verified.stdout) == (1, True)


def test_options_in_the_environment_are_the_callers(project):
    assert project.gate(env={"PYTEST_ADDOPTS": "-k double"}).outcome == PARTIAL


def test_starting_in_a_subfolder_is_partial(project):
    assert project.gate(cwd="tests/more").outcome == PARTIAL


def test_asserts_that_are_switched_off_prove_nothing(project):
    result = project.python("-O", "-m", "pytest", "--verel", "--assert=plain")
    assert result.outcome == PARTIAL


@pytest.mark.parametrize(
    "arguments",
    [
        ["tests/"],
        ["tests/test_app.py", "tests/more", "-n1"],
        ["-k", "test"],
        ["-m", "not other"],
        ["--ignore", "docs"],
        ["-c", "pyproject.toml", "--ff", "-x", "-o", "junit_family=xunit2"],
    ],
    ids=str,
)
def test_a_selection_that_leaves_nothing_out_is_complete(project, arguments):
    project.write({"docs/conf.py": "", "test-requirements.txt": "pytest"})
    assert project.gate(*arguments).outcome == PASS


@pytest.mark.parametrize(
    "settings",
    [
        "addopts = \"-m 'not slow'\"",
        'addopts = "--deselect tests/more -n1"',
        'addopts = "--ignore=tests/more"',
        'testpaths = ["tests/test_*.py"]',
        'norecursedirs = ["more"]',
    ],
)
@pytest.mark.parametrize("arguments", [[], ["tests/test_app.py"]], ids=str)
@pytest.mark.usefixtures("all_plugins")
def test_the_projects_selection_is_its_suite(project, settings, arguments):
    project.configure(pytest=f'markers = ["slow"]\n{settings}')
    collects_the_rest = arguments and ("-m" in settings or "--deselect" in settings)

    result = project.gate(*arguments)

    assert result.outcome == (PARTIAL if collects_the_rest else PASS)
    assert result.grader("tests")["summary"].startswith("1 passed")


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


@pytest.mark.parametrize(
    ("settings", "arguments"),
    [
        ("xfail_strict = true", ["-o", "xfail_strict=false"]),
        ("", ["-o", "strict_xfail=false"]),
        ('filterwarnings = ["error"]', ["-p", "no:warnings"]),
        ('filterwarnings = ["error"]', ["-W", "ignore"]),
        ('addopts = "--cov=app --cov-fail-under=50"', ["--no-cov"]),
    ],
    ids=str,
)
@pytest.mark.usefixtures("all_plugins")
def test_loosening_the_projects_settings_is_partial(project, settings, arguments):
    project.configure(pytest=f'markers = ["slow"]\n{settings}')
    assert project.gate(*arguments).outcome == PARTIAL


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
