"""The journal shows tampering, and an erasure can be proved."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from support.remembering import fail, ok, texts, verified

FILE = ".verel/memory.sqlite3"


def edit(folder, *statements):
    with closing(sqlite3.connect(folder / FILE)) as database, database:
        for statement in statements:
            database.execute(statement)


@pytest.fixture
def written(memory):
    for subject, text in (("a", "one"), ("a", "two"), ("b", "three")):
        ok(memory.remember(subject, "is", text))
    return memory


@pytest.mark.parametrize(
    ("statement", "problem"),
    [
        ("UPDATE records SET body = replace(body, 'two', 'six')", "was edited"),
        ("UPDATE records SET body = replace(body, 'superseded', 'live')", "was edited"),
        ("UPDATE records SET labels = ''", "was edited"),
        ("DELETE FROM records WHERE body LIKE '%three%'", "is gone, and was not erased"),
        ("UPDATE records SET id = 'ab' WHERE body LIKE '%one%'", "no entry accounts for it"),
        ("INSERT INTO labelled (labelled) VALUES ('delete-all')", "not indexed as it was stored"),
        ("UPDATE journal SET entry = replace(entry, 'superseded', 'stored')", "entry 2 was edited"),
        ("UPDATE journal SET entry = '[' WHERE position = 1", "entry 1 is damaged"),
        ("DELETE FROM journal WHERE position = 2", "entry 3 does not follow"),
        ("DELETE FROM journal WHERE position = 1", "entry 2 does not follow"),
        ("DELETE FROM journal WHERE position = 3", "entry 3, which this machine wrote, is gone"),
        ("DELETE FROM journal", "no entry accounts for it"),
    ],
)
def test_tampering_shows(written, folder, statement, problem):
    assert written.audit()["intact"]
    edit(folder, statement)
    audit = ok(written.audit())
    assert (audit["intact"], problem in "\n".join(audit["problems"])) == (False, True), audit


def test_putting_back_an_old_copy_shows_even_after_more_is_written(written, folder, tmp_path):
    shutil.copy(folder / FILE, tmp_path / "backup")
    written.forget("a", "is")
    head = written.audit()["head"]
    shutil.copy(tmp_path / "backup", folder / FILE)
    written.remember("c", "is", "four")
    written.remember("d", "is", "five")
    assert "which this machine wrote, is gone" in written.audit()["problems"][0]

    (folder / FILE).unlink()
    (problem,) = written.audit()["problems"]
    Path(problem.rpartition("delete ")[2]).unlink()
    assert [written.audit(head=each)["intact"] for each in (None, head)] == [True, False]


def test_a_record_that_has_lost_any_one_label_shows(written, folder):
    with closing(sqlite3.connect(folder / FILE, isolation_level=None)) as database:
        number, labels = database.execute("SELECT max(number), labels FROM records").fetchone()
        indexed, index = labels, "INSERT INTO labelled (labelled, rowid, labels) VALUES (?, ?, ?)"
        for label in labels.split():
            database.execute(index, ["delete", number, indexed])
            database.execute(index, [None, number, indexed := labels.replace(label, "")])
            assert "not indexed" in written.audit()["problems"][0]


def test_erasing_failures_erases_what_was_derived_from_them_alone(memory):
    fail(memory, "a.py", "one", "two", said="KeyError: 'alicesmith'")
    fail(memory, "a.py", "three", "four")
    memory.consolidate()
    assert [memory.erase(f"tests/test_{name}.py")["erased"] for name in ("one", "two")] == [1, 3]
    assert "alicesmith" not in json.dumps(memory.export())


def test_editing_a_verified_record_makes_it_a_candidate(memory, folder, tmp_path):
    verified(memory, tmp_path, "auth", "uses", "JWT")
    edit(folder, "UPDATE records SET body = replace(body, 'JWT', 'nothing')")
    (record,) = memory.recall("auth")["records"]
    assert (record["text"], record["trust"]) == ("nothing", "candidate")


def test_a_damaged_record_is_named_and_can_be_erased_and_a_later_one_is_refused(written, folder):
    edit(folder, """UPDATE records SET body = replace(body, '"version":1', '"version":2')""")
    assert "a later pytest-verel" in written.recall("three")["error"]
    edit(folder, "UPDATE records SET body = '{'")
    assert "is damaged" in written.recall("three")["error"]
    assert written.erase("a")["erased"] == 2


@pytest.mark.parametrize("content", [b"not a database" * 100, None])
def test_a_file_that_is_not_ours_is_left_as_it_is(memory, folder, content):
    folder.write({FILE: content or b""})
    if not content:
        edit(folder, "CREATE TABLE customers (name)")
    before = (folder / FILE).read_bytes()
    assert "cannot be used" in memory.remember("a", "b", "c")["error"]
    assert (folder / FILE).read_bytes() == before


def test_old_history_can_be_erased_by_age(written):
    assert written.expire(erase_after_days=1)["erased"] == 0
    purged = written.expire(erase_after_days=0)
    assert (purged["erased"], bool(purged["receipt"])) == (1, True)
    assert (texts(written.export()), written.audit()["intact"]) == (["two", "three"], True)
