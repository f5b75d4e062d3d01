"""Which scope a project has, and recall by meaning."""

import shutil

from support.memory_model import finding
from support.projects import Project, needs
from support.remembering import fates, ok, texts

from verel_hooks import api


def test_the_scope_follows_the_remote_and_then_stays(project, tmp_path, monkeypatch):
    monkeypatch.setenv("VEREL_MEMORY_STORE", str(tmp_path / "shared.db"))
    other, stranger = project.clone(tmp_path / "clone"), Project(tmp_path / "other/project")
    project.git("remote", "add", "origin", "git@example.invalid:Team/shop.git")
    other.git("remote", "set-url", "origin", "https://me:hunter2@example.invalid/team/shop/")
    record = api.memory(project.root).remember("a", "is", "ours")["record"]
    assert record["scope"] == "repo:example.invalid/team/shop"
    assert [texts(api.memory(each.root).recall("ours")) for each in (other, stranger)] == [
        ["ours"],
        [],
    ]

    project.git("remote", "remove", "origin")
    assert texts(api.memory(shutil.move(project.root, tmp_path / "moved")).recall("a")) == ["ours"]


def test_embeddings_find_by_meaning_and_their_absence_is_said(
    folder, memory, monkeypatch, tmp_path
):
    """With the real model, which is downloaded once."""
    needs(module="fastembed")
    memory.remember("auth", "uses", "sessions are JWT, with a 15-min expiry")
    assert texts(memory.recall("how does login work")) == []

    monkeypatch.delenv("VEREL_MEMORY_EMBEDDINGS")
    with monkeypatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
        (tmp_path / "file").touch()
        fallen_back = api.memory(folder.root).recall("JWT login")
        assert (len(fallen_back["records"]), "only words" in fallen_back["notes"][0]) == (1, True)

    memory = api.memory(folder.root)
    assert ok(memory.embed())["embedded"] == 1
    memory.remember("invoices", "are rounded", "half to even, in cents")
    assert fates(memory.recall("how does login work")) == fates(memory.history("auth"))
    assert texts(memory.recall("billing arithmetic")) == ["half to even, in cents"]
    memory.remember("office", "is in", "Ghent")
    ok(api.memory(folder.root, chat=(model := finding())).learn("Login has changed"))
    assert model.shown[0].index("JWT") < model.shown[0].index("Ghent")  # which is newer
    memory.forget("auth", "uses")
    assert (texts(memory.recall("how does login work")), memory.embed()["embedded"]) == ([], 0)
