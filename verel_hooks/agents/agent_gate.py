"""The gate as an agent meets it: it fails only for what the agent did, or is about to deliver."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

from pytest_verel.bus.digests import digest
from pytest_verel.bus.rewrites import Rewrite
from pytest_verel.bus.vocabulary import Action
from pytest_verel.errors import VerelError
from pytest_verel.execution.git_content import Content, committed, staged
from pytest_verel.outputs.report_json import IssueJson, ReportJson
from pytest_verel.system.base_commit import EXACTLY, find_base
from verel_hooks.actions.effects import Delivery
from verel_hooks.agents.project import AgentProject
from verel_hooks.agents.protocols import HOOK_TIMEOUT_SECONDS
from verel_hooks.gate import verdicts
from verel_hooks.gate.runner import Runner
from verel_hooks.gate.working_tree import gate_content, gate_working_tree, timer

_GATE_SECONDS = 1800


@dataclass(frozen=True)
class GateFailure:
    """Why the gate does not pass."""

    listing: str
    standing: Mapping[str, Any]

    @classmethod
    def of(cls, report: ReportJson) -> "GateFailure":
        findings = verdicts.failures(report)
        lines = [verdicts.listing(findings)]
        if hidden := [each.fingerprint[:8] for each in findings if each.rule == "hidden-failure"]:
            command = f"verel accept {' '.join(hidden)} --reason '...'"
            lines.append(
                f"If the person asked you to remove what these tests check, run `{command}`."
            )
        return cls("\n".join(lines), asdict(verdicts.FailureSet.of(report)))


class AgentGate:
    def __init__(self, project: AgentProject, *, whole_branch: bool = False) -> None:
        """What hands the branch to others answers for the commits from before this session too."""
        self._project, self._checkout, self._session = project, project.checkout, project.session
        self._whole_branch, self._started = whole_branch, time.monotonic()
        #: The rewritten expectations that `failure` has found, whatever the verdict.
        self.rewrites: list[Rewrite] = []

    @property
    def command(self) -> str:
        """The `verel check` command that gives the same findings."""
        base = self._base and self._base[: 12 + len(EXACTLY) * self._base.startswith(EXACTLY)]
        flags = {"--repo": self._checkout.prefix, "--stage": self._stage, "--base": base}
        given = (f"{flag} {value}" for flag, value in flags.items() if value not in (None, "."))
        return " ".join(["verel check", *given])

    def failure(self) -> GateFailure | None:
        session, surroundings = self._session, Runner(self._checkout).surroundings
        state = surroundings and digest([self._project.files, surroundings, self._base])
        if state and state == session.red_state:
            self.rewrites = [*map(Rewrite.from_json, session.red_rewrites)]
            return GateFailure(**session.red) if session.red else None
        whole, own = self._run(
            lambda more: gate_working_tree(self._checkout, **self._options, more=more)
        )
        self.rewrites = verdicts.rewrites(whole)
        failure = None if own is None else GateFailure.of(own)
        findings = verdicts.failures(own or whole)
        # A pass has its receipt, and a failure with other advice may pass next time.
        if findings and (own is None or all(each.action == Action.FIX for each in findings)):
            session.red, session.red_state = asdict(failure) if failure else None, state
            session.red_rewrites = [*map(asdict, self.rewrites)]
        else:
            session.red = session.red_state = None
        return failure

    def failure_of(self, delivery: Delivery) -> GateFailure | None:
        """Gate what is staged or committed, if that differs from the working tree."""
        git, is_staged = self._checkout.repository, delivery is Delivery.STAGED
        if not (git and git.ask("diff", "--name-only", *([] if is_staged else ["HEAD"]), "--")):
            return None
        content = staged(git, {}) if is_staged else committed(git, "HEAD")
        _, own = self._run(
            lambda more: gate_content(self._checkout, content, **self._options, more=more)
        )
        if own is None:
            return None
        failure = GateFailure.of(own)
        heading = f"The working tree passes, but {delivery.value} does not. Forgot a `git add`?"
        return replace(failure, listing=f"{heading}\n{failure.listing}")

    def _run(
        self, gate: Callable[[Sequence[str]], ReportJson]
    ) -> tuple[ReportJson, ReportJson | None]:
        """Return the report, and the same without the old failures, unless nothing else fails."""
        if verdicts.lets_through(report := gate(())):
            return report, None
        from verel_hooks.agents.attribution.old_failures import KEEP_GOING

        if (old := self._old_failures(report)) and not verdicts.ran_all_tests(report):
            old = self._old_failures(report := gate(KEEP_GOING))
        if not old:
            return report, None if verdicts.lets_through(report) else report
        names = [*self._session.old_failures, *(issue["locator"] or "" for issue in old)]
        self._session.old_failures = [*dict.fromkeys(names)]
        return report, verdicts.without(report, old)

    def _old_failures(self, report: ReportJson) -> list[IssueJson]:
        from verel_hooks.agents.attribution.old_failures import (
            failing_tests,
            failures_in,
            file_of,
            is_among,
        )

        session, failing = self._session, failing_tests(report)
        if not (failing and (content := self._before(report))):
            return []
        if not {*session.packages} <= {*self._project.packages()}:  # so the past cannot be rerun
            return [issue for issue in failing if issue["locator"] in session.old_failures]
        known = dict(session.failed_before) if session.failed_in == content.tree else {}
        if files := sorted({*map(file_of, failing)} - known.keys()):
            skip, watch = self._project.settings.commands, timer(self._options["seconds"])
            found = failures_in(self._checkout, content, files, skip, watch)
            known |= {file: [each for each in found if file_of(each) == file] for file in files}
            session.failed_before, session.failed_in = known, content.tree
        return [issue for issue in failing if is_among(issue, known[file_of(issue)])]

    def _before(self, report: ReportJson) -> Content | None:
        git, point = self._checkout.repository, self._project.turns.point
        if point and self._base:
            return Content(True, point.accepted, point.commit, None)
        return committed(git, report["base"]) if git and report["base"] else None

    @cached_property
    def _base(self) -> str | None:
        """None for the usual base."""
        git, usual = self._checkout.repository, None
        with suppress(VerelError):
            if self._whole_branch:
                usual = find_base(git, self._project.settings.policy(None).base).commit
            if git and not usual and (point := self._project.turns.point):
                return point.as_base(git)
        return None

    @property
    def _stage(self) -> str | None:
        return self._project.table.get("stage")

    @property
    def _options(self) -> dict[str, Any]:
        table, most = self._project.table, HOOK_TIMEOUT_SECONDS - 60
        left = max(most - (time.monotonic() - self._started), 1)  # one hook may need several runs
        seconds, affected = (
            min(table.get("timeout", _GATE_SECONDS), left),
            bool(table.get("affected")),
        )
        return {"stage": self._stage, "base": self._base, "seconds": seconds, "affected": affected}
