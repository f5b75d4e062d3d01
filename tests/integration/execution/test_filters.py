"""A copy of a commit has each file as a checkout would, and never downloads one."""

import os
import shutil

import pytest
from support.projects import needs

from pytest_verel.execution.git_content import committed
from pytest_verel.execution.ignored_files import Use
from pytest_verel.execution.project_copy import ProjectCopy
from pytest_verel.system.committed_files import CommittedFiles
from pytest_verel.system.inputs import Checkout

ATTRIBUTES = """
    *.coded filter=coded
    *.bat eol=crlf
    *.wide working-tree-encoding=UTF-16LE
    *.id ident
"""
FILES = {
    "a b/rows.coded": b"1,2\n",
    "run.bat": b"one\r\ntwo\r\n",
    "names.wide": "é\n".encode("utf-16le"),
    "plain.txt": b"plain\n",
}


def test_the_commits_own_attributes_decide(folder, tmp_path):
    folder.write({"decode.sh": "base64 -d"}).commit()
    folder.git("config", "filter.coded.clean", "base64")
    folder.git("config", "filter.coded.smudge", "sh decode.sh")
    folder.write({".gitattributes": ATTRIBUTES, "own.id": "$Id$", **FILES})
    commit = folder.commit()
    checkout = Checkout.at(folder.write({".gitattributes": "*.txt eol=crlf"}).root, os.environ)

    copy = ProjectCopy.of_commit(checkout, commit, tmp_path / "copy", Use.TESTS)

    assert {path: (copy.root / path).read_bytes() for path in FILES} == FILES
    assert (copy.root / "own.id").read_text() == f"$Id: {folder.git('rev-parse', 'HEAD:own.id')} $"


def test_autocrlf_applies_and_a_filter_that_fails_is_known(folder):
    commit = folder.write({".gitattributes": "z filter=locked", "a": "a\n", "z": "z"}).commit()
    for setting in ("core.autocrlf true", "filter.locked.smudge false", "filter.locked.required 1"):
        folder.git("config", *setting.split())
    repository = Checkout.at(folder.root, os.environ).repository
    entries = repository.tree(commit)[1:]

    files = CommittedFiles(repository, commit, entries)

    assert [content for _, content in files.read(entries)] == [b"a\r\n", b"z"]
    assert files.unavailable == {"z"}


@pytest.mark.parametrize("use", Use)
def test_git_lfs_gives_what_is_here_and_a_pointer_for_the_rest(folder, tmp_path, use):
    """The remote has the missing object, so a download would succeed."""
    needs(program="git-lfs")
    folder.commit()
    folder.git("lfs", "install", "--local", "--skip-repo")
    folder.write({".gitattributes": "*.dat filter=lfs -text", "far.dat": "far"}).commit()
    folder.git("remote", "add", "origin", shutil.copytree(folder.root, tmp_path / "far").as_uri())
    shutil.rmtree(folder / ".git/lfs/objects")
    commit = folder.write({"near.dat": "near"}).commit()
    for file in (folder / ".git/lfs/objects").glob("*/*/*"):
        if file.read_text() == "far":
            file.unlink()
    checkout = Checkout.at(folder.root, os.environ)

    with ProjectCopy.of_content(checkout, committed(checkout.repository, commit), use) as hooks:
        for copy in (hooks, ProjectCopy.of_commit(checkout, commit, tmp_path / "copy", use)):
            assert (copy.root / "near.dat").read_text() == "near"
            assert (copy.root / "far.dat").read_text().startswith("version https://git-lfs")
        assert hooks.checkout.repository.ask("status", "--short") == ""
