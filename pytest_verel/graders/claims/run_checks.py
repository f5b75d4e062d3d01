"""Giving each check a sandbox of its own, and collecting its vote."""

import json
import secrets
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from pytest_verel.execution.sandbox.running import Sandbox
from pytest_verel.graders.claims.validate import flaw_in
from pytest_verel.graders.claims.votes import Ballot
from pytest_verel.graders.project_modules import Modules
from pytest_verel.graders.tool import from_json
from pytest_verel.graders.workspace import Workspace
from pytest_verel.system.threads import BUSY_JOBS, in_parallel


@dataclass(frozen=True)
class Trial:
    workspace: Workspace
    sandbox: Sandbox
    modules: Modules
    is_property: bool
    examples: int
    watch: Callable[[], None]

    def flaw_in(self, check: str) -> str | None:
        return flaw_in(check, self.modules.packages, is_property=self.is_property)

    def ballots(self, checks: Sequence[str], on_each: Callable[[], None]) -> dict[str, Ballot]:
        def cast(check: str) -> tuple[str, Ballot]:
            ballot = self._ballot(check)
            on_each()
            return check, ballot

        return dict(in_parallel(cast, [*dict.fromkeys(checks)], BUSY_JOBS))

    def _ballot(self, check: str) -> Ballot:
        if flaw := self.flaw_in(check):
            return Ballot(why=flaw)
        order = {
            "check": check,
            "seal": (seal := secrets.token_hex()),
            "project": str(self.workspace.root),
            "roots": self.modules.roots,
            "examples": self.examples,
        }
        command = [sys.executable, "-P", "-m", "pytest_verel.session.plugins.run_check"]
        finished = self.sandbox.run(command, given=json.dumps(order).encode(), watch=self.watch)
        ballot = from_json(Ballot, finished.stdout.partition(seal)[2].partition("\n")[0])
        return ballot or Ballot(why=f"it cannot run: it {finished}")
