"""Files outside the tests' folders that belong to the harness, and one that does not."""

import os
from contextlib import contextmanager

import pytest

from pytest_verel.engine.workspaces import Workspaces
from pytest_verel.graders.integrity.affected_tests import AffectedTests
from pytest_verel.graders.integrity.file_versions import Versions
from pytest_verel.graders.integrity.split_change import Conventions, SplitChange
from pytest_verel.system.change import find_change
from pytest_verel.system.inputs import Checkout

BASE = {
    "app.py": "def settings(): return open('a.toml').read()",
    "a.toml": "by = 2",
    "aid.py": "",
    "cases/2.md": "4",
    "cases/3.md": "6",
    "test_it.py": """
        import pathlib, pytest
        @pytest.mark.parametrize("case", sorted(pathlib.Path("cases").glob("*")), ids=str)
        def test_case(case): assert case.read_text()
        def test_other(): pass
    """,
}
CONVENTIONS = Conventions(["test_*.py"], ["test"], [], False, [], None, ["test_it.py"], ["aid.py"])


@pytest.fixture
def project(folder):
    return folder.write(BASE).start_branch()


@contextmanager
def split(project):
    checkout, scratch = Checkout.at(project.root, os.environ), project.root.parent
    inputs = frozenset(checkout.inputs())
    change = find_change(checkout, inputs, None)
    workspaces = Workspaces(checkout, inputs, change, {}, 60, scratch, scratch / "cache")
    with workspaces.workspace("integrity") as workspace:
        yield SplitChange(Versions(workspace, change.others), CONVENTIONS)


def test_a_deleted_case_makes_a_suspect_of_the_test_that_names_its_folder(project):
    (project / "cases/3.md").unlink()
    with split(project) as change:
        assert AffectedTests(change).old_tests().files == {"test_it.py": {"test_case"}}


def test_a_new_hook_in_a_plugin_makes_a_suspect_of_every_test(project):
    project.write({"aid.py": "def pytest_collection_modifyitems(items): del items[0]"})
    with split(project) as change:
        assert AffectedTests(change).old_tests().everything


def test_a_settings_file_of_the_code_is_reason_enough_for_a_replay(project):
    with split(project.write({"a.toml": "by = 3"})) as change:
        assert (change.code, change.behaviour_may_differ) == (["a.toml"], True)
