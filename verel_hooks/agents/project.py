"""The project that an agent works on: its `[tool.verel.agents]`, and the state of its session."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

from pytest_verel.bus.digests import digest
from pytest_verel.engine.settings import Settings, read_settings, settings_at
from pytest_verel.errors import VerelError
from pytest_verel.system.change import find_change
from pytest_verel.system.inputs import Checkout
from verel_hooks.agents.attribution.last_seen import LastSeen
from verel_hooks.agents.attribution.turns import Turns
from verel_hooks.agents.session_state import SessionState, session_file
from verel_hooks.gateway.policy import ActionClass, Policy


class AgentProject:
    def __init__(self, checkout: Checkout, agent: str, session: str) -> None:
        self.checkout, self.agent = checkout, agent
        self.file = session_file(checkout, agent, session)
        self.session = SessionState.load(self.file)
        self._as_loaded = replace(self.session)
        self.last_seen = LastSeen(str(self.file.parents[1]), str(checkout.folder), agent, session)
        self.turns = Turns(checkout, self.session, self.last_seen)

    def save(self) -> None:
        """Save the state only if it changed, since hooks for several tool calls run at once."""
        if self.session != self._as_loaded:
            self.session.save(self.file)

    @cached_property
    def policy(self) -> Policy:
        """Return the policy. A stricter setting holds at once, a looser one once committed."""
        tables = [self.table]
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
        return bool(self.table.get("review"))

    @cached_property
    def files(self) -> str:
        """A digest of the working tree."""
        from verel_hooks.gate.runner import files_of  # late: most tool calls need no gate

        files = files_of(self.checkout)
        return digest([files.digests, files.particulars])

    @property
    def is_untouched(self) -> bool:
        if self.session.has_started or self.session.settled:
            return self.files == self.session.settled or self.turns.changed_nothing
        base = self.settings.policy(None).base
        change = find_change(self.checkout, self.checkout.inputs(), base)
        return change.base.commit is not None and not change.size

    def packages(self) -> list[str]:
        """The name and version of each package in the project's environment."""
        from pytest_verel.system.environment_digest import installed
        from pytest_verel.system.project_interpreter import project_interpreter
        from verel_hooks.gate.environment import with_project_python

        interpreter = project_interpreter(with_project_python(self.checkout, os.environ))
        return [folder.name for folder in installed(interpreter)]

    @property
    def table(self) -> Mapping[str, Any]:
        return dict(self.settings.common.get("agents", {}))

    @cached_property
    def settings(self) -> Settings:
        """Broken settings fail the gate, and the agent must still be able to mend them."""
        with suppress(VerelError, OSError):
            return read_settings(self.checkout.upwards())
        with suppress(VerelError):
            return settings_at(self.checkout, "HEAD")
        return Settings()
