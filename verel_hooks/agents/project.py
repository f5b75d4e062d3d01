"""The project that an agent works on: its `[tool.verel.agents]`, and whether its gate passes."""

import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

from pytest_verel.bus.digests import digest
from pytest_verel.bus.rewrites import Rewrite
from pytest_verel.bus.vocabulary import Action
from pytest_verel.engine.settings import Settings, read_settings, settings_at
from pytest_verel.errors import VerelError
from pytest_verel.outputs.report_json import ReportJson
from pytest_verel.system.base_commit import find_base
from pytest_verel.system.change import find_change
from pytest_verel.system.inputs import Checkout
from verel_hooks.actions.effects import Delivery
from verel_hooks.agents.protocols import HOOK_TIMEOUT_SECONDS
from verel_hooks.agents.session_state import SessionState, session_file
from verel_hooks.gate import verdicts
from verel_hooks.gateway.policy import ActionClass, Policy

_GATE_SECONDS = 1800


@dataclass(frozen=True)
class GateFailure:
    """Why the gate does not pass."""

    listing: str
    standing: Mapping[str, Any]

    @classmethod
    def of(cls, report: ReportJson) -> "GateFailure":
        listing = verdicts.listing(verdicts.failures(report))
        return cls(listing, asdict(verdicts.FailureSet.of(report)))


class AgentProject:
    def __init__(self, checkout: Checkout, agent: str, session: str) -> None:
        self.checkout, self.agent = checkout, agent
        self.file = session_file(checkout, agent, session)
        self.session = SessionState.load(self.file)
        self._as_loaded, self._started = replace(self.session), time.monotonic()
        #: The rewritten expectations that `gate_failure` has found, whatever the verdict.
        self.rewrites: list[Rewrite] = []

    def save(self) -> None:
        """Save the state only if it changed, since hooks for several tool calls run at once."""
        if self.session != self._as_loaded:
            self.session.save(self.file)

    @cached_property
    def policy(self) -> Policy:
        """Return the policy. A stricter setting holds at once, a looser one once committed."""
        tables = [self._table]
        with suppress(VerelError):
            if self.checkout.repository and self.checkout.repository.commit("HEAD"):
                tables.append(settings_at(self.checkout, "HEAD").common.get("agents", {}))
        # Of two lists that name the same thing, the stricter comes later.
        overrides = {
            name: kind
            for kind in ActionClass
            for table in tables
            for name in table.get(kind.value, ())
            if kind is ActionClass.IRREVERSIBLE or name in tables[-1].get(kind.value, ())
        }
        return Policy(deny=[n for t in tables for n in t.get("deny", ())], overrides=overrides)

    @property
    def wants_review(self) -> bool:
        return bool(self._table.get("review"))

    @cached_property
    def files(self) -> str:
        """A digest of the working tree."""
        from verel_hooks.gate.runner import files_of  # late: most tool calls need no gate

        files = files_of(self.checkout)
        return digest([files.digests, files.particulars])

    @property
    def is_untouched(self) -> bool:
        if self.session.has_started or self.session.settled:
            return self.files == self.session.settled
        base = self._settings.policy(None).base
        change = find_change(self.checkout, self.checkout.inputs(), base)
        return change.base.commit is not None and not change.size

    @property
    def command(self) -> str:
        """The `verel check` command that gives the same verdict."""
        flags = {"--repo": self.checkout.prefix, "--stage": self._table.get("stage")}
        flags["--base"] = self._base and self._base[:12]
        given = (f"{flag} {value}" for flag, value in flags.items() if value not in (None, "."))
        return " ".join(["verel check", *given])

    def gate_the_whole_branch(self) -> None:
        """Use the branch's base, since a delivery includes commits from before this session."""
        with suppress(VerelError):
            if find_base(self.checkout.repository, self._settings.policy(None).base).commit:
                self._base = None

    def failure_of(self, delivery: Delivery) -> GateFailure | None:
        """Gate what is staged or committed, if that differs from the working tree."""
        from pytest_verel.execution.git_content import committed, staged
        from verel_hooks.gate.working_tree import gate_content

        git, is_staged = self.checkout.repository, delivery is Delivery.STAGED
        if not (git and git.ask("diff", "--name-only", *([] if is_staged else ["HEAD"]), "--")):
            return None
        content = staged(git, {}) if is_staged else committed(git, "HEAD")
        stage, base = self._table.get("stage"), self._base
        report = gate_content(
            self.checkout,
            content,
            stage=stage,
            base=base,
            seconds=self._seconds,
            affected=self._affected,
        )
        if verdicts.lets_through(report):
            return None
        failure = GateFailure.of(report)
        heading = f"The working tree passes, but {delivery.value} does not. Forgot a `git add`?"
        return replace(failure, listing=f"{heading}\n{failure.listing}")

    def gate_failure(self) -> GateFailure | None:
        from verel_hooks.gate.runner import Runner
        from verel_hooks.gate.working_tree import gate_working_tree

        session, surroundings = self.session, Runner(self.checkout).surroundings
        state = surroundings and digest([self.files, surroundings, self._base])
        if session.red and state and state == session.red_state:
            self.rewrites = [*map(Rewrite.from_json, session.red_rewrites)]
            return GateFailure(**session.red)
        stage, seconds = self._table.get("stage"), self._seconds
        report = gate_working_tree(
            self.checkout, stage=stage, base=self._base, seconds=seconds, affected=self._affected
        )
        self.rewrites = verdicts.rewrites(report)
        if not (failures := verdicts.failures(report)):
            return None
        failure = GateFailure.of(report)
        if all(failure.action == Action.FIX for failure in failures):  # the rest may pass next time
            session.red, session.red_state = asdict(failure), state
            session.red_rewrites = [*map(asdict, self.rewrites)]
        return failure

    @cached_property
    def _base(self) -> str | None:
        """The commit at the start, unless it has since been pruned."""
        repository, base = self.checkout.repository, self.session.base
        return repository.commit(base) if repository and base else None

    @property
    def _affected(self) -> bool:
        return bool(self._table.get("affected"))

    @property
    def _seconds(self) -> float:
        """The time left for a run of the gate. One hook may need several runs."""
        allowed: float = min(self._table.get("timeout", _GATE_SECONDS), HOOK_TIMEOUT_SECONDS - 60)
        return min(allowed, max(HOOK_TIMEOUT_SECONDS - 60 - (time.monotonic() - self._started), 1))

    @property
    def _table(self) -> Mapping[str, Any]:
        return dict(self._settings.common.get("agents", {}))

    @cached_property
    def _settings(self) -> Settings:
        """Broken settings fail the gate, and the agent must still be able to mend them."""
        with suppress(VerelError, OSError):
            return read_settings(self.checkout.upwards())
        with suppress(VerelError):
            return settings_at(self.checkout, "HEAD")
        return Settings()
