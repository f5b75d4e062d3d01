"""The gate as an agent meets it: it fails only for what the agent did, or is about to deliver."""

import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from typing import Any

from pytest_verel.bus.digests import digest
from pytest_verel.bus.rewrites import Rewrite
from pytest_verel.bus.vocabulary import Action
from pytest_verel.errors import VerelError
from pytest_verel.execution.git_content import Content, committed, staged
from pytest_verel.outputs.report_json import ReportJson
from pytest_verel.system.base_commit import EXACTLY, find_base
from verel_hooks.actions.effects import Delivery
from verel_hooks.agents.attribution.old_failures import OldFailures, failing_tests
from verel_hooks.agents.project import AgentProject
from verel_hooks.agents.protocols import HOOK_TIMEOUT_SECONDS
from verel_hooks.gate import verdicts
from verel_hooks.gate.runner import Runner
from verel_hooks.gate.time_limited_gate import gate_content, gate_working_tree, timer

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
        whole, own = self._run(partial(gate_working_tree, self._checkout))
        self.rewrites = verdicts.rewrites(whole)
        failure = None if own is None else GateFailure.of(own)
        if own is None and not verdicts.lets_through(whole) and self._project.turns.point:
            self._old.remember(self._project.turns.tree, failing_tests(whole))  # for the next turn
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
        _, own = self._run(partial(gate_content, self._checkout, content))
        if own is None:
            return None
        failure = GateFailure.of(own)
        heading = f"The working tree passes, but {delivery.value} does not. Forgot a `git add`?"
        return replace(failure, listing=f"{heading}\n{failure.listing}")

    def _run(self, gate: Callable[..., ReportJson]) -> tuple[ReportJson, ReportJson | None]:
        """Return the report, and the same without the old failures, unless nothing else fails."""
        known = self._session.old_failures
        if verdicts.lets_through(report := gate(**self._options, old_failures=known)):
            return report, None
        old = self._old.in_report(report, self._earlier(report))
        tests = [*dict.fromkeys([*known, *(issue["locator"] or "" for issue in old)])]
        if tests != known and not report["complete"]:  # they kept other tests or mutants back
            report = gate(**self._options, old_failures=tests)
            old = self._old.in_report(report, self._earlier(report))
        self._session.old_failures = tests
        return report, verdicts.without(report, old) if old else report

    def _earlier(self, report: ReportJson) -> list[Content]:
        git, point = self._checkout.repository, self._project.turns.point
        if point and self._base:
            trees = filter(None, [point.accepted, point.arrived])
            return [Content(True, tree, point.commit, None) for tree in trees]
        return [committed(git, report["base"])] if git and report["base"] else []

    @property
    def _old(self) -> OldFailures:
        return OldFailures(self._project, timer(self._options["seconds"]))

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
        seconds = min(table.get("timeout", _GATE_SECONDS), left)
        affected = bool(table.get("affected"))
        return {"stage": self._stage, "base": self._base, "seconds": seconds, "affected": affected}
