import shlex
import sys
import textwrap

import pytest
from support.projects import BROKEN_APP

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


@pytest.fixture
def broken(project):
    """Its one test fails, by a change that is not committed."""
    return project.write({"app.py": BROKEN_APP})


@pytest.fixture
def fixer(tmp_path):
    """From Python code to the command that runs it. The findings are in `brief`."""

    def command(code):
        (script := tmp_path / "fixer.py").write_text(PRELUDE + textwrap.dedent(code))
        return shlex.join([sys.executable, str(script)])

    return command
