"""The one way to start another pytest, confined or not."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, TYPE_CHECKING, Self

from pytest_verel.execution.redirection import moved_text, redirected
from pytest_verel.messages.pytest_session import PytestSession
from pytest_verel.system.environment_digest import MEASURING
from pytest_verel.system.git import without_repository
from pytest_verel.system.orphan_processes import no_orphans
from pytest_verel.system.process import Child

if TYPE_CHECKING:
    from pytest_verel.execution.confined_run import ConfinedRun
    from pytest_verel.execution.project_copy import ProjectCopy

LOG = "log"


@dataclass(frozen=True)
class PytestLauncher:
    arguments: Sequence[str]
    cwd: Path
    environ: Mapping[str, str]
    #: As with `python -m pytest`, and unlike `pytest`.
    cwd_is_importable: bool = False
    #: What Python is told to run.
    program: Sequence[str] = ("-m", "pytest")

    @classmethod
    def like(cls, session: PytestSession, environ: Mapping[str, str]) -> Self:
        """Start it as this session was started, but with no gate."""
        given = [*session.arguments]
        given.insert(given.index("--") if "--" in given else len(given), "--no-verel")
        return cls(
            given,
            session.here.resolve(),
            {k: v for k, v in without_repository(environ).items() if not k.startswith(MEASURING)},
            cwd_is_importable=session.cwd_is_importable,
        )

    def in_copy(self, copy: "ProjectCopy", more: Mapping[str, str] = {}) -> Self:
        """Lead every path and import into the copy. `more` are other places that it replaces."""
        moves = {**more, str(copy.original.root): str(copy.root)}
        cwd = Path(moved_text(moves, str(self.cwd)))
        cwd.mkdir(parents=True, exist_ok=True)
        arguments = [moved_text(moves, argument) for argument in self.arguments]
        environ = redirected(moves, self.environ, copy.home)
        return replace(self, arguments=arguments, cwd=cwd, environ=environ)

    @contextmanager
    def started(
        self, arguments: Sequence[str], output: Path | IO[bytes], run: "ConfinedRun | None"
    ) -> Iterator[Child]:
        """Without `run` it has the user's rights, which only the user's own code may have."""
        python = [sys.executable, *([] if self.cwd_is_importable else ["-P"])]
        words = [*self.program, *arguments, *self.arguments]
        command = run.command(python, words) if run else [*python, *words]
        with ExitStack() as stack:
            log = stack.enter_context(output.open("wb")) if isinstance(output, Path) else output
            env = {**self.environ, **(stack.enter_context(no_orphans(run.name)) if run else {})}
            with Child(command, cwd=self.cwd, env=env, stdout=log, stderr=log) as child:
                if run:
                    run.on_cancel(child.kill)
                yield child
