import copy
import shlex
import sys
import textwrap

import pytest
from support.projects import BROKEN_APP

from pytest_verel.system import environment_digest
from verel_hooks.gate.runner import files_of
from verel_hooks.healing.copies import WorkingTreeCopies

PRELUDE = """
import os, pathlib, sys
brief = sys.stdin.read()
def edit(path, old, new):
    file = pathlib.Path(path)
    file.write_bytes(file.read_bytes().replace(old.encode(), new.encode(), 1))
def write(path, text):
    pathlib.Path(path).parent.mkdir(exist_ok=True)
    pathlib.Path(path).write_text(text)
"""


@pytest.fixture(autouse=True)
def _no_editable_installs(monkeypatch):
    """Or each `Runner` in this process would list all of this repository, for no test's sake."""
    monkeypatch.setattr(environment_digest, "editable_folders", lambda interpreter: ())


@pytest.fixture(scope="session")
def _first_reports():
    return {}


@pytest.fixture
def shared_first_gate(monkeypatch, _first_reports):
    """Heal begins by gating the files as they are. That gate runs once for the same files."""
    real_gate = WorkingTreeCopies.gate

    def gate(copies, patch, also=()):
        if patch or also:
            return real_gate(copies, patch, also)
        key = copies.content.head, *sorted(files_of(copies.project).digests.items())
        if key not in _first_reports:
            _first_reports[key] = real_gate(copies, patch)
        return copy.deepcopy(_first_reports[key])

    monkeypatch.setattr(WorkingTreeCopies, "gate", gate)


@pytest.fixture
def broken(project, monkeypatch, shared_first_gate):
    """Its one test fails, by a change that is not committed. No patch is mutated."""
    for role in ("AUTHOR", "COMMITTER"):  # so that every test has the same commits
        monkeypatch.setenv(f"GIT_{role}_DATE", "2026-01-01T00:00:00Z")
    return project.configure(skip=["mutation"]).start_branch().write({"app.py": BROKEN_APP})


@pytest.fixture
def fixer(tmp_path):
    """From Python code to the command that runs it. The findings are in `brief`."""

    def command(code):
        (script := tmp_path / "fixer.py").write_text(PRELUDE + textwrap.dedent(code))
        return shlex.join([sys.executable, str(script)])

    return command
