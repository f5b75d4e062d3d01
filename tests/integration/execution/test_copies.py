"""What a copy of the project holds, and where its links lead."""

import os
import shutil
from pathlib import Path

import pytest
from support.projects import Project, listing, sparse

from pytest_verel.execution.git_content import committed
from pytest_verel.execution.ignored_files import Use
from pytest_verel.execution.project_copy import ProjectCopy
from pytest_verel.system.environment_digest import surroundings
from pytest_verel.system.inputs import Checkout

pytestmark = pytest.mark.usefixtures("home")


@pytest.fixture
def copy_for(project, tmp_path):
    def copy(use):
        checkout = Checkout.at(project.root, os.environ)
        return ProjectCopy.of_working_tree(
            checkout, checkout.inputs(), tmp_path / "c" / use.name, use
        )

    return copy


def test_what_is_too_large_is_linked_for_tests_and_left_out_for_commands(project, copy_for):
    project.write({".gitignore": "data/", "data/small.txt": "4"})
    sparse(project / "data/dump.bin", 2**30 + 1)
    tests, commands = (copy_for(use).root / "data" for use in (Use.TESTS, Use.COMMANDS))

    assert {f.name: f.is_symlink() for f in tests.iterdir()} == {
        "small.txt": False,
        "dump.bin": True,
    }
    assert {f.name: f.is_symlink() for f in commands.iterdir()} == {"small.txt": False}


def test_a_folder_of_many_files_can_be_walked_and_removed(project, copy_for):
    project.write({".gitignore": "var/", **{f"var/big/{number}": "" for number in range(2100)}})
    folder = copy_for(Use.TESTS).root / "var"
    assert len([*folder.rglob("*")]) == 2101
    shutil.rmtree(folder / "big")
    assert len([*(project / "var/big").iterdir()]) == 2100


def test_a_tracked_link_far_up_leads_to_the_same_data_in_a_hooks_copy(tmp_path, home):
    project = Project(tmp_path / "work/shop").populate()
    (project / "notes").symlink_to("../../home/.notes")
    project.commit()
    checkout = Checkout.at(project.root, os.environ)
    with ProjectCopy.of_content(
        checkout, committed(checkout.repository, "HEAD"), Use.TESTS
    ) as copy:
        assert (copy.root / "notes/diary").read_text() == "ten years"


def test_links_and_neighbours_lead_to_the_same_data(project, copy_for, home):
    project.write({".gitignore": "data/", "data/own.txt": "own", "../common/rates": "20"})
    (project / "data/notes").symlink_to(home / ".notes")
    (project / "notes").symlink_to("../home/.notes")
    (project / "inner").symlink_to(project / "data")
    root = copy_for(Use.TESTS).root

    assert [(root / path / "diary").read_text() for path in ("data/notes", "notes")] == [
        "ten years"
    ] * 2
    assert (root / "inner").resolve() == root / "data"
    assert (root / "../common/rates").read_text() == "20"


def test_editing_a_copy_never_goes_through_a_link(project, copy_for, home):
    (project / "notes").symlink_to(home / ".notes")
    copy, before = copy_for(Use.TESTS), listing(home)
    copy.write("notes/diary", b"rewritten")
    copy.remove("notes/diary")
    assert listing(home) == before


def test_git_tells_the_same_in_a_copy_and_changes_nothing_real(project, copy_for):
    project.git("tag", "v1")
    copy = Project(copy_for(Use.TESTS).root)
    assert copy.git("describe", "--tags", "--dirty") == "v1"
    copy.commit()
    assert project.git("describe", "--tags") == "v1"


@pytest.mark.parametrize(
    ("path", "matters"),
    {
        **dict.fromkeys([".local/count", "data/.hidden/count", "data/sample.log"], True),
        **dict.fromkeys(["data/linked/diary", "tracked-link/diary"], True),
        **dict.fromkeys([".idea/workspace.xml", "data/count.swp"], False),
    }.items(),
)
def test_a_pass_is_reused_only_while_the_files_that_tests_may_read_stay(
    project, home, path, matters
):
    project.write({".gitignore": ".local/\n.idea/\ndata/", "data/x": "", "../common/diary": ""})
    (project / "data/linked").symlink_to(home / ".notes")
    (project / "tracked-link").symlink_to(Path("../common"))
    project.write({path: "4"}).commit()
    checkout = Checkout.at(project.root, os.environ)
    before = surroundings(checkout, {})
    project.write({path: "40"})
    assert (surroundings(checkout, {}) != before) is matters
