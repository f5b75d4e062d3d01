"""How a candidate becomes verified, and what cannot make it so."""

import shutil

import pytest
from remembering import CANARY, DATES, cases_file, fail, ok, receipt_for, texts, verified
from support import BROKEN_APP, PASS, TEST_APP

from verel_hooks import api

MARKED = TEST_APP.replace(
    "def test", 'import pytest\n@pytest.mark.verel_fact("double", "multiplies by", "two")\ndef test'
)
HIT = {"failure": f"tests/test_new.py::test_a failed: {DATES}", "advice": "clock.py"}
OTHER_HIT = HIT | {"failure": f"tests/test_newer.py::test_b failed: {DATES}"}
MISS = {"failure": "tests/test_new.py::test_c failed: TypeError: unhashable type"}


def rulings(result):
    return [(each["outcome"], each["record"]["trust"]) for each in ok(result)["rulings"]]


def test_a_marked_test_vouches_for_its_fact_and_refutes_it_by_failing(project, tmp_path):
    memory = api.memory(project.root)
    memory.remember("Double", "multiplies_by", "two")
    memory.remember("double", "adds", "two")
    marked = MARKED.replace("== 6", "== 6 and 'BROKEN' not in __import__('os').environ")
    project.write({"tests/test_app.py": marked}).start_branch()

    assert project.gate("--strict-markers", "-n1").outcome == PASS
    shutil.copytree(project / ".verel", tmp_path / "passed")
    project.write({"app.py": BROKEN_APP})
    assert "files differ" in memory.verify()["error"]
    project.git("checkout", "app.py")
    assert "its own project" in api.memory(project.root, scope="other").verify()["error"]
    assert project.verel("memory", "verify").stdout.startswith("verified, as the receipt")
    assert memory.check_before_act("double", "multiplies by")["safe"]
    assert not memory.check_before_act("double", "adds")["safe"]

    project.gate(env={"BROKEN": "1"})
    assert rulings(memory.verify()) == [("refuted", "candidate")]
    assert rulings(memory.verify(tmp_path / "passed")) == [("refused", "candidate")]


def test_a_change_vouches_for_nothing_until_it_is_merged(project):
    conftest = """
        import pytest
        def pytest_collection_modifyitems(items):
            items[0].add_marker(pytest.mark.verel_fact("double", "multiplies by", "nine"))
    """
    (memory := api.memory(project.root)).remember("double", "multiplies by", "nine")
    project.write({"conftest.py": conftest}).commit()
    assert project.gate("--verel-base=HEAD").outcome == PASS
    assert "lacks the change to conftest.py" in memory.verify()["error"]


def test_a_partial_run_vouches_for_nothing_and_a_marker_must_be_whole(project):
    broken = "import pytest\n@pytest.mark.verel_fact('a')\ndef test_other(): pass"
    project.write({"tests/test_app.py": MARKED, "tests/test_b.py": broken}).start_branch()
    (memory := api.memory(project.root)).remember("double", "multiplies by", "two")
    project.gate("-k", "double")
    assert rulings(memory.verify()) == [("refused", "candidate")]
    assert "verel_fact takes a subject" in project.gate().output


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


def test_cases_that_a_writer_could_have_read_verify_nothing(project, tmp_path):
    memory, case = api.memory(project.root), {"subject": "db", "predicate": "is", "text": "x"}
    memory.remember("db", "is", "x")
    assert (
        "lies in the project" in memory.verify(cases=cases_file(project / "c.toml", case))["error"]
    )
    cases = cases_file(tmp_path / "cases.toml", case)
    assert "c.toml holds the canary" in memory.verify(cases=cases)["error"]
    (project / "c.toml").unlink()
    memory.remember("notes", "say", CANARY.upper())
    memory.forget("notes", "say")
    assert "holds the canary" in memory.verify(cases=cases)["error"]
    assert "case 1 needs" in memory.verify(cases=cases_file(cases, {"text": "x"}))["error"]
    assert memory.recall("db")["records"][0]["trust"] == "candidate"
