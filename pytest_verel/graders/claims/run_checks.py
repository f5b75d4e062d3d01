"""Run each check in a sandbox of its own, and collect its vote."""

import json
import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from pytest_verel.execution.launcher import PytestLauncher
from pytest_verel.execution.sandbox.running import Sandbox
from pytest_verel.graders.claims.validate import flaw_in
from pytest_verel.graders.claims.votes import CheckResult
from pytest_verel.graders.project_modules import Modules
from pytest_verel.graders.tool import from_json
from pytest_verel.graders.workspace import Workspace
from pytest_verel.system.threads import BUSY_JOBS, in_parallel

_PLUGIN = "pytest_verel.session.plugins.run_check"


@dataclass(frozen=True)
class CheckRunner:
    workspace: Workspace
    sandbox: Sandbox
    modules: Modules
    is_property: bool
    examples: int
    watch: Callable[[], None]

    def flaw_in(self, check: str) -> str | None:
        return flaw_in(check, self.modules.packages, is_property=self.is_property)

    def run(self, checks: Sequence[str], on_each: Callable[[], None]) -> dict[str, CheckResult]:
        def run_one(check: str) -> tuple[str, CheckResult]:
            result = self._run_check(check)
            on_each()
            return check, result

        return dict(in_parallel(run_one, [*dict.fromkeys(checks)], BUSY_JOBS))

    def _run_check(self, check: str) -> CheckResult:
        if flaw := self.flaw_in(check):
            return CheckResult(why=flaw)
        request = {
            "check": check,
            "seal": (seal := secrets.token_hex()),
            "project": str(self.workspace.root),
            "roots": self.modules.roots,
            "examples": self.examples,
        }
        launcher = PytestLauncher([], self.workspace.folder, {}, program=["-m", _PLUGIN])
        finished = launcher.run_in(self.sandbox, json.dumps(request).encode(), self.watch)
        result = from_json(CheckResult, finished.stdout.partition(seal)[2].partition("\n")[0])
        return result or CheckResult(why=f"it cannot run: it {finished}")
