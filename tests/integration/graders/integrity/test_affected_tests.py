"""Which of the base's tests an edit to the harness puts under suspicion."""

import os
import textwrap
from pathlib import Path

import pytest

from pytest_verel.engine.workspaces import Workspaces
from pytest_verel.graders.integrity.affected_tests import AffectedTests
from pytest_verel.graders.integrity.file_versions import Versions
from pytest_verel.graders.integrity.split_change import Conventions, SplitChange
from pytest_verel.system.change import find_change
from pytest_verel.system.inputs import Checkout

A, B, CONFTEST = "tests/test_a.py", "tests/test_b.py", "tests/conftest.py"
BASE = {
    "app.py": "def f(x): return x\n",
    A: """
        import pytest, app
        from helpers import check
        LIMIT = 3
        def test_plain(): assert app.f(1) == 1
        def test_helped(): check(app.f(LIMIT))
        @pytest.mark.usefixtures("tmp_path")
        @pytest.mark.parametrize("x", [1, 2])
        def test_rows(x): assert app.f(x)
    """,
    B: "def test_fixed(thing): assert thing\ndef test_read(): open('tests/prices.json')\n",
    CONFTEST: "import pytest\n@pytest.fixture\ndef thing(): return 1\n",
    "tests/helpers.py": "def check(x): assert x\n",
    "tests/prices.json": "[1]",
    "pyproject.toml": "[tool.pytest.ini_options]\nmarkers = []\n",
}
EVERYTHING = "everything"


@pytest.mark.parametrize(
    ("path", "old", "new", "suspects"),
    [
        ("app.py", "x\n", "x + 0\n", {}),
        ("tests/test_c.py", "", "import app\ndef test_new(): assert app.f(2)\n", {}),
        (A, "LIMIT = 3", "import json\nLIMIT = 3  # why\ndef test_new(): assert json", {}),
        (A, "[1, 2]", "[0, 1, 2]", {}),
        (A, "app.f(1) == 1", "app.f(1) == 1; assert app.f(2) == 2", {}),
        (CONFTEST, "import pytest", "import pytest\n@pytest.fixture\ndef fresh(): pass", {}),
        ("pyproject.toml", "[]", '["slow"]\n[project]\nname = "a"', {}),
        (A, "[1, 2]", "[1]", {A: {"test_rows"}}),
        (A, "LIMIT = 3", "LIMIT = 4", {A: {"test_helped"}}),
        (A, "test_plain(): ", "test_plain(): return; ", {A: {"test_plain"}}),
        (A, "app.f(x)\n", "app.f(x)\ndef test_plain(): pass\n", {A: {"test_plain"}}),
        ("tests/helpers.py", "assert x", "pass", {A: {"test_helped"}}),
        ("tests/prices.json", "1", "", {B: {"test_read"}}),
        (CONFTEST, "return 1", "return 2", {B: {"test_fixed"}}),
        (B, "def test_read", "def open(path): pass\ndef test_read", {B: {"test_read"}}),
        (A, "LIMIT = 3", "LIMIT = 3\npytestmark = pytest.mark.skip", {A: None}),
        (CONFTEST, "import pytest", "import pytest\ncollect_ignore = ['test_a.py']", EVERYTHING),
        ("tests/test_c.py", "", "import app\napp.f = abs\ndef test_new(): pass\n", EVERYTHING),
        ("tests/test_c.py", "", "import app\ndef test_new(): vars(app).update(f=0)", EVERYTHING),
        ("tests/app.py", "", "def f(x): return x\n", EVERYTHING),
        ("pyproject.toml", "markers = []", 'addopts = "-k rows"', EVERYTHING),
    ],
)
def test_only_what_an_edit_could_hide_is_a_suspect(folder, tmp_path, path, old, new, suspects):
    folder.write(BASE).start_branch()
    text = textwrap.dedent(BASE.get(path, ""))
    assert old in text
    folder.write({path: text.replace(old, new)})

    checkout = Checkout.at(folder.root, os.environ)
    inputs = frozenset(checkout.inputs())
    change = find_change(checkout, inputs, None)
    workspaces = Workspaces(checkout, inputs, change, {}, 60, Path(tmp_path), tmp_path / "cache")
    conventions = Conventions(["test_*.py"], ["test"], [], False, [], "pyproject.toml", [A, B])
    with workspaces.workspace("integrity") as workspace:
        found = AffectedTests(
            SplitChange(Versions(workspace, change.others), conventions)
        ).old_tests()

    assert (EVERYTHING if found.everything else found.files) == suspects
