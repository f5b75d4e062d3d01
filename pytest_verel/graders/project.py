"""The project as a grader sees it: the working tree, or a scratch copy of the base."""

import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from subprocess import CompletedProcess
from typing import Protocol

from pytest_verel.errors import ToolError
from pytest_verel.system import process, source
from pytest_verel.system.inputs import Checkout, file_state
from pytest_verel.system.paths import lies_in, relative


class Project(Protocol):
    """What a `Grader`'s check is given. Paths are relative to `root`, with forward slashes."""

    @property
    def root(self) -> Path:
        """The repository's root, or the project folder without git."""

    @property
    def files(self) -> Sequence[str]:
        """The project's tracked and unignored files."""

    @property
    def changed(self) -> Sequence[str]:
        """Those of `files` that the change added or edited."""

    def read(self, path: str) -> str:
        """A file's text. The report lists every file that was read this way as scanned."""

    def run(self, command: Sequence[str]) -> CompletedProcess[str]:
        """Run a program in the project folder, within the grader's time limit."""


@dataclass
class Workspace:
    """A `Project`, and what the built-in graders need besides."""

    checkout: Checkout
    #: Every input of the checkout, inside the project folder or not.
    inputs: Collection[str]
    changed_inputs: Collection[str]
    #: The commit that the change is measured from, if there is one.
    since: str | None
    environ: Mapping[str, str]
    #: An empty folder that is removed after the run.
    scratch: Path
    #: A folder that is kept between runs. No other run uses it meanwhile.
    cache: Path
    timeout: float
    files_read: set[str] = field(default_factory=set, init=False)
    _started: float = field(default_factory=time.monotonic, init=False)

    @property
    def root(self) -> Path:
        return self.checkout.root

    @property
    def folder(self) -> Path:
        return self.checkout.folder

    @cached_property
    def files(self) -> list[str]:
        prefix = self.checkout.prefix
        return sorted(path for path in self.inputs if lies_in(path, prefix))

    @cached_property
    def changed(self) -> list[str]:
        return [path for path in self.files if path in self.changed_inputs]

    def read(self, path: str) -> str:
        text = source.decode((self.root / path).read_bytes())
        self.files_read.add(relative(self.root / path, self.root) or path)
        return text

    def run(
        self, command: Sequence[str], *, cwd: Path | None = None, env: Mapping[str, str] = {}
    ) -> CompletedProcess[str]:
        left = self._started + self.timeout - time.monotonic()
        finished = process.run(
            command, cwd=cwd or self.folder, env={**self.environ, **env}, timeout=left
        )
        if finished is None:
            raise timed_out(self.timeout)
        return finished

    def local(self, path: str) -> str:
        """A file of the project, spelt from the project folder."""
        return path.removeprefix(self.checkout.prefix + "/")

    def locate(self, spelling: str, cwd: Path | None = None) -> str | None:
        """A path that a tool printed, as reports spell it. None if it is not in the checkout."""
        return relative((cwd or self.folder) / spelling, self.root)

    def digests(self, files: Iterable[Path]) -> dict[str, str]:
        found = ((relative(file, self.root), file_state(file)) for file in files)
        return {path: state.sha256 for path, state in found if path and state}


def timed_out(seconds: float) -> ToolError:
    return ToolError(
        f"timed out after {seconds:g} s and was stopped. "
        "If it needs longer, raise `timeout` in [tool.verel]."
    )
