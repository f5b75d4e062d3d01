"""What the real tools printed, damaged: it gives issues or a `ToolError`, never a false pass."""

import json
from dataclasses import dataclass
from subprocess import CompletedProcess

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.damage import garbled, reshaped
from support.projects import Project

from pytest_verel.errors import ToolError
from pytest_verel.graders.bandit import output as bandit
from pytest_verel.graders.mypy import output as mypy
from pytest_verel.graders.ruff import output as ruff
from pytest_verel.system.paths import relative

ARGUMENTS = {
    "ruff": "check --no-cache --isolated --verbose --output-format=json a.py",
    "mypy": "--verbose --output=json --no-site-packages a.py",
    "bandit": "--quiet --format=json a.py",
}


@dataclass
class Sample:
    tool: str
    project: Project
    stdout: str
    stderr: str

    def read(self, stdout, stderr, status=1):
        """The issues, or None if the output is refused."""
        finished, root = CompletedProcess([], status, stdout, stderr), self.project.root

        def locate(spelling):
            return relative(root / spelling, root)

        try:
            if self.tool == "bandit":
                results = bandit.read_output(finished, stdout, root, locate).values()
                return [issue for result in results for issue in result.issues]
            return {"ruff": ruff, "mypy": mypy}[self.tool].read_output(finished, locate).issues
        except ToolError:
            return None


@pytest.fixture(scope="module", params=ARGUMENTS)
def sample(request, tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("sample"))
    project.write({"a.py": 'import os\nx: int = "one"\neval(missing)\n'})
    said = project.python("-m", request.param, *ARGUMENTS[request.param].split())
    log = [line for line in said.stderr.splitlines() if "a.py" in line]
    sample = Sample(request.param, project, said.stdout.strip(), "\n".join(log))
    assert sample.read(sample.stdout, sample.stderr)
    return sample


@given(st.data(), st.integers(-9, 3))
def test_garbled_output_is_read_or_refused(sample, data, status):
    stdout, stderr = data.draw(garbled(sample.stdout)), sample.stderr
    if data.draw(st.booleans()):
        stdout, stderr = sample.stdout, data.draw(garbled(stderr))
    issues = sample.read(stdout, stderr, status)
    assert issues is None or status in (0, 1) or (sample.tool, status) == ("mypy", 2)


@given(st.data())
def test_a_field_of_another_shape_is_read_or_refused(sample, data):
    first = sample.stdout.split("\n")[0] if sample.tool == "mypy" else sample.stdout
    issues = sample.read(json.dumps(data.draw(reshaped(json.loads(first)))), sample.stderr)
    assert issues != []


@given(st.data())
def test_output_that_is_cut_short_never_passes_for_clean(sample, data):
    length = data.draw(st.integers(0, len(sample.stdout) - 1))
    assert sample.read(sample.stdout[:length], sample.stderr) != []


@pytest.mark.parametrize("folder_name", ["\0", "\ud800", "loop"], ids=ascii)
def test_a_path_that_leads_nowhere_lies_outside_the_project(tmp_path, folder_name):
    (tmp_path / "loop").symlink_to("loop")
    assert relative(tmp_path / folder_name / "a.py", tmp_path / "project") is None
