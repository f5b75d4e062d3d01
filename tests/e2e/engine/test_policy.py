"""Settings, conftest hooks and flags."""

import textwrap

import pytest
from support.projects import FAIL, NO_EVIDENCE, PARTIAL, PASS, WARN

#: No test here looks at these, and at `pre-merge` they start sessions of their own.
UNASKED = ["integrity", "mutation", "smell"]
TODO = """
    import pytest

    @pytest.hookimpl(optionalhook=True)
    def pytest_verel_graders():
        from pytest_verel import Grader, Issue

        def check(project):
            for path in project.files:
                for number, line in enumerate(project.read(path).splitlines(), 1):
                    if line.startswith("# TODO"):
                        yield Issue(message="unfinished", path=path, line=number)

        return [Grader("todo", check{options})]
"""


def conftest(*parts, options=""):
    return "\n".join(map(textwrap.dedent, [TODO.format(options=options), *parts]))


def configure(body):
    return f"def pytest_verel_configure(config, policy):\n    {body}\n"


def grader(body):
    """A conftest whose one grader is a function with this body."""
    return (
        "import sys, time\nfrom pytest_verel import Grader, Issue\n"
        f"def check(project):\n    {body}\n"
        "def pytest_verel_graders():\n    return [Grader('mine', check)]\n"
    )


@pytest.fixture
def project(project):
    return project.configure(skip=UNASKED).start_branch()


@pytest.fixture
def unfinished(project):
    """A project whose own grader has one finding."""
    project.write({"conftest.py": conftest()}).start_branch()
    return project.write({"notes.py": "x = 1\n# TODO\n"})


def test_a_grader_from_a_conftest_is_required_and_attested(unfinished):
    result = unfinished.gate("-n1")

    assert result.outcome == FAIL
    assert result.issues("todo", "path", "line") == [("notes.py", 2)]
    assert "notes.py:2: error: unfinished  [todo]" in result.summary
    assert "notes.py" in result.grader("todo")["scanned"]
    assert result.grader("todo")["run_receipt"]["signature"]


@pytest.mark.usefixtures("all_plugins")
def test_such_a_conftest_works_where_we_are_not_installed(unfinished):
    assert unfinished.pytest("-p", "no:verel").status == 0


def test_a_grader_from_a_conftest_can_have_debt(project):
    project.write({"conftest.py": conftest(options=", debt=True"), "old.py": "# TODO old"})
    result = project.start_branch().write({"new.py": "# TODO new"}).gate()
    assert result.issues("todo", "path") == [("new.py",)]


def test_a_grader_runs_in_its_stages_only(unfinished):
    unfinished.write({"conftest.py": conftest(options=", stages=['pre-merge']")})
    assert unfinished.gate().outcome == WARN, "the change takes a grader out of this stage"
    assert unfinished.start_branch().gate().outcome == PASS
    assert unfinished.gate("--verel-with=todo").outcome == FAIL
    assert unfinished.pytest("--verel-stage=pre-merge").outcome == FAIL


def test_a_grader_can_run_a_program(project):
    body = "return [Issue(message=project.run([sys.executable, '-c', 'print(6 * 7)']).stdout)]"
    result = project.write({"conftest.py": grader(body)}).gate()
    assert result.issues("mine", "message") == [("42\n",)]


def test_a_grader_that_gives_no_answer_fails(project):
    causes = {
        "1 / 0": "ZeroDivisionError",
        "sys.exit(0)": "SystemExit",
        "None": "returned None",
        "''": "not a list of issues",
        "project.run('ls -l')": "takes a list",
        "[Issue(message='m', severity='high')]": "Input should be 'info'",
        "['bad']": "no Issue",
        "project.run(['no-such-program'])": "cannot start no-such-program",
    }
    graders = (f"Grader('mine{n}', lambda project: {answer})" for n, answer in enumerate(causes))
    source = f"""
        import sys
        from pytest_verel import Grader, Issue
        def pytest_verel_graders():
            return [{", ".join(graders)}]
    """
    result = project.write({"conftest.py": source}).gate()

    assert result.outcome == NO_EVIDENCE
    reasons = dict(reason.split(": ", 1) for reason in result.report["reasons"])
    for n, cause in enumerate(causes.values()):
        assert result.grader(f"mine{n}")["status"] == "errored"
        assert cause in reasons[f"mine{n}"]


def test_so_does_one_that_hangs(project):
    no_grace = "from pytest_verel.engine import scheduler\nscheduler._GRACE_SECONDS *= 0.01\n"
    project.configure(verel="timeout = 0.5", skip=UNASKED)
    result = project.write({"conftest.py": no_grace + grader("time.sleep(600)")}).gate()
    assert (result.outcome, result.grader("mine")["status"]) == (NO_EVIDENCE, "errored")
    assert "timed out after 0.5 s" in " ".join(result.report["reasons"])


def test_an_advisory_grader_warns_and_the_cap_is_recorded(unfinished):
    result = unfinished.configure(verel='advisory = ["todo"]', skip=UNASKED).gate()

    assert result.outcome == WARN
    assert result.issues("todo", "severity") == [("warning",)]
    ((adjustment),) = result.report["adjustments"]
    assert (adjustment["from"], adjustment["to"]) == ("error", "warning")
    assert "nobody approved" in unfinished.verel("verify").stdout
    assert unfinished.gate("--verel-strict").outcome == FAIL


def test_skipping_by_policy_is_complete_and_by_flag_is_not(unfinished):
    by_flag = unfinished.gate("--verel-skip", "todo")
    assert by_flag.outcome == PARTIAL
    assert by_flag.grader("todo")["status"] == "skipped"

    unfinished.write({"conftest.py": conftest(configure("policy.skip('todo')"))})
    by_policy = unfinished.start_branch().gate("--verel-skip", "todo")
    assert by_policy.outcome == PASS
    assert by_policy.grader("todo")["summary"] == "left out by the policy"


def test_adding_and_skipping_one_grader_is_a_skip_by_flag(project):
    assert project.gate("--verel-with=mutmut", "--verel-skip=mutmut").outcome == PARTIAL


def test_a_conftest_overrides_settings_and_a_flag_overrides_both(unfinished):
    unfinished.configure(verel='require = ["todo"]', skip=UNASKED)
    unfinished.write({"conftest.py": conftest(configure("policy.advisory('todo')"))})
    assert unfinished.gate().outcome == WARN
    assert unfinished.gate("--verel-with", "todo").outcome == FAIL


def test_each_stage_can_have_settings_of_its_own(unfinished):
    stages = (
        'stage = "pre-commit"\nadvisory = ["todo"]\n[tool.verel.stages.pre-merge]\nstrict = true'
    )
    result = unfinished.configure(verel=stages, skip=UNASKED).gate()
    assert (result.report["stage"], result.outcome) == ("pre-commit", WARN)
    assert unfinished.pytest("--verel-stage=pre_merge").outcome == FAIL

    unfinished.write({"conftest.py": conftest(configure("policy.stage = 'pre-merge'"))})
    assert unfinished.gate().outcome == FAIL
    assert unfinished.pytest("--verel-stage=inner-loop").outcome == WARN


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("strikt = true", "unknown key 'strikt'. Did you mean 'strict'?"),
        ('base = "nowhere"', "'nowhere' is no branch"),
    ],
)
def test_bad_settings_are_a_usage_error(project, settings, message):
    """`tests/unit/engine/test_policy.py` has more bad settings, flags and hooks."""
    result = project.configure(verel=settings).gate()
    assert (result.status, result.report) == (4, None)
    assert message in result.stderr
    assert "Traceback" not in result.output


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--verel-stage=", "unknown stage"),
        ("--verel-base=--output=x", "is no branch"),
    ],
)
def test_bad_flags_are_a_usage_error(project, flag, message):
    result = project.gate(flag)
    assert (result.status, message in result.stderr) == (4, True)


def test_a_bad_hook_is_a_usage_error(project):
    source = "import pytest\n@pytest.hookimpl(optionalhook=True)\ndef pytest_verel_configur(): ..."
    result = project.write({"conftest.py": source}).gate()
    assert (result.status, result.report) == (4, None)
    assert "Did you mean 'pytest_verel_configure'?" in result.stderr


@pytest.mark.parametrize("workers", [[], ["-n1"]], ids=["alone", "xdist"])
def test_a_hook_in_a_deep_conftest_is_refused_rather_than_lost(project, workers):
    deep = {"tests/a/b/conftest.py": configure("policy.strict = True"), "tests/a/b/test_b.py": ""}
    result = project.write(deep).gate(*workers)
    assert (result.status, result.report) == (4, None)
    assert "tests/a/b/conftest.py has a pytest_verel_ hook" in result.stderr


def modify(body):
    return f"def pytest_verel_modify_reports(reports, adjust):\n    {body}\n"


def test_an_adjustment_is_recorded_with_its_reason(unfinished):
    body = "adjust(reports[-1].issues[0], severity='info', reason='a scratch file')"
    result = unfinished.write({"conftest.py": conftest(modify(body))}).start_branch().gate()

    assert result.outcome == PASS
    assert result.report["adjustments"] == [
        {
            "fingerprint": result.grader("todo")["issues"][0]["fingerprint"],
            "from": "error",
            "to": "info",
            "by": "pytest_verel_modify_reports",
            "reason": "a scratch file",
        }
    ]
    assert "a scratch file" in result.summary


def test_a_hook_cannot_change_reports_in_silence(unfinished):
    """`tests/unit/engine/test_policy.py` has the other ways to try."""
    result = unfinished.write({"conftest.py": conftest(modify("reports.clear()"))}).gate()

    assert result.outcome == FAIL
    assert "Use adjust()" in result.grader("hooks")["summary"]
    assert result.issues("todo", "severity") == [("error",)]


def test_notices_are_read_only(unfinished):
    hooks = """
        def pytest_verel_verdict(result):
            print("heard", result.verdict.value)
            result.verdict = "pass"
            result.reports.clear()

        def pytest_verel_receipt(path):
            print("found", path.name, path.exists())
            raise SystemExit(0)
    """
    result = unfinished.write({"conftest.py": conftest(hooks)}).gate()

    assert result.outcome == FAIL
    assert "heard fail\nfound receipt.json True\n" in result.stdout
    assert "pytest_verel_receipt raised SystemExit" in result.summary
