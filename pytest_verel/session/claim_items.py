"""Criteria and invariants as pytest items, in the progress line, `-v`, the summary and JUnit XML.

They follow the tests, in the process that gates. So no option, sharder or conftest hook can drop
one or rewrite its outcome, and the tests' own report does not count them.
"""

import os
import time
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import pytest

from pytest_verel.messages.claims import UNVERIFIED, VIOLATED, ClaimResult
from pytest_verel.messages.text import clip, escape_controls


class ClaimItem(pytest.Item):
    def __init__(self, *, grader: str, result: ClaimResult, gates: bool, **options: Any) -> None:
        super().__init__(**options)
        self._grader, self._result, self._gates = grader, result, gates

    def runtest(self) -> None:
        lines = [*map(_inert, self._result.account.split("\n"))]
        if self._result.standing == UNVERIFIED:
            pytest.skip(f"unverified: {lines[0]}")
        if self._result.standing == VIOLATED:
            pytest.fail("\n".join(lines), pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, (self._result.line or 1) - 1, f"[{self._grader}] {self.name}"

    def reports(self, seconds: float) -> list[pytest.TestReport]:
        calls = [
            pytest.CallInfo.from_call(self.setup, "setup"),
            pytest.CallInfo.from_call(self.runtest, "call"),
            pytest.CallInfo.from_call(self.teardown, "teardown"),
        ]
        reports = [pytest.TestReport.from_item_and_call(self, call) for call in calls]
        for report in reports:
            report.verel_claim = True  # type: ignore[attr-defined]
            report.duration = seconds if report.when == "call" else 0
            if isinstance(report.longrepr, tuple):  # a skip, which would point at this file
                report.longrepr = (str(self.path), self._result.line or 1, report.longrepr[2])
            elif report.failed and not self._gates:
                report.outcome, report.wasxfail = "skipped", "violated, but waived or advisory"
        return reports


def run_as_items(
    session: pytest.Session,
    grader: str,
    results: Sequence[ClaimResult],
    failing: Collection[str],
    started: float,
) -> None:
    """`failing` holds the messages of the issues that fail the gate."""
    hook, failed_before = session.config.hook, session.testsfailed
    seconds = (time.time() - started) / max(len(results), 1)
    for result in results:
        file = Path(os.path.relpath(result.file, session.config.rootpath)).as_posix()
        name = _inert(clip(result.claim, 200)).replace("::", ":")
        item = ClaimItem.from_parent(
            session,
            name=name,
            path=result.file,
            nodeid=f"{file}::{name}",
            grader=grader,
            result=result,
            gates=result.finding in failing,
        )
        hook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
        session.testscollected += 1
        for report in item.reports(seconds):
            hook.pytest_runtest_logreport(report=report)
        hook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
    session.testsfailed = failed_before  # the gate sets the exit status


def _inert(text: str) -> str:
    """A ticket's words must not pass for a command to CI."""
    return escape_controls(text).replace("##[", r"##\[")
