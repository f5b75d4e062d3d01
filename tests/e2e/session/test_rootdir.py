"""The value of one of our options is never taken for a test path, which would move the rootdir."""

import pytest
from support.projects import PASS


@pytest.mark.parametrize(
    ("addopts", "arguments", "inherited"),
    [
        ("", ["--verel", "--verel-base", "main"], ""),
        ("", ["--verel", "@arguments.txt"], ""),
        ("", ["--verel"], "--verel-result-file '../other place/result.json'"),
        ("--verel", ["--verel-dir", "../other place"], ""),
        ("--verel --verel-base main", [], ""),
    ],
    ids=["inside", "in a file", "in the environment", "with the gate in addopts", "in addopts"],
)
def test_the_projects_settings_still_apply(project, addopts, arguments, inherited):
    project.configure(pytest=f'addopts = "{addopts}"', skip=["integrity"])
    project.write({"main/pytest.ini": "", "arguments.txt": "--verel-base\nmain"}).start_branch()
    project.write({"../other place/result.json": ""})

    result = project.pytest(*arguments, env={"PYTEST_ADDOPTS": inherited})

    assert f"rootdir: {project.root}\nconfigfile: pyproject.toml" in result.stdout, result.output
    assert (result.status, result.stdout.count("verel: PASS")) == (0, 1)
    assert result.report is None or result.outcome == PASS
