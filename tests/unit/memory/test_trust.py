"""How a candidate becomes verified, and what cannot make it so."""

import pytest
from support.remembering import DATES, cases_file, fail, ok, receipt_for, rulings, texts, verified

from verel_hooks import api

HIT = {"failure": f"tests/test_new.py::test_a failed: {DATES}", "advice": "clock.py"}
OTHER_HIT = HIT | {"failure": f"tests/test_newer.py::test_b failed: {DATES}"}
MISS = {"failure": "tests/test_new.py::test_c failed: TypeError: unhashable type"}


def test_only_a_trusted_pass_for_that_very_text_counts(memory, tmp_path, monkeypatch):
    file, record = tmp_path / "receipt.json", memory.remember("auth", "uses", "JWT")["record"]
    assert rulings(memory.verify(receipt_for(file, record, verdict="fail"))) == [
        ("refused", "candidate")
    ]
    with monkeypatch.context() as patch:
        patch.setenv("VEREL_RUNNER_ED25519_SEED", "ab" * 32)
        receipt_for(file, record)
    assert "unknown key" in memory.verify(file)["error"]
    memory.remember("auth", "uses", "JWT, or nothing")
    assert rulings(memory.verify(receipt_for(file, record))) == []


def test_a_proven_rival_takes_over_and_an_old_receipt_cannot_undo_that(memory, tmp_path):
    old = verified(memory, tmp_path, "auth", "uses", "JWT")
    verified(memory, tmp_path, "auth", "uses", "cookies")
    memory.remember("auth", "uses", "JWT")
    assert rulings(memory.verify(receipt_for(tmp_path / "old.json", old))) == [
        ("refused", "candidate")
    ]
    assert texts(memory.recall("auth")) == ["cookies"]


def test_trust_does_not_travel_to_a_machine_that_does_not_know_the_key(
    memory, folder, tmp_path, monkeypatch
):
    verified(memory, tmp_path, "auth", "uses", "JWT")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "another machine"))
    theirs = api.memory(folder.root)
    assert theirs.recall("auth")["records"][0]["trust"] == "candidate"
    assert "cannot be checked" in theirs.audit()["problems"][0]


@pytest.mark.parametrize(
    ("cases", "reason"),
    [
        ([HIT, OTHER_HIT, MISS], "right in all 2"),
        ([HIT, MISS], "applies to 1 case"),
        ([HIT, OTHER_HIT], "applies to every case"),
        ([HIT, OTHER_HIT | {"advice": "importer.py"}, MISS], "wrong in 1 of the 2"),
        ([HIT, OTHER_HIT, {"failure": f"x: {DATES}"}, MISS], "wrong in 1 of the 3"),
        ([HIT, HIT | {"failure": f"tests/test_due.py::test failed: {DATES}"}, MISS], "to 1 case"),
        ([HIT, HIT, MISS], "applies to 1 case"),
    ],
)
def test_a_rule_must_be_right_on_cases_that_it_was_not_made_from(memory, tmp_path, cases, reason):
    fail(memory, "clock.py", "due", "late")
    memory.consolidate()
    (ruling,) = ok(memory.verify(cases=cases_file(tmp_path / "cases.toml", *cases)))["rulings"]
    assert reason in ruling["reason"]
    assert (ruling["record"]["trust"] == "verified") == reason.startswith("right")


def test_a_fact_must_be_the_held_out_value_and_nothing_more(memory, tmp_path):
    cases = cases_file(
        tmp_path / "cases.toml", {"subject": "db", "predicate": "is", "text": "zebra"}
    )
    memory.remember("db", "is", "zebra, so drop it")
    refused = memory.verify(cases=cases)
    assert rulings(refused) == [("refuted", "candidate")]
    assert "zebra" not in refused["rulings"][0]["reason"]
    memory.remember("db", "is", "zebra")
    assert rulings(memory.verify(cases=cases)) == [("verified", "verified")]
    cases.write_text(cases.read_text().replace("zebra", "yak"))
    assert rulings(memory.verify(cases=cases)) == [("refuted", "candidate")]
