"""A new tool takes one file and one line in the registry."""

import json
import os
import shutil

import pytest
from support.projects import FAIL, REPOSITORY, Project

#: It reports each line that says TODO, unless a comment or its settings file says not to.
TOOL = """
    import json, pathlib, sys
    settings = pathlib.Path("toy.conf")
    is_off = settings.exists() and "off" in settings.read_text()
    print(json.dumps({
        str(file): [
            number
            for number, line in enumerate(file.read_text().splitlines(), 1)
            if "TODO" in line and "toy: allow" not in line and not is_off
        ]
        for file in pathlib.Path().glob("*.py")
    }))
"""
ADAPTER = r"""
    from pytest_verel.bus.models import Issue
    from pytest_verel.graders.tool import SuppressionComment, ToolGrader, ToolOutput
    from pytest_verel.graders.tool import from_json, no_result

    class Toy(ToolGrader):
        arguments = ("--json",)
        settings_files = ("toy.conf",)
        suppression_comments = (SuppressionComment(r"toy: allow(?: (?P<codes>T\d+))?"),)
        narrow_suppression = "# toy: allow {}"

        def read_output(self, finished, locate):
            if (files := from_json(dict[str, list[int]], finished.stdout)) is None:
                raise no_result(finished.returncode, finished.stderr)
            issues = [
                Issue(kind="lint", rule="T1", message="a TODO", path=locate(file), line=line)
                for file, lines in files.items()
                for line in lines
            ]
            return ToolOutput(issues, [*map(locate, files)])
"""
LINE = '    _tool("toy", GraderKind.LINT, "toy.Toy", **_PYTHON_TOOL),\n'


@pytest.fixture(autouse=True)
def _with_the_toy_tool(tmp_path, monkeypatch):
    """Install the tool, beside a copy of our package that has the file and the line."""
    site = Project(tmp_path / "site")
    shutil.copytree(REPOSITORY / "pytest_verel", site / "pytest_verel")
    registry = site / "pytest_verel/graders/registry.py"
    registry.write_text(registry.read_text().replace("_GRADERS = [\n", f"_GRADERS = [\n{LINE}"))
    site.write({"pytest_verel/graders/toy.py": ADAPTER, "toy.py": TOOL})
    site.write({"toy-1.2.dist-info/METADATA": "Name: toy\nVersion: 1.2\n"})
    monkeypatch.setenv("PYTHONPATH", str(site.root), prepend=os.pathsep)


def test_its_findings_gate_and_its_suppression_comments_are_seen_through(project):
    project.write({"old.py": "a = 'TODO'\n"}).start_branch()
    code = "a = 'TODO'\nb = 'TODO'  # toy: allow\nc = 'TODO'  # toy: allow T1\n"
    result = project.write({"new.py": code}).gate()

    assert result.outcome == FAIL
    assert result.issues("toy", "path", "line", "rule") == [("new.py", 1, "T1")]
    assert sorted(result.issues("integrity", "line", "rule")) == [
        (2, "blanket-suppression"),
        (3, "narrow-suppression"),
    ]
    assert "silence it alone, with `# toy: allow T1`" in result.summary


def test_settings_that_hide_its_findings_are_an_error(project):
    result = project.write({"new.py": "a = 'TODO'\n", "toy.conf": "off"}).gate()
    assert result.issues("integrity", "rule", "severity") == [("loosened-settings", "error")]


def test_doctor_and_version_know_it(project):
    checks = json.loads(project.verel("doctor", "--json").stdout)["checks"]
    assert {"name": "toy", "status": "ok", "detail": "1.2"} in checks
    assert "toy 1.2" in project.verel("version").stdout


def test_the_registry_imports_no_adapter_until_it_is_asked(folder):
    code = "import sys, pytest_verel.graders.registry; print(*sys.modules)"
    modules = folder.python("-c", code).stdout.split()
    assert "pytest_verel.graders.registry" in modules
    assert not {"pydantic", "pytest_verel.graders.tool"}.intersection(modules)
