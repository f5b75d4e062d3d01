"""Decisions and attestations, and what erasure does to them."""

import base64
import json
import sqlite3
from contextlib import closing

import pytest
from support.remembering import ok, texts, verified

from pytest_verel.receipts.envelope import seal
from verel_hooks import api
from verel_hooks.manage import keys
from verel_hooks.project.open_memory import memory_environment


@pytest.fixture
def decided(memory):
    memory.remember("Ada Byron", "mailbox", "countess@example.org")
    memory.remember("invoices", "go by", "post")
    summary = "Send ada_byron invoices, to Countess@Example.org, by post"
    return ok(memory.record_decision(summary))["record"]["id"]


@pytest.fixture
def file(folder):
    return folder / memory_environment(folder.root).writer.store.address


def edit(file, kind, old, new):
    with closing(sqlite3.connect(file)) as database, database:
        update = "UPDATE records SET body = replace(body, ?, ?) WHERE instr(body, ?)"
        database.execute(update, [old, new, f'"kind":"{kind}"'])


def since(memory, decision):
    return {
        fact["line"]: fact["changes"] for fact in ok(memory.explain_decision(decision))["facts"]
    }


def test_a_decision_is_explained_as_it_stood_with_what_has_changed(memory, decided, tmp_path):
    assert [*since(memory, decided).values()] == [[], []]
    memory.update("Ada Byron", "mailbox", "ada@example.net")
    verified(memory, tmp_path, "invoices", "go by", "post")
    memory.remember("invoices", "go by", "pigeon", source="bot")
    assert since(memory, decided) == {
        "[candidate, belief 0.67] Ada Byron mailbox: countess@example.org": ["superseded"],
        "[candidate, belief 0.67] invoices go by: post": [
            *("now verified", "now disputed", "belief now 0.60")
        ],
    }
    explained = memory.explain_decision(decided)
    assert [f["live"] and f["live"]["text"] for f in explained["facts"]] == [
        "ada@example.net",
        None,
    ]
    assert (explained["intact"], texts(memory.recall("send", history=True))) == (True, [])


def test_a_decision_rests_on_the_records_that_are_named_or_recalled(folder, memory, decided):
    shared = api.memory(folder.root, scope="global").remember("office", "is in", "Ghent")["record"]

    def facts(**grounds):
        return [fact["text"] for fact in ok(memory.record_decision("invoices", **grounds))["facts"]]

    assert facts(records=shared["id"]) == ["Ghent"]
    assert facts(records=[shared["id"]], query="office mailbox") == [
        "Ghent",
        "countess@example.org",
    ]
    assert "no fact has the id" in memory.record_decision("a", records=[decided])["error"]
    assert "none was found" in memory.record_decision("penguins")["error"]
    assert "no decision has the id" in memory.explain_decision(shared["id"])["error"]
    assert (len(texts(memory.decisions())), memory.decisions(limit=1)["omitted"]) == (3, 2)


@pytest.mark.parametrize(
    ("kind", "old", "new", "problem"),
    [
        ("decision", "Send", "Never send", "not as it was signed"),
        ("decision", '"source":"api","status"', '"source":"ceo","status"', "not as it was signed"),
        ("decision", '"trust":"candidate"', '"trust":"verified"', "signature does not hold"),
        ("fact", '"post"', '"fax"', "is not as it was then"),
    ],
)
def test_an_edited_decision_or_fact_is_noticed(memory, decided, file, kind, old, new, problem):
    edit(file, kind, old, new)
    explained = ok(memory.explain_decision(decided))
    assert (explained["intact"], problem in explained["problems"][0]) == (False, True)


def test_erasure_reaches_decisions_and_attestations(memory, decided, file, tmp_path):
    receipts = {
        name: tmp_path / f"{number}.json" for number, name in enumerate(["Ada Byron", "invoices"])
    }
    for (name, path), predicate in zip(receipts.items(), ["mailbox", "go by"], strict=True):
        path.write_text(json.dumps(ok(memory.attest(name, predicate))["receipt"]))
    other = memory.record_decision("Ask Ada Byron at countess@example.org", query="post")

    erased = ok(memory.erase("ada byron"))
    assert [each["text"] for each in erased["decisions"]] == [
        "Send [erased] invoices, to [erased], by post",
        "Ask [erased] at [erased]",
    ]
    assert (erased["erased"], erased["mentions"]) == (2, [])
    explained = memory.explain_decision(decided)
    assert (explained["intact"], explained["redacted"]) == (True, True)
    assert since(memory, decided)["[candidate, belief 0.67] [erased]"] == ["erased"]
    assert [memory.audit(receipt=path)["intact"] for path in receipts.values()] == [False, True]

    assert [word for word in (b"byron", b"countess") if word in file.read_bytes().lower()] == []
    assert (memory.erase(other["record"]["id"])["erased"], memory.audit()["intact"]) == (1, True)
    edit(file, "decision", "by post", "by fax")
    assert not memory.explain_decision(decided)["intact"]


def test_erasure_masks_earlier_values_and_lists_a_decision_that_only_quotes_one(memory, decided):
    memory.update("Ada Byron", "mailbox", "ada@example.net")
    memory.record_decision("Stop using countess@example.org", query="mailbox")
    memory.record_decision("Copy ada@example.net", query="post")
    erased = ok(memory.erase("Ada Byron"))
    assert "Stop using [erased]" in [each["text"] for each in erased["decisions"]]
    assert [each["text"] for each in erased["mentions"]] == ["Copy ada@example.net"]


def test_erasing_a_global_record_reaches_the_decisions_of_other_scopes(folder, memory, file):
    (shared := api.memory(folder.root, scope="global")).remember("landlord", "phone", "555-0199")
    memory.remember("rent", "is due", "monthly")
    decision = ok(memory.record_decision("Ring the landlord on 555-0199"))["record"]["id"]
    memory.record_decision("Pay our own landlord", query="rent")
    assert len(ok(shared.erase("landlord"))["decisions"]) == 1
    assert texts(memory.decisions()) == ["Pay our own landlord", "Ring the [erased] on [erased]"]
    assert (memory.explain_decision(decision)["intact"], memory.audit()["intact"]) == (True, True)
    assert b"555-0199" not in file.read_bytes()


def test_a_decision_rests_on_every_match_however_long(memory):
    for name in ("first", "second", "third"):
        memory.remember("runbook", name, "step " * 700)
    assert len(ok(memory.record_decision("Follow the runbook"))["facts"]) == 3


def test_erasing_old_history_reaches_them_too(memory, decided):
    memory.attest("invoices", "go by")
    memory.update("invoices", "go by", "mail")
    assert ok(memory.expire(erase_after_days=0))["erased"] == 2
    assert texts(memory.decisions())[0].endswith("invoices, to Countess@Example.org, by [erased]")


def test_a_damaged_decision_is_named_and_stops_no_erasure(memory, decided, file):
    edit(file, "decision", '"facts"', '"fact"')
    assert "is damaged" in memory.explain_decision(decided)["error"]
    edit(file, "decision", '"kind"', '"rind"')
    assert [ok(memory.erase(name))["erased"] for name in ("invoices", decided)] == [1, 1]


def test_an_attestation_needs_only_the_public_key(memory, decided, tmp_path, monkeypatch):
    receipt = ok(memory.attest("Invoices", "go_by"))["receipt"]
    (key := tmp_path / "signer.pub").write_text(keys.show()["public_key"])
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "stranger"))
    (elsewhere := tmp_path / "elsewhere").mkdir()
    monkeypatch.setenv("VEREL_MEMORY_BACKEND", "postgres")  # with no address
    stranger = api.memory(elsewhere)

    assert "unknown key" in ok(stranger.verify_attestation(receipt))["reason"]
    said = ok(stranger.verify_attestation(receipt, keys=[key]))["attested"]
    assert (said["text"], said["trust"], said["disputed"]) == ("post", "candidate", False)
    assert "a path is needed" in stranger.verify_attestation(receipt, keys=None)["error"]
    forged = base64.b64decode(receipt["payload"]).replace(b"candidate", b"verified")
    receipt["payload"] = base64.b64encode(forged).decode()
    checked = ok(stranger.verify_attestation(receipt, keys=key))
    assert (checked["valid"], checked["attested"], [*elsewhere.iterdir()]) == (False, None, [])


def test_no_other_receipt_passes_for_an_attestation_nor_one_for_a_gates(
    folder, memory, decided, tmp_path
):
    (file := tmp_path / "a.json").write_text(
        json.dumps(memory.attest("invoices", "go by")["receipt"])
    )
    assert not api.verify(file, repo=folder.root, signature_only=True)["valid"]
    assert "not a 'urn:pytest-verel:gate" in memory.verify(file)["error"]
    signer = memory_environment(folder.root).writer.signer
    for other in (memory.erase("invoices")["receipt"], seal(b"no JSON", signer)):
        assert "no attestation" in memory.verify_attestation(other)["error"]


def test_neither_an_empty_slot_nor_a_shared_secret_gives_an_attestation(
    folder, decided, monkeypatch
):
    assert ok(api.memory(folder.root).attest("invoices", "cost"))["receipt"] is None
    monkeypatch.setenv("VEREL_RUNNER_SECRET", "s" * 32)
    assert "shared secret" in api.memory(folder.root).attest("invoices", "go by")["error"]
