"""What every tool's adapter must survive."""

from importlib import metadata

import pytest
from support.projects import BANDIT, MYPY, RUFF, eventually, fake_tool, found, is_running

pytestmark = pytest.mark.parametrize(
    "adapter", [RUFF, MYPY, BANDIT], ids=lambda adapter: adapter.name
)
BAD = 'import os\nx: int = "one"\neval(input())\n'


@pytest.mark.usefixtures("warm_mypy")
def test_a_project_file_cannot_stand_in_for_the_tool(folder, adapter):
    report = folder.write({f"{adapter.name}.py": "", "a.py": BAD}).grade(adapter)
    assert {path for path, _, _ in found(report)} == {"a.py"}


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("", "exited with status 0 and gave no readable result"),
        ("print('[]')", "no readable result"),
        ("print('{\"half')", "no readable result"),
        ("raise SystemExit(1)", "exited with status 1"),
        ("raise MemoryError('full')", "MemoryError: full"),
        ("import os; os.kill(os.getpid(), 9)", "killed by signal 9"),
    ],
)
def test_a_tool_that_gives_no_result_fails_even_if_it_does_so_on_the_base(
    folder, adapter, tmp_path, code, cause
):
    folder.write({"a.py": ""}).start_branch()
    report = folder.grade(adapter, env=fake_tool(tmp_path / "fake", adapter.name, code))
    assert (report.status, report.verdict) == ("errored", "fail")
    assert cause in report.summary


def test_a_tool_that_is_not_installed_says_how_to_get_it(folder, adapter, monkeypatch):
    def absent(package):
        raise metadata.PackageNotFoundError(package)

    monkeypatch.setattr(metadata, "version", absent)
    monkeypatch.setattr(metadata, "distributions", lambda **query: [])
    report = folder.write({"a.py": ""}).grade(adapter)
    assert (report.status, report.verdict) == ("errored", "fail")
    assert f"not installed: run `pip install {adapter.name}`" in report.summary


def test_a_tool_that_hangs_is_stopped_with_its_children(folder, adapter, tmp_path):
    pid_file = tmp_path / "pid"
    code = f"""
        import pathlib, subprocess
        child = subprocess.Popen(["sleep", "600"])
        pathlib.Path({str(pid_file)!r}).write_text(str(child.pid))
        child.wait()
    """
    env = fake_tool(tmp_path / "fake", adapter.name, code)
    report = folder.write({"a.py": ""}).grade(adapter, env=env, timeout=2)

    assert (report.status, report.verdict) == ("errored", "fail")
    assert "timed out after 2 s" in report.summary
    eventually(lambda: not is_running(pid_file.read_text()))
