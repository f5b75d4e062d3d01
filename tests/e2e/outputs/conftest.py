import pytest
from support.projects import HOSTILE


@pytest.fixture
def hostile(project):
    """A project whose test name, file name, source, rule and message all try to be markup."""
    conftest = f"""
        from pytest_verel import Grader, Issue
        TEXT = {HOSTILE!r}
        def check(project):
            (path,) = (path for path in project.changed if path.startswith("::"))
            yield Issue(message=TEXT, detail=TEXT, rule=TEXT, path=path, line=1)
        def pytest_verel_graders():
            return [Grader("mine", check)]
    """
    test = (
        f"import pytest\n@pytest.mark.parametrize('x', [1], ids=[{HOSTILE!r}])\ndef test(x): 1 / 0"
    )
    name = "::error a,b::<img src=x onerror=alert(1)> %0A é.py"
    source = "'</div><script>alert(1)</script>'"
    project.write({"conftest.py": conftest}).start_branch()
    return project.write({"tests/test_x.py": test, name: source})


@pytest.fixture
def mixed(folder):
    """One old finding, and a new error, warning and minor finding."""
    folder.populate("ruff", "bandit").write({"ruff.toml": 'lint.select = ["F"]'})
    folder.write({"old.py": "import os\n"}).start_branch()
    source = "password = 'hunter2'\nq = 'select a from t where b = ' + input()\nprint(missing)\n"
    return folder.write({"new é.py": source})
