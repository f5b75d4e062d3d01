"""Settings, flags and hooks that the engine refuses, under a real pytest configuration."""

import re
import sys

import pytest
from _pytest.config import _prepareconfig

from pytest_verel import Grader, Issue
from pytest_verel.bus import reporting
from pytest_verel.engine.plan import make_plan
from pytest_verel.engine.settings import read_settings
from pytest_verel.engine.severity_overrides import consult_hooks
from pytest_verel.errors import SettingsError
from pytest_verel.session.config_view import SessionView


@pytest.fixture
def session(folder, request):
    """Make the engine's view of a session that has these flags and `pytest_verel_` hooks."""

    def make(*flags, **hooks):
        plugin = type("Hooks", (), {f"pytest_verel_{name}": hook for name, hook in hooks.items()})
        config = _prepareconfig([*flags, "--capture=no", str(folder.root)], [plugin])
        request.addfinalizer(config._ensure_unconfigure)
        return SessionView(config, config._parser)

    return make


def refused(message):
    return pytest.raises(SettingsError, match=re.escape(message))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ('strict = "yes"', "`strict` must be true or false"),
        ("timeout = 0", "positive number"),
        ('require = "ruff"', "must be a list"),
        ('require = ["ruff"]', "more than one of"),
        ('stage = "premerge"', "Did you mean 'pre-merge'?"),
        ('advisory = ["tests"]', "tests cannot be skipped"),
        ('[tool.verel.stages.pre-merge]\nrequire = ["mutmat"]', "Did you mean 'mutmut'?"),
    ],
)
def test_bad_settings_are_refused(folder, session, settings, message):
    folder.configure(verel=settings)
    with refused(message):
        make_plan(session(), read_settings([folder.root]))


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--verel-with=ruf", "Did you mean 'ruff'?"),
        ("--verel-skip=tests", "tests cannot be skipped"),
    ],
)
def test_bad_flags_are_refused(folder, session, flag, message):
    with refused(message):
        make_plan(session(flag), read_settings([folder.configure().root]))


@pytest.mark.parametrize(
    ("hook", "function", "message"),
    [
        ("configure", lambda policy: policy.skip("mipy"), "Did you mean 'mypy'?"),
        ("configure", lambda policy: setattr(policy, "timeout", "long"), "positive number"),
        ("configure", lambda policy: setattr(policy, "strikt", True), "strikt"),
        ("graders", lambda: ["todo"], "not a Grader"),
        ("graders", lambda: [Grader("ruff", list)], "already a grader named 'ruff'"),
    ],
)
def test_bad_hooks_are_refused(folder, session, hook, function, message):
    with refused(message):
        make_plan(session(**{hook: function}), read_settings([folder.configure().root]))


@pytest.mark.parametrize(
    ("hook", "cause"),
    [
        (lambda reports: reports[1].issues.clear(), "Use adjust()"),
        (lambda reports, adjust: excuse(reports[1], adjust, " "), "a reason"),
        (lambda reports, adjust: excuse(reports[0], adjust, "x"), "no finding"),
        (lambda: sys.exit(0), "SystemExit"),
    ],
)
def test_a_hook_cannot_change_reports_in_silence(session, hook, cause):
    reports = [reporting.ran(name, "", [Issue(message="m")]) for name in ("tests", "todo")]

    assert consult_hooks(session(modify_reports=hook), reports) == []

    *graded, hooks = reports
    assert (hooks.name, hooks.verdict, cause in hooks.summary) == ("hooks", "fail", True)
    assert [issue.severity for report in graded for issue in report.issues] == ["error"] * 2


def excuse(report, adjust, reason):
    adjust(report.issues[0], severity="info", reason=reason)
