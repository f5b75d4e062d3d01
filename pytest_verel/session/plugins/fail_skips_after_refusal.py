"""In a confined run, a test that skips after a refusal fails. It might have failed unconfined."""

from collections.abc import Generator
from typing import TypeVar

import pytest

from pytest_verel.execution.child.rules import was_refused

_Report = TypeVar("_Report", pytest.TestReport, pytest.CollectReport)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport() -> Generator[None, pytest.TestReport, pytest.TestReport]:
    return _checked((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report() -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
    return _checked((yield))


def _checked(report: _Report) -> _Report:
    if report.skipped and was_refused():
        vars(report).pop("wasxfail", None)
        report.outcome, report.longrepr = "failed", "it skipped after confinement refused something"
    return report
