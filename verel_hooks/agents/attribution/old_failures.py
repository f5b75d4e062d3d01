"""Find the failing tests that failed in the same way before the agent's work."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager

from pytest_verel.bus.vocabulary import IssueKind
from pytest_verel.execution.git_content import Content
from pytest_verel.graders.registry import BUILT_IN
from pytest_verel.outputs.report_json import IssueJson, ReportJson
from pytest_verel.system.inputs import Checkout
from verel_hooks.gate import verdicts
from verel_hooks.gate.confined import ConfinedGate
from verel_hooks.gate.pytest_process import Watch
from verel_hooks.gate.runner import Runner
from verel_hooks.gate.throwaway_copy import throwaway_copy

#: Or else one old failure would keep the other tests from running.
KEEP_GOING = ("--maxfail=0", "--continue-on-collection-errors")
_OF_A_TEST = (IssueKind.TEST_FAILURE, IssueKind.TEST_ERROR, IssueKind.COLLECTION_ERROR)
_VARYING = re.compile(r"0x\w+|\d+|/\S+")


def failing_tests(report: ReportJson) -> list[IssueJson]:
    return [
        issue
        for grader, issue in verdicts.issues(report)
        if grader["name"] == "tests" and issue["kind"] in _OF_A_TEST and issue["locator"]
    ]


def file_of(issue: IssueJson) -> str:
    return (issue["locator"] or "").partition("::")[0]


def failures_in(
    project: Checkout, content: Content, files: Collection[str], skip: Collection[str], watch: Watch
) -> list[IssueJson]:
    """Run these test files on other content. It may be a merge that nobody made, so confine it."""

    @contextmanager
    def copies() -> Iterator[tuple[Checkout, Runner]]:
        with throwaway_copy(project, content) as copy:
            yield copy, Runner(project)

    git = project.repository
    assert git
    there = [
        file for file in files if git.ask("rev-parse", f"{content.tree}:./{project.prefix}/{file}")
    ]
    flags = [f"--verel-skip={name}" for name in {*BUILT_IN, *skip}]
    flags += ["--verel-stage=inner-loop", *KEEP_GOING, *(f"./{file}" for file in there)]
    return (
        failing_tests(ConfinedGate(project, None).gate(copies, flags, watch=watch)) if there else []
    )


def is_among(now: IssueJson, before: Sequence[IssueJson]) -> bool:
    """The values may differ. Another error in another place may be the copy's, or the agent's."""
    return any(
        (then["locator"], then["kind"]) == (now["locator"], now["kind"])
        and (_place(then) == _place(now) or _gist(then) == _gist(now))
        for then in before
    )


def _place(issue: IssueJson) -> tuple[object, ...]:
    return issue["path"], issue["line"], issue["message"].partition(": ")[2].split()[:1]


def _gist(issue: IssueJson) -> str:
    return _VARYING.sub("", issue["message"])
