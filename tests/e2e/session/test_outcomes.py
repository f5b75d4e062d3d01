"""Every way in which pytest can say that something went wrong, or can fail to say so."""

import os

import pytest
from support.projects import FAIL, NO_EVIDENCE, PASS, PYTEST_9, WARN

both_ways = pytest.mark.parametrize("workers", [[], ["-n1"]], ids=["alone", "xdist"])
PLACE = ("kind", "path", "line")
SUBTESTS = """
    import unittest

    class Cases(unittest.TestCase):
        def test_all(self):
            for n in (1, 2):
                with self.subTest(n=n):
                    self.assertEqual(n, 2)
"""
DOCTEST = 'def f():\n    """Add.\n\n    >>> 1 + 1\n    3\n    """\n'
FLAKY = """
    attempts = []

    def test_flaky():
        attempts.append(1)
        assert len(attempts) > 1
"""
EXPECTED = {
    "tests/test_marked.py": """
        import pytest

        @pytest.mark.xfail
        def test_xfail(): assert False

        @pytest.mark.xfail
        def test_xpass(): pass

        @pytest.mark.skip
        def test_skip(): pass
    """,
    "tests/test_skipped.py": "import pytest\npytest.importorskip('absent')",
}


@both_ways
def test_each_phase_subtest_and_doctest_is_reported_at_its_line(project, workers):
    source = """
        import pytest
        from app import double

        @pytest.fixture
        def broken():
            raise OSError("no database")

        @pytest.fixture
        def leaky():
            yield
            raise OSError("still open")

        def test_a_assertion():
            assert double(1) == 3

        def test_b_exception():
            double(None)

        def test_c_setup(broken): pass

        def test_d_teardown(leaky): pass

        @pytest.mark.xfail(strict=True)
        def test_e_strict_xpass(): pass

        def test_f_no_fixture(absent): pass
    """
    project.write({"tests/test_x.py": source, "tests/test_y.py": SUBTESTS, "doc.py": DOCTEST})
    result = project.gate("--tb=no", "--doctest-modules", *workers)

    assert result.outcome == FAIL
    assert result.issues("tests", *PLACE) == [
        ("test_failure", "doc.py", 4),
        ("test_failure", "tests/test_x.py", 14),
        ("test_failure", "app.py", 2),
        ("test_error", "tests/test_x.py", 6),
        ("test_error", "tests/test_x.py", 11),
        ("test_failure", "tests/test_x.py", 23),
        ("test_error", "tests/test_x.py", 26),
        ("test_failure", "tests/test_y.py", 7),
    ]
    assert result.grader("tests")["summary"] == "8 failed, 1 passed"
    assert "tests/test_x.py:14: error: test_a_assertion failed: assert 2 == 3" in result.summary
    assert "failed in teardown: OSError: still open" in result.summary
    assert "fixture 'absent' not found" in result.summary


def test_expected_failures_and_skips_pass_and_are_counted(project):
    result = project.write(EXPECTED).gate()
    assert result.outcome == PASS
    assert result.grader("tests")["summary"] == "2 passed, 1 skipped, 1 xfailed, 1 file skipped"


@both_ways
def test_collection_errors_name_their_cause(project, workers):
    files = {
        "broken.py": "x = 1\ndef f(:\n",
        "tests/test_import.py": "\nimport os\nimport absent",
        "tests/test_syntax.py": "import broken",
        "tests/zone/conftest.py": "1 / 0",
        "tests/zone/test_deep.py": "def test(): pass",
    }
    result = project.write(files).gate(*workers)

    assert result.outcome == ("fail", False, 1 if workers else 2)
    assert set(result.issues("tests", *PLACE)) == {
        ("collection_error", "tests/test_import.py", 2),
        ("collection_error", "broken.py", 2),
        ("collection_error", "tests/zone/conftest.py", 1),
    }
    assert "No module named 'absent'" in result.summary
    assert "SyntaxError" in result.summary


def test_a_failed_subtest_is_not_overruled_by_its_passing_parent(project):
    result = project.write({"tests/test_x.py": SUBTESTS}).gate()

    assert result.outcome == FAIL
    assert result.issues("tests", *PLACE) == [("test_failure", "tests/test_x.py", 7)]
    assert result.grader("tests")["summary"] == "1 failed, 1 passed"


@pytest.mark.skipif(not PYTEST_9, reason="the fixture is new in pytest 9")
def test_each_failed_subtest_of_the_fixture_is_one_issue(project):
    source = """
        def test_all(subtests):
            for n in (1, 2, 3):
                with subtests.test("case", n=n):
                    assert n == 2
    """
    result = project.write({"tests/test_x.py": source}).gate()

    assert result.issues("tests", "message") == [
        (f"tests/test_x.py::test_all (case, n={n}) failed: assert {n} == 2",) for n in (1, 3)
    ]


@both_ways
def test_a_pass_on_the_second_attempt_warns_and_expected_failures_do_not(project, workers):
    result = project.write(EXPECTED | {"tests/test_x.py": FLAKY}).gate("--reruns=1", *workers)
    assert result.outcome == WARN
    assert result.issues("tests", *PLACE) == [("flaky_test", "tests/test_x.py", 5)]
    assert result.grader("tests")["summary"] == "3 passed, 1 skipped, 1 xfailed, 1 file skipped"


def test_a_test_that_fails_every_attempt_is_one_failure(project):
    result = project.write({"tests/test_x.py": "def test(): assert 0"}).gate("--reruns=2")
    assert result.outcome == FAIL
    assert result.issues("tests", "kind") == [("test_failure",)]


def test_fail_on_flaky_keeps_its_status(project):
    result = project.write({"tests/test_x.py": FLAKY}).gate("--reruns=1", "--fail-on-flaky")
    assert result.outcome == ("fail", True, 7)
    assert "--fail-on-flaky" in result.summary


def test_a_crashed_worker_fails_and_the_rest_is_missed(project):
    source = "import os\ndef test_dies(): os._exit(0)\ndef test_after(): pass"
    result = project.write({"tests/test_x.py": source}).gate("-n1", "--max-worker-restart=0")

    assert result.outcome == NO_EVIDENCE
    assert "test_dies crashed: worker 'gw0' crashed" in result.summary
    assert "1 not run" in result.summary


def test_workers_that_collect_different_tests_fail(project):
    source = "import os, pytest\n@pytest.mark.parametrize('n', [os.getpid()])\ndef test(n): pass"
    result = project.write({"tests/test_x.py": source}).gate("-n2")
    assert result.outcome[:2] == ("fail", False)
    assert "Different tests were collected" in result.summary


@both_ways
def test_stopping_at_the_first_failure_is_incomplete(project, workers):
    source = "import pytest\n@pytest.mark.parametrize('n', range(30))\ndef test(n): assert n"
    result = project.write({"tests/test_x.py": source}).gate("-x", *workers)
    assert result.outcome == ("fail", False, 2 if workers else 1)


NONE_EXECUTES = """
    import pytest

    @pytest.mark.skip
    def test_skipped(): pass

    @pytest.mark.parametrize("n", [])
    def test_without_cases(n): pass

    @pytest.mark.xfail
    def test_xfailed(): assert 0
"""


@pytest.mark.parametrize(
    ("source", "status", "cause"),
    [
        ("", 5, "no tests were collected"),
        (NONE_EXECUTES, 1, "2 skipped, 1 xfailed"),
        ("import pytest\npytest.skip('all', allow_module_level=True)", 5, "1 file skipped"),
    ],
    ids=["none collected", "none executed", "file skipped"],
)
def test_a_run_in_which_no_test_executed_fails(project, source, status, cause):
    result = project.write({"tests/test_app.py": source}).gate()

    assert (result.report["verdict"], result.status) == ("fail", status)
    ((message,),) = result.issues("tests", "message")
    assert "no test executed" in message
    assert cause in message


@both_ways
def test_pytest_exit_with_status_zero_fails(project, workers):
    source = "import pytest\ndef test_a(): pytest.exit('bye', returncode=0)\ndef test_b(): assert 0"
    result = project.write({"tests/test_x.py": source}).gate(*workers)

    assert result.outcome[:2] == ("fail", False)
    assert result.status != 0
    assert "pytest.exit('bye', returncode=0)" in result.summary
    assert "2 tests had no outcome" in result.summary


RESETS = {
    "sessionfinish": "def pytest_sessionfinish(session):\n    session.exitstatus = 0",
    "sessionfinish wrapper": """
        @pytest.hookimpl(wrapper=True, tryfirst=True)
        def pytest_sessionfinish(session):
            yield
            session.exitstatus = 0
    """,
    "cmdline wrapper": """
        @pytest.hookimpl(wrapper=True, tryfirst=True)
        def pytest_cmdline_main():
            yield
            return 0
    """,
}


@pytest.mark.parametrize("hook", RESETS.values(), ids=RESETS)
def test_a_conftest_cannot_reset_the_exit_status(project, hook):
    project.write({"conftest.py": hook, "tests/test_x.py": "def test(): assert 0"})
    project.write({"conftest.py": "import pytest\n" + (project / "conftest.py").read_text()})

    result = project.gate()

    assert result.outcome == FAIL
    if "cmdline" in hook:  # it resets after the verdict, so only a plain run shows that it does
        assert project.pytest().status == 0
    else:
        assert "reset pytest's failing exit status to 0" in result.summary


@pytest.mark.parametrize("hook", ["configure", "sessionstart", "sessionfinish", "unconfigure"])
@pytest.mark.parametrize("call", ["pytest.exit('bye', returncode=0)", "sys.exit(0)"])
def test_a_conftest_cannot_exit_its_way_to_green(project, hook, call):
    conftest = f"import pytest, sys\ndef pytest_{hook}(): {call}"
    project.write({"conftest.py": conftest, "tests/test_x.py": "def test(): assert 0"})

    result = project.gate()

    assert result.status != 0
    if hook in ("configure", "sessionstart"):
        assert (result.report, "there is no verdict" in result.output) == (None, True)
    else:
        assert result.report["verdict"] == "fail"


def test_the_receipt_is_there_when_pytest_unconfigures(project):
    conftest = "import os\ndef pytest_unconfigure(): print(os.listdir('.verel'))"
    result = project.write({"conftest.py": conftest}).gate()
    assert (result.outcome, "'receipt.json'" in result.stdout) == (PASS, True)


@pytest.mark.parametrize(
    "conftest",
    [
        "def pytest_unconfigure(): raise OSError('the server would not stop')",
        "import sys\ndef pytest_unconfigure(): sys.exit('the server would not stop')",
        "import pytest\n@pytest.hookimpl(wrapper=True)\ndef pytest_cmdline_main(): yield; return 7",
    ],
)
@pytest.mark.usefixtures("passed")
def test_a_pass_is_withdrawn_if_pytest_fails_afterwards(project, conftest):
    summary = project.root.parent / "summary.md"
    in_github = {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(summary)}
    result = project.write({"conftest.py": conftest}).gate(env=in_github)
    assert (result.status != 0, result.report) == (True, None)
    assert not (project / ".verel/receipt.json").exists()
    assert "pytest failed after the gate had passed" in result.output
    assert ("would not stop" in result.output) == ("would not stop" in conftest)
    assert summary.read_text().strip().endswith("the verdict above is withdrawn")
    log = project.verel("log")
    assert (log.status, log.stdout.count("inner-loop")) == (0, 1), log.output


def test_exiting_at_import_fails(project):
    result = project.write({"tests/test_x.py": "import sys\nsys.exit(0)"}).gate()
    assert result.outcome in [("fail", False, 3), ("fail", False, 2)]  # 2 on pytest 8.0
    assert "SystemExit: 0" in result.summary


def test_a_plugin_that_quietly_skips_a_collected_test_fails(project):
    conftest = "def pytest_runtest_protocol(item):\n    return item.name == 'test' or None"
    project.write({"conftest.py": conftest, "tests/test_x.py": "def test(): assert 0"})
    result = project.gate()
    assert result.outcome == NO_EVIDENCE
    assert "1 test had no outcome: tests/test_x.py::test" in result.summary


def test_coverage_and_its_reports_do_not_disturb_the_gate(project):
    """The second run finds the reports of the first."""
    reports = ["--cov-report=xml", "--cov-report=html:out/cov", "--junitxml=out/junit.xml"]
    for workers in (["-n1"], []):
        assert project.gate("--cov=app", *reports, *workers).outcome == PASS
        assert project.verel("verify").status == 0


def test_a_missed_coverage_threshold_fails(project):
    project.write({"app.py": (project / "app.py").read_text() + "def unused():\n    return 1\n"})
    result = project.gate("--cov=app", "--cov-fail-under=100")
    assert result.outcome == FAIL
    assert "coverage threshold" in result.summary


@pytest.mark.skipif(pytest.version_tuple < (9, 1), reason="the option is new in pytest 9.1")
def test_a_status_that_pytest_sets_after_sessionfinish_fails(project):
    project.write({"tests/test_x.py": "import warnings\ndef test(): warnings.warn('old')"})
    result = project.gate("--max-warnings=0")
    assert result.outcome == ("fail", True, 6)


@pytest.mark.skipif(not PYTEST_9, reason="older versions do not look for these at clean-up")
def test_an_error_during_cleanup_leaves_no_passing_receipt(project):
    source = """
        class Leak:
            def __del__(self): raise OSError("late")

        def test(request):
            request.config.leak = leak = Leak()
            leak.cycle = leak
            request.config.add_cleanup(lambda: delattr(request.config, "leak"))
    """
    result = project.write({"tests/test_x.py": source}).gate("-W", "error")
    assert result.status != 0
    assert project.verel("verify").status != 0


def test_a_quick_edit_is_not_hidden_by_cached_bytecode(project):
    assert project.gate().outcome == PASS
    before = (project / "app.py").stat()
    project.write({"app.py": (project / "app.py").read_text().replace("* 2", "* 3")})
    os.utime(project / "app.py", ns=(before.st_atime_ns, before.st_mtime_ns))

    assert project.gate().outcome == FAIL


def test_a_fingerprint_follows_a_failure_that_moves_and_changes_but_not_its_namesake(project):
    failing, passing = "def test_twin(): assert 0", "def test_twin(): pass"
    project.write({"tests/test_a.py": failing, "tests/test_b.py": passing})
    first = project.write({"tests/test_x.py": "def test_it(): assert 1 == 2"}).gate()
    (project / "tests/test_x.py").unlink()
    project.write({"tests/test_a.py": passing, "tests/test_b.py": failing})
    project.write({"tests/test_y.py": "import os\n\ndef test_it(): os.stat(repr(object()))"})
    second = project.gate(env={"COLUMNS": "40"})

    twin, it = first.issues("tests", "fingerprint")
    other_twin, moved = second.issues("tests", "fingerprint")
    assert it == moved
    assert twin != other_twin
