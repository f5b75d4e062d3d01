"""What to do about a failure, and tests that cannot make up their mind."""

import time

from support.projects import FAIL, WARN

from pytest_verel.memory.failure_history import DAY
from verel_hooks import api

MOODY = "import os\n\n\ndef test_moody():\n    assert not os.environ.get('MOOD')\n"
TEST = "tests/test_moody.py::test_moody"
BAD_DAY = {"MOOD": "bad"}


def test_advice_goes_by_type_and_phase_and_never_by_words(project):
    tests = """
        import pytest, socket, urllib.error
        def test_numbers(): assert 1503 == 1500
        def test_words(): raise ValueError("503 connection reset: ModuleNotFoundError, timed out")
        def test_reset(): raise ConnectionResetError
        @pytest.fixture
        def server(): raise socket.timeout
        def test_fixture(server): pass
        def test_dependency(): import absent_package
        def test_own_module(): from app import absent
        def test_wrapped(): raise ExceptionGroup("", [urllib.error.URLError(TimeoutError())])
        def test_mixed(): raise ExceptionGroup("", [TimeoutError(), ValueError()])
        def test_hooked(): raise KeyError
    """
    conftest = """
        def pytest_verel_triage(phase, exception):
            return "retry" if "builtins.LookupError" in exception else None
    """
    files = {"tests/test_x.py": tests, "tests/test_y.py": "raise TimeoutError"}
    result = project.write(files | {"conftest.py": conftest}).gate(
        "--continue-on-collection-errors"
    )
    actions = {t.rpartition("test_")[2]: a for t, a in result.issues("tests", "locator", "action")}
    assert actions == {
        **dict.fromkeys(["numbers", "words", "own_module", "mixed", "y.py"], "fix"),
        **dict.fromkeys(["reset", "fixture", "wrapped", "hooked"], "retry"),
        "dependency": "regen-lockfile",
    }
    for advice in ("retry: ", "regenerate the lockfile", "fix the code"):
        assert f"next: {advice}" in result.summary


def test_a_flaky_test_is_named_is_no_regression_and_can_be_quarantined(project):
    project.write({"tests/test_moody.py": MOODY}).gate(env=BAD_DAY)
    assert f"on the same files: {TEST}" in project.gate().summary

    result = project.write({"new.py": ""}).pytest("--verel-stage=pre-commit", env=BAD_DAY)
    assert (result.outcome, result.issues("regressions")) == (FAIL, [])
    assert f"verel quarantine {TEST} --reason" in result.summary

    really_broken = project.write({"tests/test_moody.py": MOODY + "    raise KeyError\n"}).gate()
    assert really_broken.issues("tests", "action") == [("fix",)]
    project.write({"tests/test_moody.py": MOODY})

    assert project.verel("quarantine", TEST, "--reason", "it has moods").status == 0
    result = project.start_branch().gate("-n1", "--verel-strict", env=BAD_DAY)
    assert (result.outcome, "1 passed, 1 xfailed" in result.stdout) == (WARN, True)
    assert "warning: test_moody failed in quarantine" in result.summary
    assert "it has moods" in result.summary


def test_a_failure_in_quarantine_is_remembered(project):
    api.quarantine(TEST, reason="r", repo=project.write({"tests/test_moody.py": MOODY}).root)
    project.gate()
    project.gate(env=BAD_DAY)
    assert [entry["status"] for entry in api.failures(project.root)["failures"]] == ["flaky"]


def test_flaky_and_transient_entries_expire_and_others_do_not(project, monkeypatch):
    tests = "def test_down(): raise ConnectionError\ndef test_wrong(): assert 0\n"
    project.write({"tests/test_moody.py": MOODY, "tests/test_x.py": tests}).gate()
    project.gate(env=BAD_DAY)
    now = time.time()

    def after(days):
        monkeypatch.setattr(time, "time", lambda: now + days * DAY)
        return sorted(entry["status"] for entry in api.failures(project.root)["failures"])

    assert [after(6), after(8), after(31)] == [
        ["flaky", "open", "transient"],
        ["flaky", "open"],
        ["open"],
    ]
