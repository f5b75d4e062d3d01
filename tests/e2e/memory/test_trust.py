"""How a candidate becomes verified, and what cannot make it so."""

import shutil

from support.projects import BROKEN_APP, PASS, TEST_APP
from support.remembering import (
    CANARY,
    cases_file,
    rulings,
)

from verel_hooks import api

MARKED = TEST_APP.replace(
    "def test", 'import pytest\n@pytest.mark.verel_fact("double", "multiplies by", "two")\ndef test'
)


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
