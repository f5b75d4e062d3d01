"""One of the project's own commands for a tool, ready to run in one workspace."""

import posixpath
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from subprocess import CompletedProcess

from pytest_verel.graders.discovery.invocation import Invocation
from pytest_verel.graders.installations import OFFLINE, Installation
from pytest_verel.graders.tool import batches
from pytest_verel.graders.workspace import Workspace
from pytest_verel.system.paths import lies_in


@dataclass(frozen=True)
class Call:
    workspace: Workspace
    invocation: Invocation
    installation: Installation

    @property
    def cwd(self) -> Path:
        return self.workspace.root / self.invocation.cwd

    @property
    def targets(self) -> Sequence[str]:
        """What the command names, or else the part of the project that it is run in."""
        cwd, project = self.invocation.cwd, self.workspace.checkout.prefix
        return self.invocation.targets or [cwd if lies_in(cwd, project) else project]

    @property
    def files(self) -> list[str]:
        """The project's files among the targets and below them."""
        named = set(self.targets)
        folders = [each for each in named if (self.workspace.root / each).is_dir()]
        files = self.workspace.files
        return [p for p in files if p in named or any(lies_in(p, each) for each in folders)]

    @property
    def entries(self) -> list[str]:
        """The targets, for a tool that would walk into `.venv` and whatever else git ignores."""
        top = self.workspace.checkout.prefix if self.invocation.targets else self.targets[0]
        if top not in self.targets:
            return [*self.targets]
        inside = (posixpath.relpath(path, top) for path in self.files if path.endswith(".py"))
        return sorted({posixpath.normpath(f"{top}/{path.split('/')[0]}") for path in inside})

    def locate(self, spelling: str) -> str | None:
        return self.workspace.locate(spelling, self.cwd)

    def relative(self, path: str) -> str:
        """Spell a path of the project from the command's folder."""
        return posixpath.relpath(f"/{path}", f"/{self.invocation.cwd}")

    def spelt(self, paths: Sequence[str]) -> Iterator[list[str]]:
        """Yield the paths as the tool needs them, in lists that fit on a command line."""
        return batches([*map(self.relative, paths)])

    def run(
        self, arguments: Sequence[str], env: Mapping[str, str] = {}, *, cwd: Path | None = None
    ) -> CompletedProcess[str]:
        command = [*self.installation.command, *arguments]
        return self.workspace.run(command, cwd=cwd or self.cwd, env={**OFFLINE, **env})
