"""Run the gate on a project or a copy of it, or reuse the report of a receipt that still holds."""

import json
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import IO, TYPE_CHECKING

from pytest_verel.bus.digests import digest
from pytest_verel.bus.vocabulary import Stage
from pytest_verel.errors import VerelError
from pytest_verel.execution.hook_environment import as_by_hand, imports_from_another, worktrees
from pytest_verel.execution.redirection import moved_text, redirected
from pytest_verel.outputs.report_json import ReportJson
from pytest_verel.receipts.keyring import Keyring
from pytest_verel.receipts.names import DEFAULT_FOLDER, RECEIPT
from pytest_verel.receipts.reuse import Fileset, PlannedRun, reusable_report
from pytest_verel.system.environment_digest import other_paths, surroundings
from pytest_verel.system.hook_context import HookContext
from pytest_verel.system.inputs import Checkout
from pytest_verel.system.process import scratch_folder
from verel_hooks.gate.environment import with_project_python
from verel_hooks.gate.pytest_process import Watch, run_gate

if TYPE_CHECKING:
    from pytest_verel.execution.confined_run import ConfinedRun

#: Or else one failure could keep the other tests from running.
KEEP_GOING = ("--maxfail=0", "--continue-on-collection-errors")


class Runner:
    def __init__(
        self, project: Checkout, pytest_args: Sequence[str] = (), redirects: Mapping[str, str] = {}
    ) -> None:
        """`redirects` maps other projects' folders to the copies that imports should use."""
        self._project, self._pytest_args, self._redirects = project, pytest_args, redirects
        self.receipt = project.folder / DEFAULT_FOLDER / RECEIPT
        self._environ = as_by_hand(with_project_python(project, os.environ))
        repository = project.repository
        self._worktrees = worktrees(repository) if repository else {project.root}
        #: Whether the environment imports from another worktree.
        self.imports_elsewhere = imports_from_another(self._worktrees, project.root, self._environ)
        self.surroundings = surroundings(project, self._environ)
        if self.surroundings and (pytest_args or self.imports_elsewhere):  # unlike a run by hand
            self.surroundings = digest([self.surroundings, [*pytest_args], self.imports_elsewhere])

    def reusable_report(
        self, checkout: Checkout, files: Callable[[], Fileset], stage: Stage
    ) -> ReportJson | None:
        """Return the last receipt's report, if the receipt covers exactly these files."""
        with suppress(VerelError, OSError):
            if self.surroundings:
                question = PlannedRun(checkout, files, stage, self.surroundings)
                report = reusable_report(self.receipt, Keyring(os.environ).trust(), question)
                return json.loads(report) if report else None
        return None

    def run(
        self,
        checkout: Checkout,
        flags: Sequence[str] = (),
        *,
        withheld: Sequence[str] = (),
        old_failures: Sequence[str] = (),
        output: IO[bytes] | None = None,
        watch: Watch | None = None,
        confined: "ConfinedRun | None" = None,
    ) -> ReportJson:
        """Run the gate. It has the user's rights unless it is `confined`: see `confined.py`."""
        with scratch_folder() as scratch, self.environment(checkout) as variables:
            context = scratch / "context.json"
            branch = self._project.branch()
            records = str(self._project.records_folder())
            HookContext(self.surroundings, [*withheld], records, branch, old_failures).write(
                context
            )
            moves = {str(self._project.root): str(checkout.root)}
            given = [moved_text(moves, argument) for argument in self._pytest_args]
            given += KEEP_GOING if old_failures else ()
            arguments = ["--quiet", *flags, f"--verel-hook-context={context}", *given]
            if confined:  # it may not write there
                variables = {k: v for k, v in variables.items() if k != "GITHUB_STEP_SUMMARY"}
            return run_gate(checkout.folder, arguments, variables, output, watch, confined)

    @contextmanager
    def environment(self, checkout: Checkout) -> Iterator[dict[str, str]]:
        """Yield environment variables that make Python import the project from this checkout."""
        variables = self._environ | {"PWD": str(checkout.folder)}
        if self.imports_elsewhere or checkout.root != self._project.root:
            moves = {str(worktree): str(checkout.root) for worktree in self._worktrees}
            with scratch_folder() as scratch:
                yield redirected({**self._redirects, **moves}, variables, scratch)
        else:
            yield variables


def files_of(checkout: Checkout) -> Fileset:
    return Fileset.on_disk(checkout.root, checkout.snapshot().digests, other_paths(checkout))
