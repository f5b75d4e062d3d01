"""What only `pre-merge` does: evidence for the reviewer, and tests that grew weaker alone."""

from support.projects import APP, BROKEN_APP, FAIL, PASS, TEST_APP

from verel_hooks import api

PRE_MERGE = "--verel-stage=pre-merge"
ADULT = "def is_adult(age):\n    return age >= 18\n"
EDGE = "from app import *\ndef test_edge(): assert is_adult(18) and not is_adult(17)\n"


def test_new_tests_that_fail_on_the_base_are_evidence_in_every_output(change, folder, tmp_path):
    tests = """
        import pytest
        from app import double, triple
        def test_as_before(): assert double(2) == 4
        @pytest.mark.parametrize("x", [3], ids=["<b>"])
        def test_fixed(x): assert double(x) == 6
        def test_new(): assert triple(2) == 6
    """
    step = tmp_path / "step.md"
    result = change(
        {"app.py": BROKEN_APP},
        {"app.py": APP + "def triple(x): return 3 * x\n", "test_it.py": tests},
        PRE_MERGE,
        env={"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(step)},
    )

    proofs = ["test_it.py::test_fixed[<b>]", "test_it.py::test_new"]
    assert result.outcome == PASS
    assert result.report["evidence"][0] == {"test": proofs[0], "failure": "assert 5 == 6"}
    assert "evidence: 2 new tests fail on the base, and pass now\n  + test_it" in result.summary
    assert (
        "test_fixed[&lt;b&gt;]</span> assert 5 == 6" in (folder / ".verel/report.html").read_text()
    )
    assert "test_it.py::test_new" in step.read_text()
    assert api.verify(repo=folder.root)["predicate"]["evidence"] == {"count": 2, "tests": proofs}
    for command in (["attest"], ["merge", ".verel"]):
        assert [proof["test"] for proof in folder.verel(*command).report["evidence"]] == proofs
    assert folder.gate().report["evidence"] == []


def test_a_mutant_that_only_the_old_tests_kill_is_an_error(change, folder):
    base = {"app.py": APP + ADULT, "test_app.py": TEST_APP, "test_it.py": EDGE}
    cover = {"app.py": APP + ADULT.replace("(age)", "(age: int)"), "docs/conf.py": "title = 1\n"}
    result = change(base, {"test_it.py": EDGE.replace("(18)", "(40)"), **cover}, PRE_MERGE)

    assert result.outcome == FAIL
    assert result.issues("integrity", "rule", "path", "line") == [("weakened-tests", "app.py", 4)]
    assert "+ return age > 18\n  | the base's test_it.py::test_edge fails on that" in result.summary
    assert folder.gate().outcome == PASS, "the earlier stages do not mutate"


def test_weakening_is_found_in_code_that_runs_in_another_thread(change):
    """As an endpoint does behind FastAPI's test client."""
    tests = """
        from concurrent.futures import ThreadPoolExecutor
        from app import is_adult
        POOL = ThreadPoolExecutor(1)
        def test_edge(): assert [*POOL.map(is_adult, [18, 17])] == [True, False]
    """
    base = {"app.py": APP + ADULT, "test_app.py": TEST_APP, "test_it.py": tests}
    result = change(base, {"test_it.py": tests.replace("[18", "[40")}, PRE_MERGE)

    assert result.issues("integrity", "rule", "path", "line") == [("weakened-tests", "app.py", 4)]


def test_a_check_that_moves_to_another_test_is_no_loss(change):
    files = {"test_it.py": None, "test_app.py": TEST_APP + EDGE.replace("edge", "limits")}
    result = change(
        {"app.py": APP + ADULT, "test_app.py": TEST_APP, "test_it.py": EDGE}, files, PRE_MERGE
    )
    assert result.outcome == PASS
    assert "old kills kept" in result.grader("integrity")["summary"]


def test_old_tests_that_call_new_logic_are_replayed_only_once(change, tmp_path):
    runs = tmp_path / "runs"
    runs.touch()
    old = f"import app\ndef test():\n print(app.double(0), file=open({str(runs)!r}, 'a'))\n"
    result = change(
        {"app.py": APP, "test_it.py": old},
        {"app.py": APP.replace("x * 2", "x + x"), "test_it.py": TEST_APP},
        PRE_MERGE,
        verel=f"[tool.verel.confinement]\nallow = [{str(runs)!r}]",
    )
    assert result.grader("integrity")["summary"] == "1 old test replayed"
    assert runs.read_text() == "0\n"


def test_a_fixture_that_profiles_the_tests_does_not_fail_their_replay(change):
    conftest = """
        import cProfile, pytest
        @pytest.fixture(autouse=True)
        def profiled():
            with cProfile.Profile():
                yield
    """
    result = change(
        {"app.py": APP, "test_it.py": TEST_APP, "conftest.py": conftest},
        {
            "app.py": APP.replace("x * 2", "x + x"),
            "test_it.py": TEST_APP.replace("3) == 6", "4) == 8"),
        },
        PRE_MERGE,
    )
    assert (result.outcome, result.grader("integrity")["notes"]) == (PASS, [])
