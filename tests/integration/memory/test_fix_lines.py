"""Which lines a fix is said to have written."""

import os

import pytest
from support.projects import APP, BROKEN_APP

from pytest_verel.memory import fix_lines
from pytest_verel.system.inputs import Checkout

MANY = "".join(f"a{number} = 1\n" for number in range(7))


@pytest.mark.parametrize(
    ("failing", "fix", "lines"),
    [
        ({"app.py": BROKEN_APP}, {"app.py": APP}, ["app.py:2 `return x * 2`"]),
        ({}, {"app.py": f"{APP}B = 1\r\n", "data.txt": "x"}, ["app.py:3 `B = 1`"]),
        ({}, {"new.py": "B = 1\n", "tests/test_new.py": MANY}, ["new.py:1 `B = 1`"]),
        ({}, {"new.py": "B = 1\n", "other.py": MANY}, []),
        ({"app.py": "#" * 300_000}, {"app.py": APP}, []),
    ],
    ids=["undone", "committed", "with-tests", "rewrite", "unread"],
)
def test_only_a_few_lines_that_are_known_to_be_new(project, failing, fix, lines):
    git = Checkout.at(project.root, os.environ).repository
    project.write(failing)
    before = fix_lines.checksums(git, failing)
    project.write(fix)
    assert fix_lines.written(git, fix, before, "HEAD") == lines
