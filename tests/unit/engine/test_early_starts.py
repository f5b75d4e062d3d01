"""A grader may start beside those that come before it."""

import threading
from types import SimpleNamespace

from pytest_verel.bus import reporting
from pytest_verel.bus.vocabulary import GraderKind
from pytest_verel.engine import scheduler
from pytest_verel.graders.spec import GraderSpec


def test_an_early_grader_runs_beside_the_others_and_can_wait_for_them(tmp_path, monkeypatch):
    steps, waits, has_begun = [], [], threading.Event()

    def grade(grader, *_):
        if grader.name == "first":
            has_begun.wait(60)
        elif grader.name == "early":
            steps.append("early begins")
            has_begun.set()
            waits[0]()
        steps.append(f"{grader.name} ends")
        return reporting.skipped(grader.name, "", kind=grader.kind)

    graders = [
        GraderSpec("first", GraderKind.LINT),
        GraderSpec("declines", GraderKind.LINT, starts_early=lambda wait: False),
        GraderSpec("early", GraderKind.LINT, starts_early=lambda wait: not waits.append(wait)),
        GraderSpec("last", GraderKind.LINT),
    ]
    monkeypatch.setattr(scheduler, "grade", grade)
    monkeypatch.setattr(scheduler, "Baseline", lambda *_: None)
    plan = SimpleNamespace(running=graders, graders=graders)
    workspaces = SimpleNamespace(scratch=tmp_path, timeout=600)

    reports = scheduler.Scheduler(plan, workspaces, None).reports(None, tests_passed=True)

    assert [report.name for report in reports] == ["first", "declines", "early", "last"]
    assert steps == ["early begins", "first ends", "declines ends", "early ends", "last ends"]
