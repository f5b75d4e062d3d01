"""Keys, and what an encrypted store gives away. `test_stores.py` migrates each kind of store."""

import os
import re
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.remembering import ok, texts

from pytest_verel.errors import StoreError
from pytest_verel.memory.encryption.cipher import Cipher
from pytest_verel.memory.stores.local import LocalStore
from pytest_verel.memory.stores.protocol import Row
from pytest_verel.receipts.secret_variables import MEMORY_KEY
from verel_hooks import api

KEY, OTHER_KEY = "c4" * 32, "7b" * 32
SECRET = "zq5550142"


@pytest.fixture
def file(folder, memory):
    ok(memory.remember("alice", "phone", SECRET))
    ok(memory.remember("bob", "phone", "unlisted"))
    return folder / ".verel/memory.sqlite3"


@pytest.fixture
def key_file(memory, file):
    return Path(ok(memory.encrypt())["key_file"])


def run(file, statement, *values):
    with closing(sqlite3.connect(file)) as database, database:
        return database.execute(statement, values).fetchall()


@settings(max_examples=25)
@given(st.text(), st.lists(st.binary(min_size=8, max_size=8).map(bytes.hex)), st.text())
def test_a_row_decrypts_only_as_it_was_stored(scope, labels, body):
    cipher, row = Cipher(bytes.fromhex(KEY)), Row("ab", tuple(labels), body, 5)
    stored = cipher.encrypt(scope, row)
    assert (cipher.decrypt(scope, stored), {*labels} & {*stored.labels}) == (row, set())
    assert Cipher(bytes.fromhex(OTHER_KEY)).decrypt(scope, stored) is None
    assert cipher.decrypt(f"{scope}2", stored) is None
    edits = [{"id": "ac"}, {"labels": (*stored.labels, "00")}]
    edits += [{"body": text} for text in (stored.body[4:], stored.body[:-4], body, "", "AAAA", "é")]
    assert {cipher.decrypt(scope, replace(stored, **edit)) for edit in edits} == {None}


def test_a_row_tells_neither_a_short_text_nor_the_order_of_its_words():
    cipher = Cipher(bytes.fromhex(KEY))
    rows = [("01", "02"), "yes"], [("01", "02"), "yes"], [("02", "01"), "no"]
    stored = [cipher.encrypt("s", Row("ab", *each)) for each in rows]
    assert len({row.body for row in stored}) == 3
    assert len({(len(row.body), row.labels) for row in stored}) == 1


def test_the_key_is_private_and_in_no_answer_or_store(memory, file):
    answer = ok(memory.encrypt())
    key = (key_file := Path(answer["key_file"])).read_text().strip()
    assert key_file.is_relative_to(os.environ["XDG_CONFIG_HOME"])
    assert (key_file.stat().st_mode & 0o777, key_file.parent.stat().st_mode & 0o777) == (
        0o600,
        0o700,
    )
    assert (key in str(answer), key.encode() in file.read_bytes()) == (False, False)
    again = ok(memory.encrypt())
    assert again == answer | {"changed": False, "records": 0}
    assert [*key_file.parent.glob("*.key")] == [key_file]


@pytest.mark.parametrize(
    ("in_file", "in_variable", "said"),
    [
        (None, "", "which is missing. Set VEREL_MEMORY_KEY to it, or put it in .*/v1-"),
        (OTHER_KEY.encode(), "", r"\.key holds the wrong key, v1-"),
        (b"", "", r"\.key holds no key"),
        (OTHER_KEY.encode("utf-16"), "", r"\.key holds no key: .* in ASCII"),
        (None, OTHER_KEY, "VEREL_MEMORY_KEY holds the wrong key"),
        (None, OTHER_KEY[1:], "VEREL_MEMORY_KEY holds no key: a key is 64 hexadecimal digits"),
    ],
)
def test_without_the_key_every_call_says_so_and_nothing_is_lost(
    folder, file, key_file, monkeypatch, in_file, in_variable, said
):
    key, before = key_file.read_text(), file.read_bytes()
    key_file.unlink() if in_file is None else key_file.write_bytes(in_file)
    monkeypatch.setenv(MEMORY_KEY, in_variable)
    memory = api.memory(folder.root)
    for answer in (
        *(memory.remember("a", "b", "c"), memory.recall("phone"), memory.erase("alice")),
        *(memory.audit(), memory.export(), memory.expire(), memory.consolidate()),
        *(memory.encrypt(), memory.encrypt(new_key=True), memory.decrypt()),
    ):
        assert re.search(said, answer["error"])
        assert OTHER_KEY[1:] not in answer["error"]
    assert (file.read_bytes() == before, [*file.parent.glob("memory*")]) == (True, [file])

    monkeypatch.setenv(MEMORY_KEY, key)
    assert texts(api.memory(folder.root).recall("alice")) == [SECRET]


def test_a_key_file_from_a_teammates_editor_works_and_is_made_private(folder, key_file):
    key = key_file.read_text().strip()
    key_file.write_bytes(f"\N{BOM}{key.upper()}\r\n".encode())
    key_file.chmod(0o644)
    assert texts(api.memory(folder.root).recall("alice")) == [SECRET]
    assert key_file.stat().st_mode & 0o777 == 0o600


def test_ci_makes_no_key_and_writes_nothing_plain_beside_its_own(folder, file, monkeypatch):
    monkeypatch.setenv("CI", "true")
    assert "would be lost with the runner" in api.memory(folder.root).encrypt()["error"]
    monkeypatch.setenv(MEMORY_KEY, KEY)
    memory = api.memory(folder.root)
    assert "is not encrypted, so nothing was stored" in memory.remember("a", "b", "c")["error"]
    assert texts(memory.recall("alice")) == [SECRET]

    assert ok(api.memory(folder.root).encrypt())["key_file"] is None
    assert ok(memory.remember("a", "b", "c"))["outcome"] == "stored"
    assert [*Path(os.environ["XDG_CONFIG_HOME"]).rglob("*.key")] == []


def test_a_store_that_was_encrypted_does_not_come_back_plain_unasked(folder, file, key_file):
    file.unlink()
    memory = api.memory(folder.root)
    assert "It used to be: run `verel memory encrypt`" in memory.remember("a", "b", "c")["error"]
    assert ok(memory.decrypt())["changed"] is False
    assert ok(memory.remember("a", "b", "c"))["outcome"] == "stored"


def test_nothing_is_encrypted_with_a_key_that_cannot_be_kept(memory, file):
    Path(os.environ["XDG_CONFIG_HOME"], "verel/memory_keys").touch()
    assert "memory_keys" in memory.encrypt()["error"]
    assert (SECRET.encode() in file.read_bytes(), texts(memory.recall("alice"))) == (True, [SECRET])


def test_an_empty_store_can_be_encrypted_but_not_one_in_a_mistyped_folder(folder, memory):
    assert ok(memory.decrypt())["changed"] is False
    assert ok(memory.encrypt())["changed"] is True
    ok(memory.remember("alice", "phone", SECRET))
    assert SECRET.encode() not in (folder / ".verel/memory.sqlite3").read_bytes()
    absent = api.memory(folder.root, store=LocalStore(str(folder / "mistyped/memory.db")))
    assert "there is no folder" in absent.encrypt()["error"]


@pytest.mark.parametrize(
    "body", ["(SELECT body FROM records WHERE number = 2)", "substr(body, 5)", ":plain"]
)
def test_a_tampered_record_is_reported_stops_a_migration_and_can_be_erased(memory, file, body):
    ((name, plain),) = run(file, "SELECT id, body FROM records WHERE number = 1")
    ok(memory.encrypt())
    body = body.replace(":plain", f"'{plain}'")
    run(file, f"UPDATE records SET body = {body} WHERE number = 1")

    assert f"record {name} is damaged" in memory.recall("alice")["error"]
    assert f"record {name} was edited" in memory.audit()["problems"]
    assert "is damaged, so nothing was changed" in memory.decrypt()["error"]
    assert ok(memory.erase("alice"))["erased"] == 1
    assert (ok(memory.decrypt())["records"], memory.audit()["problems"]) == (1, [])


def test_running_it_again_finishes_clearing_the_files(memory, file, monkeypatch):
    """Another program has switched the file to WAL, and keeps it open."""

    def fail(store):
        raise StoreError("the disk is full")

    def files():
        return b"".join(each.read_bytes() for each in file.parent.glob("memory*"))

    with closing(sqlite3.connect(file)) as other:
        other.execute("PRAGMA journal_mode = WAL").fetchall()
        other.execute("SELECT 1 FROM records").fetchall()
        with monkeypatch.context() as patch:
            patch.setattr(LocalStore, "scrub", fail)
            assert "Run `verel memory encrypt` again: the disk is full" in memory.encrypt()["error"]
        assert SECRET.encode() in files()
        assert (ok(memory.encrypt())["changed"], SECRET.encode() in files()) == (False, False)


@pytest.mark.parametrize("key_id", ["v2-0123456789abcdef", "../signing_key"])
def test_a_key_id_of_another_format_is_refused(folder, file, key_file, key_id):
    run(file, "UPDATE encryption SET key_id = ?", key_id)
    assert "from a later pytest-verel" in api.memory(folder.root).recall("alice")["error"]
