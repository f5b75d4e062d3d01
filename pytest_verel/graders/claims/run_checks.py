"""Run each check in a sandbox of its own, and collect its vote."""

import json
import re
import secrets
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace

from pytest_verel.execution.launcher import PytestLauncher
from pytest_verel.execution.sandbox.running import Sandbox
from pytest_verel.graders.claims.fixtures import Place
from pytest_verel.graders.claims.interfaces import Interfaces
from pytest_verel.graders.claims.missing_names import is_named
from pytest_verel.graders.claims.validate import flaw_in, may_be_own
from pytest_verel.graders.tool import from_json
from pytest_verel.graders.workspace import Workspace
from pytest_verel.messages.claims import NO_VOTE, CheckRequest, CheckResult
from pytest_verel.messages.text import last_lines
from pytest_verel.system.threads import BUSY_JOBS, in_parallel

_PLUGIN = "pytest_verel.session.plugins.run_check"
#: They choose pytest's plugins and Django's settings, and hold no secret.
_INHERITED = ("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "PYTEST_PLUGINS", "DJANGO_SETTINGS_MODULE")


@dataclass(frozen=True)
class CheckRunner:
    workspace: Workspace
    sandbox: Sandbox
    project: Interfaces
    is_property: bool
    examples: int
    watch: Callable[[], None]

    def flaw_in(self, check: str, asked: str) -> str | None:
        """A check may also import a module that is `asked` for, and does not exist yet."""
        imported = re.findall(r"(?m)^\s*(?:from|import) (\w+)", check)
        awaited = {name for name in imported if may_be_own(name) and is_named(name, asked)}
        return flaw_in(check, self.project.modules.packages | awaited, is_property=self.is_property)

    def run(self, checks: Sequence[str], on_each: Callable[[], None]) -> dict[str, CheckResult]:
        def run_one(check: str) -> tuple[str, CheckResult]:
            result = self._run_check(check)
            on_each()
            return check, result

        # Without bubblewrap, the fixtures of two checks could meet in one database or on one port.
        jobs = BUSY_JOBS if self.sandbox.bwrap else 1
        return dict(in_parallel(run_one, [*dict.fromkeys(checks)], jobs))

    def _run_check(self, check: str) -> CheckResult:
        """Use the project's set-up. If that cannot work here, the check may not need it."""
        files = [*self.project.test_files, *self.project.modules.names]
        place = self.project.fixtures.place_for(check) or (Place(files[0], []) if files else None)
        result = self._run_at(place, check)
        if not (place and result.failed_in_setup):
            return result
        alone = self._run_at(None, check)
        if alone.vote != NO_VOTE:
            return alone
        if alone.failed_in_setup:
            return result
        return replace(alone, why=f"{alone.why} (with the project's set-up, {result.why})")

    def _run_at(self, place: Place | None, check: str) -> CheckResult:
        result = self._run_once(place, check)
        for fake in range(result.fakes_to_try):
            if (result := self._run_once(place, check, fake)).vote != NO_VOTE:
                break
        return result

    def _run_once(self, place: Place | None, check: str, fake: int | None = None) -> CheckResult:
        workspace, modules = self.workspace, self.project.modules
        request = CheckRequest(
            check,
            secrets.token_hex(),
            str(workspace.root),
            str(workspace.folder),
            sorted({workspace.local(path).partition("/")[0] for path in workspace.files}),
            modules.roots,
            sorted(modules.packages),
            [str(workspace.root / path) for path in self.project.test_files],
            self.examples,
            str(workspace.root / place.path) if place else None,
            place.borrowed if place else (),
            fake,
        )
        inherited = (workspace.environ.keys() & _INHERITED) - self.sandbox.terms.env.keys()
        environ = {name: workspace.environ[name] for name in inherited}
        launcher = PytestLauncher([], workspace.folder, environ, program=["-m", _PLUGIN])
        finished = launcher.run_in(self.sandbox, json.dumps(asdict(request)).encode(), self.watch)
        line = finished.stdout.partition(request.seal)[2].partition("\n")[0]
        if not (result := from_json(CheckResult, line)):
            return CheckResult(why=f"it cannot run: it {finished}", failed_in_setup=True)
        if result.failed_in_setup and (said := last_lines(finished.stderr, 1)):
            return replace(result, why=f"{result.why}: {said}")
        return result
