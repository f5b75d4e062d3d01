"""Copies of the working tree as it was when healing began, uncommitted changes and all."""

import base64
import json
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from pytest_verel.bus.digests import sha256
from pytest_verel.errors import VerelError
from pytest_verel.execution.git_content import staged
from pytest_verel.execution.ignored_files import Use
from pytest_verel.execution.redirection import moved_text
from pytest_verel.messages.failing_tests import SeenTest
from pytest_verel.messages.text import some_of
from pytest_verel.outputs.report_json import ReportJson
from pytest_verel.receipts.reuse import Fileset
from pytest_verel.receipts.secret_variables import without_secrets
from pytest_verel.system.change import differences
from pytest_verel.system.inputs import Checkout
from pytest_verel.system.process import run_to_the_end
from verel_hooks.gate.runner import Runner, files_of
from verel_hooks.gate.throwaway_copy import throwaway_copy
from verel_hooks.healing import patches
from verel_hooks.healing.patches import Blob, Patch
from verel_hooks.healing.rerun import RerunningGate
from verel_hooks.project.locate import repository_of


class TreeChangedError(VerelError):
    """The working tree changed while it was being healed."""


class WorkingTreeCopies:
    def __init__(
        self, project: Checkout, flags: Sequence[str], args: Sequence[str], stage: str | None = None
    ) -> None:
        self.project, self._flags, self._args = project, flags, args
        self.confined_gate = RerunningGate(project, stage, args)
        self._git, self._runner = repository_of(project), Runner(project, args)
        self._files = files_of(project)
        self.content = staged(self._git, {})
        edited, others = differences(project, self._files.digests, self.content.tree)
        if moved := [path for path in others if (project.root / path / ".git").exists()]:
            raise VerelError(
                f"commit and stage the changes in the submodule {some_of(moved)} first"
            )
        self._unstaged = {path: Blob.at(project.root / path) for path in edited | others}

    @contextmanager
    def copy(self, patch: Patch, use: Use = Use.TESTS) -> Iterator[Checkout]:
        with throwaway_copy(self.project, self.content, use=use) as copy:
            # Checking out may give a file other line ends than it has on disk.
            found, wanted = copy.snapshot().digests, self._files.digests
            for path in wanted.keys() - self._unstaged.keys():
                if found.get(path) != wanted[path]:
                    self._unstaged[path] = Blob.at(self.project.root / path)
            patches.apply({**self._unstaged, **patch}, copy.root)
            yield copy

    def gate(self, patch: Patch, also: Sequence[str] = ()) -> ReportJson:
        """Gate the patch in a new copy, so that nothing else can affect the verdict."""

        @contextmanager
        def patched() -> Iterator[tuple[Checkout, Runner]]:
            with self.copy(patch) as copy:
                yield copy, self._runner

        graders = (f"--verel-with={name}" for name in also)
        return self.confined_gate.gate(patched, [*self._flags, *graders])

    def rerun(self, patch: Patch, tests: Sequence[str]) -> list[SeenTest]:
        with self.copy(patch) as copy, self._runner.environment(copy) as environ:
            moves = {str(self.project.root): str(copy.root)}
            args = [moved_text(moves, argument) for argument in self._args]
            return self.confined_gate.rerun(copy, without_secrets(environ), args, tests)

    @contextmanager
    def fixer_copy(self, patch: Patch) -> Iterator["FixerCopy"]:
        with self.copy(patch, Use.COMMANDS) as copy, self._runner.environment(copy) as environ:
            repository_of(copy).read("config", "protocol.allow", "never")  # so nothing is pushed
            yield FixerCopy(copy, without_secrets(environ))

    def check_unchanged(self) -> None:
        if edited := _differing(self._files, files_of(self.project)):
            raise TreeChangedError(f"{some_of(edited)} changed meanwhile")
        if self._git.commit("HEAD") != self.content.head:
            raise TreeChangedError("HEAD moved meanwhile")

    def land(self, patch: Patch) -> None:
        """Apply the patch to the real working tree, unless that has changed meanwhile."""
        self.check_unchanged()
        changes, digests = [], self._files.digests
        for path, blob in patch.items():
            content = blob and base64.b64encode(blob.content).decode()
            changes.append((path, digests.get(path), content, blob and blob.is_executable))
        command = [sys.executable, "-I", str(Path(__file__).with_name("apply_patch.py"))]
        root, given = self.project.root, json.dumps(changes).encode()
        status, said = run_to_the_end(command, cwd=root, env=self._git.environ, given=given)
        if status:
            raise TreeChangedError(said)

    def net(self, patch: Patch) -> Patch:
        """Drop from the patch the files that a later round has put back as they were."""
        before = self._files
        return {
            path: blob
            for path, blob in patch.items()
            if (blob and sha256(blob.content), bool(blob and blob.is_executable))
            != (before.digests.get(path), path in before.executables)
        }


class FixerCopy:
    """A copy in which a fixer works."""

    def __init__(self, checkout: Checkout, environ: dict[str, str]) -> None:
        self.checkout, self.environ = checkout, environ
        self._before = files_of(checkout)

    def changes(self) -> Patch:
        paths = _differing(self._before, files_of(self.checkout))
        return {path: Blob.at(self.checkout.root / path) for path in sorted(paths)}


def _differing(one: Fileset, other: Fileset) -> set[str]:
    paths = {path for path, _ in one.digests.items() ^ other.digests.items()}
    return paths | ({*one.executables} ^ {*other.executables})
