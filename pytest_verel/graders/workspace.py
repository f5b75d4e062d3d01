"""The project as a grader sees it: the working tree, or a scratch copy of the base."""

import shutil
import time
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from subprocess import CompletedProcess
from typing import Any

from pytest_verel.errors import ToolError, ToolTimeoutError
from pytest_verel.execution.redirection import search_paths
from pytest_verel.system import process, source
from pytest_verel.system.inputs import Checkout, FileState, file_state
from pytest_verel.system.paths import lies_in, relative


@dataclass
class Workspace:
    """The files, environment, scratch folder and time limit that one grader is given."""

    checkout: Checkout
    #: The real checkout, which `checkout` is a copy of when the base is graded.
    original: Checkout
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
    #: The grader's table in `[tool.verel]`.
    table: Mapping[str, Any] = field(default_factory=dict)
    #: The inputs as the run first saw them, so that they need not be read again.
    settled: Mapping[str, FileState] = field(default_factory=dict)
    #: What one grader has worked out about this checkout, for the others of its process.
    shared: dict[str, Any] = field(default_factory=dict)
    _started: float = field(default_factory=time.monotonic, init=False)

    @property
    def root(self) -> Path:
        return self.checkout.root

    @property
    def folder(self) -> Path:
        return self.checkout.folder

    @property
    def is_copy(self) -> bool:
        return self.checkout is not self.original

    @property
    def seconds_left(self) -> float:
        return self._started + self.timeout - time.monotonic()

    @cached_property
    def files(self) -> list[str]:
        prefix = self.checkout.prefix
        return sorted(path for path in self.inputs if lies_in(path, prefix))

    @cached_property
    def changed(self) -> list[str]:
        return [path for path in self.files if path in self.changed_inputs]

    def state(self, path: str) -> FileState | None:
        return file_state(f"{self.root}/{path}", self.settled.get(path))

    def run(
        self, command: Sequence[str], *, cwd: Path | None = None, env: Mapping[str, str] = {}
    ) -> CompletedProcess[str]:
        finished = process.run(
            command, cwd=cwd or self.folder, env={**self.environ, **env}, timeout=self.seconds_left
        )
        if finished is None:
            raise timed_out(self.timeout)
        return finished

    def in_copy(self, root: Path, inputs: Collection[str], home: Path) -> "Workspace":
        """Return a workspace for a copy of the checkout, with scratch and cache under `home`."""
        folder = root / self.original.prefix
        folder.mkdir(parents=True, exist_ok=True)
        (home / "scratch").mkdir(parents=True)
        shutil.copytree(self.cache, home / "cache")
        moved = search_paths(self.original, root, self.environ.get("MYPYPATH"))
        return replace(
            self,
            checkout=Checkout(root, folder, None),
            inputs=inputs,
            environ={**self.environ, **moved},
            scratch=home / "scratch",
            cache=home / "cache",
            settled={},
            shared={},
        )

    def local(self, path: str) -> str:
        """Return a file's path from the project folder."""
        return path.removeprefix(self.checkout.prefix + "/")

    def locate(self, spelling: str, cwd: Path | None = None) -> str | None:
        """Turn a path that a tool printed into a report's path. None if outside the checkout."""
        return relative((cwd or self.folder) / spelling, self.root)

    def digests(self, files: Iterable[Path]) -> dict[str, str]:
        found = ((relative(file, self.root), file_state(file)) for file in files)
        return {path: state.sha256 for path, state in found if path and state}


class Project:
    """What a `Grader`'s check is given. Paths are relative to `root`, with forward slashes."""

    def __init__(self, workspace: Workspace, files_read: set[str]) -> None:
        self._workspace, self._files_read = workspace, files_read
        #: The repository's root, or the project folder without git.
        self.root = workspace.root
        #: The project's tracked and unignored files.
        self.files = list(workspace.files)
        #: Those of them that the change added or edited.
        self.changed = list(workspace.changed)

    def read(self, path: str) -> str:
        """A file's text. The report lists every file that was read this way as scanned."""
        file = self.root / path
        self._files_read.add(relative(file, self.root) or path)
        return source.read_text(file) if file.is_symlink() else source.decode(file.read_bytes())

    def run(self, command: Sequence[str]) -> CompletedProcess[str]:
        """Run a program in the project folder. It is stopped at the grader's time limit."""
        if isinstance(command, str):
            raise ToolError(f"project.run takes a list of arguments, not the string {command!r}")
        return self._workspace.run(command)


def timed_out(seconds: float) -> ToolError:
    return ToolTimeoutError(
        f"timed out after {seconds:g} s and was stopped. "
        "If it needs longer, raise `timeout` in [tool.verel]."
    )


def time_limit(seconds: float) -> Callable[[], None]:
    """Return a function that raises once that many seconds have passed."""
    deadline = time.monotonic() + seconds

    def check_deadline() -> None:
        if time.monotonic() > deadline:
            raise timed_out(seconds)

    return check_deadline
