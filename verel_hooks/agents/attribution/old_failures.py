"""Find the failing tests that failed in the same way without the agent's work."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from pytest_verel.bus.vocabulary import IssueKind
from pytest_verel.execution.git_content import Content
from pytest_verel.graders.registry import BUILT_IN
from pytest_verel.outputs.report_json import IssueJson, ReportJson
from pytest_verel.system.inputs import Checkout
from verel_hooks.agents.project import AgentProject
from verel_hooks.gate import verdicts
from verel_hooks.gate.pytest_process import Watch
from verel_hooks.gate.runner import KEEP_GOING, Runner
from verel_hooks.gate.throwaway_copy import throwaway_copy

_OF_A_TEST = (IssueKind.TEST_FAILURE, IssueKind.TEST_ERROR, IssueKind.COLLECTION_ERROR)
_VARYING = re.compile(r"0x\w+|\d+|/\S+")
_MOST_KEPT = 3


class OldFailures:
    def __init__(self, project: AgentProject, watch: Watch) -> None:
        self._project, self._session, self._watch = project, project.session, watch

    def in_report(self, report: ReportJson, earlier: Sequence[Content]) -> list[IssueJson]:
        """Return the report's failures that one of the earlier states has too."""
        old: list[IssueJson] = []
        for content in earlier:
            if left := [issue for issue in failing_tests(report) if issue not in old]:
                before = self._failures_in(content, left)
                old += [issue for issue in left if _is_among(issue, before)]
        return old

    def remember(self, tree: str, failures: Sequence[IssueJson]) -> None:
        """Keep what a whole run of the suite found in that tree."""
        kept = [*self._session.failed_in.items(), (tree, [*failures])]
        self._session.failed_in = dict(kept[-_MOST_KEPT:])

    def _failures_in(self, content: Content, wanted: Sequence[IssueJson]) -> Sequence[IssueJson]:
        if content.tree in self._session.failed_in:
            return self._session.failed_in[content.tree]
        if not {*self._session.packages} <= {*self._project.packages()}:
            return []  # the agent has changed a package, so the past cannot be run again
        git, prefix = self._project.checkout.repository, self._project.checkout.prefix
        assert git
        files = sorted({(issue["locator"] or "").partition("::")[0] for issue in wanted})
        there = [f"./{f}" for f in files if git.ask("rev-parse", f"{content.tree}:./{prefix}/{f}")]
        found = self._run(content, there) if there else []
        if not any(_is_among(issue, found) for issue in wanted):
            return []
        # Those files alone are a quick way to say no. But a test may fail only when it is alone.
        self.remember(content.tree, found := self._run(content, []))
        return found

    def _run(self, content: Content, files: Sequence[str]) -> list[IssueJson]:
        """The content may be a merge that nobody made, so it runs confined."""
        from verel_hooks.gate.confined import ConfinedGate  # late: few stops get this far

        checkout = self._project.checkout

        @contextmanager
        def copies() -> Iterator[tuple[Checkout, Runner]]:
            with throwaway_copy(checkout, content) as copy:
                yield copy, Runner(checkout)

        skipped = (f"--verel-skip={name}" for name in {*BUILT_IN, *self._project.settings.commands})
        flags = [*skipped, "--verel-stage=inner-loop", *KEEP_GOING, *files]
        return failing_tests(ConfinedGate(checkout, None).gate(copies, flags, watch=self._watch))


def failing_tests(report: ReportJson) -> list[IssueJson]:
    return [
        issue
        for grader, issue in verdicts.issues(report)
        if grader["name"] == "tests" and issue["kind"] in _OF_A_TEST and issue["locator"]
    ]


def _is_among(now: IssueJson, before: Sequence[IssueJson]) -> bool:
    """Whether that test failed at the same line, or with the same message but for its numbers.

    Any other failure may be the copy's fault, and so excuses nothing.
    """
    return any(
        (then["locator"], then["kind"]) == (now["locator"], now["kind"])
        and (_place(then) == _place(now) or _gist(then) == _gist(now))
        for then in before
    )


def _place(issue: IssueJson) -> tuple[object, ...]:
    return issue["path"], issue["line"], issue["message"].partition(": ")[2].split()[:1]


def _gist(issue: IssueJson) -> str:
    return _VARYING.sub("", issue["message"])
