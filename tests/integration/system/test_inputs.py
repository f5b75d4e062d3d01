import hashlib
import os
import py_compile

import pytest
from support.projects import Project

from pytest_verel.system.inputs import Checkout

LITTER = [
    ".coverage",
    ".coverage.host.1.x",
    ".hypothesis/examples/a",
    ".mypy_cache/a.json",
    ".pytest_cache/v/a",
    ".ruff_cache/a",
    ".venv/lib/a.py",
    ".verel/receipt.json",
    "coverage.xml",
    "htmlcov/index.html",
    "my env/lib/site.py",
    "my env/pyvenv.cfg",
    "pkg.egg-info/PKG-INFO",
    "pkg/__pycache__/a.pyc",
]


def digests(project):
    return Checkout.at(project.root, os.environ).snapshot().digests


def sha256(data):
    return hashlib.sha256(data).hexdigest()


@pytest.mark.parametrize("git", [True, False])
def test_caches_and_environments_never_count(folder, git):
    kept = [".coveragerc", "pkg/a.py", "tests/data/coverage.xml"]
    if git:
        folder.commit()
    assert sorted(digests(folder.write(dict.fromkeys(LITTER + kept, "")))) == kept


def test_ignored_files_do_not_count_unless_they_are_tracked(folder):
    folder.write({"tracked.log": "", "deleted.py": ""}).commit()
    (folder / "deleted.py").unlink()
    folder.write({".gitignore": "*.log", "ignored.log": "", "new.py": ""})
    assert sorted(digests(folder)) == [".gitignore", "new.py", "tracked.log"]


def test_a_planted_environment_marker_hides_no_tracked_source(folder):
    files = dict.fromkeys(["src/a.py", "lib/a.py", "scripts/deploy"], "")
    folder.write(files | {"lib/python3/site-packages/a.py": ""}).commit()
    assert digests(folder.write({"src/pyvenv.cfg": "", "pyvenv.cfg": ""})).keys() == files.keys()


@pytest.mark.parametrize("mode", py_compile.PycInvalidationMode)
def test_committed_bytecode_counts_if_python_runs_it_whatever_the_source_says(folder, mode):
    py_compile.compile(folder.write({"a.py": ""}) / "a.py", invalidation_mode=mode)
    folder.commit()
    assert len(digests(folder)) == (2 if mode.name == "UNCHECKED_HASH" else 1)


def test_the_bytes_on_disk_are_hashed_and_not_gits_idea_of_them(folder):
    folder.write({".gitattributes": "* text=auto", "a.py": b"x\r\n"}).commit()
    assert digests(folder)["a.py"] == sha256(b"x\r\n")


def test_links_and_special_files(folder, tmp_path):
    (tmp_path / "outside.py").write_text("outside")
    (folder / "file.py").symlink_to(tmp_path / "outside.py")
    (folder / "dangling").symlink_to("nowhere")
    (folder / "loop").symlink_to(".")
    os.mkfifo(folder / "pipe")
    assert digests(folder) == {
        "file.py": sha256(b"outside"),
        "dangling": sha256(b"nowhere"),
        "loop": sha256(b"."),
    }


def test_an_edit_inside_a_submodule_shows(project, tmp_path):
    library = Project(tmp_path / "library").write({"lib.py": "1"}).start_branch()
    project.git("submodule", "add", library.root, "vendor")
    project.commit()
    assert digests(project.write({"vendor/lib.py": "2"}))["vendor/lib.py"] == sha256(b"2")


def test_a_clone_inside_the_checkout_counts_and_a_worktree_does_not(project):
    Project(project / "vendor").write({"lib.py": ""}).commit()
    project.git("worktree", "add", "-b", "side", "side")
    assert {path.partition("/")[0] for path in digests(project)} & {"vendor", "side"} == {"vendor"}
