"""Which environment runs a project's tests."""

import os
import sys
from importlib import metadata
from pathlib import Path

import pytest
from support.environments import environment_with
from support.projects import Project

from pytest_verel import __version__
from pytest_verel.engine import newer_syntax
from pytest_verel.errors import SettingsError, VerelError
from pytest_verel.system import source
from pytest_verel.system.change import find_change
from pytest_verel.system.inputs import Checkout
from pytest_verel.system.interpreters import IMPORTABLE, PROJECT_PYTHON, project_python
from pytest_verel.system.project_interpreter import Interpreter, our_interpreter
from verel_hooks.gate.environment import check_can_run_tests, with_project_python


def variables(folder, **more):
    environ = {**os.environ, **{name: str(value) for name, value in more.items()}}
    return with_project_python(Checkout.at(folder, environ), environ)


def chosen(folder, **more):
    python = project_python(variables(folder, **more))
    return "ours" if python == sys.executable else Path(python).parents[1].name


def test_each_place_overrules_those_before_it(project, tmp_path):
    def made(path, *names):
        environment_with(path, *names)
        return path

    service = Project(project / "service").root
    assert chosen(service) == "ours"
    base = {"CONDA_PREFIX": made(tmp_path / "base", "pytest"), "CONDA_DEFAULT_ENV": "base"}
    assert chosen(service, **base) == "ours"
    made(tmp_path / "venv")
    assert chosen(service, HOME=tmp_path) == "ours"
    assert chosen(service, **base) == "venv"
    made(project / ".venv")
    assert chosen(service) == ".venv"

    poetry = Project(tmp_path / "bin").write({"poetry": f"#!/bin/sh\necho {made(tmp_path / 'p')}"})
    (poetry / "poetry").chmod(0o755)
    (service / "poetry.lock").touch()
    assert chosen(service, PATH=f"{poetry.root}:{os.environ['PATH']}") == "p"
    made(service / "by-uv")
    assert chosen(service, UV_PROJECT_ENVIRONMENT="by-uv") == "by-uv"

    assert chosen(service, VIRTUAL_ENV=made(tmp_path / "no-pytest")) == ".venv"
    assert chosen(service, VIRTUAL_ENV=tmp_path / "deleted") == ".venv"
    active = {"CONDA_PREFIX": made(tmp_path / "conda", "pytest")}
    assert chosen(service, **active) == "conda"
    assert chosen(service, VIRTUAL_ENV=sys.prefix, **active) == "ours"
    project.git("config", "verel.environment", "service/by-uv")
    assert chosen(service, **active) == "by-uv"
    assert chosen(service, **{PROJECT_PYTHON: tmp_path / "p/bin/python"}) == "p"


def test_a_worktree_shares_the_main_ones_and_a_committed_one_is_never_run(project, tmp_path):
    environment_with(project / "venv")
    project.git("worktree", "add", "-b", "side", tmp_path / "side")
    side = Project(tmp_path / "side").stage({".venv/pyvenv.cfg": "", ".venv/bin/python": "exit"})
    assert chosen(side.root) == "venv"
    side.git("mv", ".venv", "tools")
    (side / ".venv").symlink_to("tools")
    assert chosen(side.root) == "venv"


@pytest.mark.parametrize(
    ("files", "complaint"),
    [
        ({}, "has no pytest. Install it"),
        ({"pytest/data.txt": ""}, "has no pytest"),
        (
            {"pytest.py": "", "pytest-7.4.dist-info/METADATA": "Name: pytest\nVersion: 7.4"},
            "has pytest 7.4. Install 8",
        ),
        ({"a.pth": "import os; os._exit(1)"}, "is no working Python"),
        (None, "has no Python. Make it again"),
    ],
)
def test_an_environment_that_cannot_run_the_tests_is_an_error(folder, files, complaint):
    environment_with(folder / ".venv").write(files or {})
    if files is None:
        (folder / ".venv/bin/python").unlink()
    with pytest.raises(VerelError, match=complaint):
        check_can_run_tests(variables(folder.root))


def test_the_plugin_is_offered_as_it_is_installed():
    (offered,) = metadata.distributions(path=[IMPORTABLE])
    assert offered.version == __version__
    assert [*offered.entry_points] == [*metadata.entry_points(group="pytest11", name="verel")]


@pytest.mark.parametrize(
    ("base", "change", "is_refused"),
    [
        ({}, {"app.py": "NEWER = 1"}, True),
        ({"app.py": "NEWER = 1"}, {"app.py": ""}, True),
        ({"tests/test_app.py": "NEWER = 1"}, {"app.py": ""}, True),
        ({"other.py": "NEWER = 1"}, {"app.py": ""}, False),
        ({}, {"app.py": "no Python reads this"}, False),
    ],
)
def test_syntax_that_only_the_projects_python_reads(project, monkeypatch, base, change, is_refused):
    """This Python plays both parts: as ours, it cannot parse the word NEWER."""
    newer, parse = {**vars(our_interpreter()), "version_info": [3, 99]}, source.parse
    monkeypatch.setattr(newer_syntax, "project_interpreter", lambda _: Interpreter(**newer))
    monkeypatch.setattr(source, "parse", lambda text: None if "NEWER" in text else parse(text))
    checkout = Checkout.at(project.write(base).start_branch().write(change).root, os.environ)
    inputs, said = checkout.inputs(), ""
    try:
        newer_syntax.refuse_newer_syntax(checkout, find_change(checkout, inputs, None), inputs, {})
    except SettingsError as error:
        said = str(error)
    assert ("`--python 3.99`" in said) is is_refused
