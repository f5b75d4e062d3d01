"""Slots from a file or a preset, and verbatim ones."""

import pytest
from support.manual import examples, page
from support.remembering import ok
from support.saved_files import SAVED

from pytest_verel.engine.memory_slots import declared_slots
from verel_hooks import api

IN_A_FILE = '[tool.verel.memory]\nslots_file = "slots.toml"\n'
FILE = 'version = 1\n[[slots]]\nsubject = "db"\npredicate = "engine"\nconfirm = true\n'


def change(memory, subject, predicate):
    memory.remember(subject, predicate, "old")
    return ok(memory.remember(subject, predicate, "new"))["outcome"]


def test_the_examples(folder):
    settings, file = examples("slots", "toml")
    memory = api.memory(folder.write({"pyproject.toml": settings, "docs/slots.toml": file}).root)
    memory.remember("deploys", "go to", "eu-west-1")
    assert "production region: eu-west-1" in ok(memory.recall("anything"))["text"]
    assert memory.remember("DB", "engine", "Postgres")["record"]["subject"] == "database"
    exact = "\tmake cafe\u0301 "
    assert memory.remember("release", "command", exact)["record"]["text"] == exact
    assert memory.remember("release", "name", exact)["record"]["text"] == "make café"


def test_the_manual_lists_the_preset(tmp_path):
    for slot in declared_slots({"preset": "software"}, tmp_path):
        (row,) = [r for r in page("slots").splitlines() if r.startswith(f"| `{slot['subject']}` ")]
        marks = ", ".join(mark for mark in ("verbatim", "confirm") if slot.get(mark))
        assert f"`{slot['predicate']}`{f' ({marks})' if marks else ''}" in row


def test_the_projects_own_slots_replace_the_presets(folder):
    own = '[[tool.verel.memory.slots]]\nsubject = "Deploy"\npredicate = "command"\n'
    folder.write({"pyproject.toml": f'{IN_A_FILE}preset = "software"\n{own}', "slots.toml": FILE})
    memory = api.memory(folder.root)
    slots = ["deploy command", "db engine", "database engine", "prod region"]
    assert [change(memory, *slot.split()) for slot in slots] == ["superseded", "flagged"] * 2


@pytest.mark.parametrize("saved", SAVED.values(), ids=SAVED)
def test_a_file_as_editors_save_it(folder, saved):
    (folder.write({"pyproject.toml": IN_A_FILE}) / "slots.toml").write_bytes(saved(FILE))
    assert change(api.memory(folder.root), "db", "engine") == "flagged"


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({}, "slots.toml, which is no file"),
        ({"slots.toml": FILE + "oops"}, "slots.toml:6"),
        ({"slots.toml": FILE.replace("confirm", "confrim")}, "Did you mean 'confirm'"),
        ({"slots.toml": FILE.replace("[slots]", "[slot]")}, "[[slots]] tables"),
        ({"slots.toml": "version = 1\nslots = [1]"}, "[[slots]] tables"),
        ({"slots.toml": FILE.replace("1", "2")}, "later pytest-verel"),
        ({"slots.toml": FILE.replace("1", '"1"')}, "with no quotes"),
        ({"slots.toml": FILE + FILE.partition("\n")[2]}, "two slots are named"),
        ({"pyproject.toml": '[tool.verel.memory]\npreset = "law"'}, "one of software"),
        ({"pyproject.toml": IN_A_FILE.replace(".toml", ".json")}, "a .toml file"),
    ],
)
def test_slots_that_cannot_be_read_are_never_ignored(folder, files, cause):
    memory = api.memory(folder.write({"pyproject.toml": IN_A_FILE} | files).root)
    assert cause in memory.remember("db", "engine", "any")["error"]


def test_a_file_may_have_no_slot_yet(folder):
    folder.write({"pyproject.toml": IN_A_FILE, "slots.toml": "version = 1"})
    assert api.memory(folder.root).remember("db", "engine", "any")["error"] is None
