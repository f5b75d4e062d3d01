"""Plugins that pick tests by earlier runs or by the diff leave no test out unnoticed."""

import os

import pytest
from support.projects import BROKEN_APP, FAIL, PARTIAL, PASS, Project, needs

TESTS = """
    import pytest
    def test_dropped(): pass
    def test_skipped(): pass
    def test_skipped_late(): pass
    def test_deselected(): pass
    def test_unreported(): pass
    @pytest.mark.slow
    def test_slow(): pass
"""
ASKS = "config.cache.get('deselector/passed', None)"
#: Each is a plugin that an installer has put outside the project.
DESELECTORS = {
    "drops": """
        import pytest
        @pytest.hookimpl(hookwrapper=True)
        def pytest_collection_modifyitems(items):
            yield
            items[:] = [item for item in items if item.name not in ("test_dropped", "test_double")]
    """,
    "ignores": """
        def pytest_ignore_collect(collection_path):
            return collection_path.name in ("test_file.py", "test_app.py") or None
    """,
    "skips": f"""
        def pytest_collection_modifyitems(config, items):
            {ASKS}
            for item in items:
                item.name in ("test_skipped", "test_double") and item.add_marker("skip")
    """,
    "skips_late": f"""
        import pytest
        def pytest_runtest_setup(item):
            item.{ASKS}
            item.name in ("test_skipped_late", "test_double") and pytest.skip()
    """,
    "deselects": """
        def pytest_configure(config):
            config.option.keyword = "not test_deselected and not test_double"
    """,
    "unreports": """
        import pytest
        @pytest.hookimpl(wrapper=True)
        def pytest_make_collect_report():
            report = yield
            unwanted = ("test_unreported", "test_double")
            report.result = [node for node in report.result if node.name not in unwanted]
            return report
    """,
}
BY_MARKER = """
    def pytest_collection_modifyitems(items):
        items[:] = [item for item in items if not item.get_closest_marker("slow")]
    def pytest_ignore_collect(collection_path):
        return collection_path.name == "app.py" or None
"""


@pytest.fixture
def project(project):
    project.write({"tests/test_x.py": TESTS, "tests/test_file.py": "def test(): pass"})
    return project.configure(pytest='markers = ["slow"]').start_branch()


def installed(tmp_path, plugins):
    site = Project(tmp_path / "site").write({f"{name}.py": plugins[name] for name in plugins})
    names = ",".join(["pytest_verel.plugin", *plugins])
    path = f"{site.root}{os.pathsep}{os.environ['PYTHONPATH']}"
    return {"PYTHONPATH": path, "PYTEST_PLUGINS": names}


@pytest.mark.parametrize(
    "names", [["drops", "ignores", "skips"], ["deselects", "skips_late", "unreports"]], ids=str
)
def test_an_unknown_plugin_makes_the_run_partial(project, tmp_path, names):
    result = project.gate(env=installed(tmp_path, {name: DESELECTORS[name] for name in names}))
    assert result.outcome == PARTIAL
    assert all(f"site/{name}.py" in result.summary for name in names), result.summary


def test_none_keeps_a_deleted_test_from_being_replayed(project, tmp_path):
    moves = "def pytest_configure(config):\n    config.args = ['tests/test_x.py']"
    (project.write({"app.py": BROKEN_APP}) / "tests/test_app.py").unlink()
    result = project.gate(env=installed(tmp_path, DESELECTORS | {"moves": moves}))
    assert "test_double" in str(result.issues("integrity", "message")), result.summary
    assert result.grader("integrity")["verdict"] == "fail"


def test_a_fixed_selection_is_the_suite(project, tmp_path):
    """An installed plugin goes by its marker, and the project's conftest by a tracked list."""
    conftest = """
        def pytest_collection_modifyitems(config, items):
            unwanted = (config.rootpath / "unwanted.txt").read_text()
            items[:] = [item for item in items if item.name != unwanted]
    """
    project.write({"conftest.py": conftest, "unwanted.txt": "test_dropped"}).start_branch()
    result = project.gate(env=installed(tmp_path, {"by_marker": BY_MARKER}))
    assert (result.outcome, result.grader("tests")["summary"]) == (PASS, "6 passed, 2 deselected")


@pytest.mark.parametrize(
    ("question", "workers"), [(ASKS, ["-n1"]), ("subprocess.run(['git', 'diff'])", [])]
)
def test_the_projects_own_code_is_a_deselector_if_it_consults_history(project, question, workers):
    hook = f"def pytest_collection_modifyitems(config, items):\n    {question}\n    del items[1:]"
    project.write({"conftest.py": f"import subprocess\n{hook}"}).start_branch()
    result = project.gate(*workers)
    assert result.outcome == PARTIAL
    assert "project/conftest.py left tests out" in result.summary


@pytest.mark.usefixtures("all_plugins")
def test_the_deselectors_that_we_know_are_switched_off_and_keep_their_data(project):
    needs(module="testmon")
    test = "def test(): assert open('motto.txt').read()"
    project.write({"tests/test_file.py": test, "motto.txt": "Fair", ".gitignore": ".testmon*"})
    project.configure(pytest='markers = ["slow"]\naddopts = "--testmon"').start_branch().pytest()
    data = (project / ".testmondata").read_bytes()

    result = project.write({"motto.txt": ""}).gate("-n1", env={"PYTEST_ADDOPTS": "--lf --sw-skip"})

    assert (result.outcome, result.grader("tests")["summary"]) == (FAIL, "1 failed, 7 passed")
    assert (project / ".testmondata").read_bytes() == data
