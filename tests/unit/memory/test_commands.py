"""What `verel memory` and the doctor print, and how they exit."""

import json
import shlex
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from support.memory_model import answering, finding
from support.remembering import ok, texts, verified

from pytest_verel.system import llm
from verel_hooks import api, cli
from verel_hooks.manage.doctor_memory import check_store
from verel_hooks.project.locate import project_at
from verel_hooks.project.open_memory import memory_environment


@pytest.fixture
def verel(folder, memory, capsys, monkeypatch):
    monkeypatch.chdir(folder.root)
    for claim in ("db engine MySQL", "db engine Postgres", "auth method JWT", "db pool 40"):
        memory.remember(*claim.split())

    def run(line):
        status = cli.main(["memory", *shlex.split(line)])
        return status, capsys.readouterr().out.splitlines()

    return run


def gists(lines):
    return [line.rpartition("] ")[2] for line in lines]


def test_list_and_get(verel, memory):
    memory.remember_failure("t.py::test failed", fixed_in="a.py")
    memory.remember("old", "news", "stale", expires_in_days=0)
    assert gists(verel("list")[1]) == ["auth method: JWT", "db engine: Postgres", "db pool: 40"]
    assert gists(verel("list DB --history -n 2")[1]) == [
        *("db engine: MySQL", "db engine: Postgres", "and 1 more")
    ]
    assert texts(memory.list(offset=2)) == ["40"]
    assert gists(verel("get DB engine")[1]) == ["db engine: Postgres"]
    assert verel("get db engine --value") == (0, ["Postgres"])
    assert verel("get old news") == (1, ["That slot has no live value."])
    assert verel("get db port --value") == (1, [])
    assert (verel("list nobody"), verel("list -n 0")[0]) == ((0, ["Nothing."]), 2)


def test_update_corrects_a_value_and_makes_no_slot(verel, memory, tmp_path):
    assert (verel("update db prot 5432")[0], verel("get db prot")[0]) == (1, 1)
    rule = memory.remember("clock", "advice", "old", when="naive datetime", expires_in_days=9)
    assert verel("update clock advice new")[0] == 0
    before, after = rule["record"], memory.get("clock", "advice")["record"]
    assert (after["text"], after["replaces"]) == ("new", before["id"])
    assert [name for name in ("kind", "when", "expires") if after[name] != before[name]] == []
    verified(memory, tmp_path, "db", "pool", "40")
    assert (verel("update db pool 9")[0], verel("get db pool --value")[1]) == (1, ["40"])


def test_stats(verel, memory, tmp_path):
    verified(memory, tmp_path, "db", "pool", "40")
    verel("forget db pool")
    verel("set-policy review")
    assert verel("stats")[1][1:] == [
        "policy:   review",
        "live:     3, 1 verified",
        "pending:  1",
        "kinds:    5 fact, 1 policy",
        "statuses: 3 live, 1 superseded, 1 flagged",
        "sources:  4 api, 1 cli",
        "changes:  3 stored, 1 superseded, 1 corroborated, 1 verified, 1 flagged, 1 policy set",
    ]


def test_an_answer_or_a_refusal(verel, monkeypatch):
    assert verel("recall engine --answer") == (2, [])
    monkeypatch.setattr(llm, "default_chat", lambda _: answering("It is\x1b[2J PG", "Postgres"))
    status, lines = verel("recall engine --answer")
    assert (status, lines[:2], gists(lines[2:])) == (
        0,
        ["It is\\x1b[2J PG", "from:"],
        ["db engine: Postgres"],
    )
    monkeypatch.setattr(llm, "default_chat", lambda _: answering(None))
    assert verel("recall penguins --answer") == (1, ["I do not know."])
    assert verel("safe-recall engine") == (
        1,
        ["refused: weak: it is a candidate, and not verified (db engine)"],
    )
    status, lines = verel("safe-recall engine --allow-candidates --min-belief 0.6")
    assert (status, gists(lines)[2]) == (0, "db engine: Postgres")


def test_learn_names_each_slot_and_says_what_is_ambiguous(verel, monkeypatch):
    facts = (
        ("db", "port", "", "retract"),
        ("db", "pool", "40", "unsure"),
        ("db", "pool", "9", "unsure"),
    )
    monkeypatch.setattr(llm, "default_chat", lambda _: finding(*facts))
    status, lines = verel("learn 'The pool may be 40 or 9'")
    assert (status, lines[:2], lines[-2]) == (
        1,
        ["absent: db port has no live value", "unchanged: db pool already has that value"],
        "It is ambiguous: the model finds the note hedged or unclear.",
    )


def test_attesting_and_checking(verel, tmp_path):
    assert verel("attest db port")[0] == 1
    receipt = json.loads("".join(verel("attest db engine")[1]))
    (file := tmp_path / "receipt.json").write_text(json.dumps(receipt))
    status, lines = verel(f"verify-attestation {file}")
    assert (status, lines[1]) == (0, "[candidate] db engine: Postgres")
    file.write_text(json.dumps(receipt | {"payload": "e30="}))
    assert (verel(f"verify-attestation {file}")[0], verel("verify-attestation none")[0]) == (1, 2)


def test_the_doctor_tells_the_health_of_the_store(folder, tmp_path, monkeypatch):
    def health():
        status, detail = check_store(project_at(folder.root))
        return f"{status}: {detail}"

    assert health().startswith("ok: ")
    assert ("0 live records; not encrypted" in health(), [*folder.root.iterdir()]) == (True, [])
    verified(memory := api.memory(folder.root), tmp_path, "db", "engine", "Postgres")
    memory.remember("old", "news", "stale", expires_in_days=0)
    assert "; 1 live record; " in health()
    assert health().endswith("conflict policy recency; recall by words; journal intact")

    memory.forget("db", "engine")
    assert ("warn: " in health(), "1 change for a person" in health()) == (True, True)
    file = Path(memory_environment(folder.root).writer.store.address)
    with closing(sqlite3.connect(file)) as database, database:
        database.execute("UPDATE records SET body = replace(body, 'Postgres', 'MySQL')")
    assert "was edited. See `verel memory audit`" in health()
    monkeypatch.setattr("verel_hooks.manage.doctor_memory._MOST_AUDITED", 1)
    assert ("too large to audit" in health(), "was edited" in health()) == (True, False)


def test_the_doctor_names_the_key_or_says_that_it_is_missing(folder, memory):
    memory.remember("db", "engine", "Postgres")
    key = ok(memory.encrypt())
    assert f"encrypted with the key {key['key_id']}" in check_store(project_at(folder.root))[1]
    assert memory.stats()["key_id"] == key["key_id"]
    Path(key["key_file"]).unlink()
    status, detail = check_store(project_at(folder.root))
    assert (status, key["key_id"] in detail) == ("warn", True)


def test_the_doctor_warns_of_a_plain_store_that_takes_no_record(folder, memory, monkeypatch):
    memory.remember("db", "engine", "Postgres")
    monkeypatch.setenv("VEREL_MEMORY_KEY", "c4" * 32)
    status, detail = check_store(project_at(folder.root))
    assert (status, "VEREL_MEMORY_KEY is set" in detail) == ("warn", True)
    ok(api.memory(folder.root).encrypt())
    assert check_store(project_at(folder.root))[0] == "ok"


def test_the_doctor_leaves_a_released_store_as_it_is(folder, monkeypatch, tmp_path):
    released = (Path(__file__).parents[2] / "memory/released/v2/memory.sqlite3").read_bytes()
    (file := tmp_path / "memory.db").write_bytes(released)
    monkeypatch.setenv("VEREL_MEMORY_STORE", str(file))
    assert "from an earlier release" in check_store(project_at(folder.root))[1]
    assert file.read_bytes() == released
