"""The one way to start another pytest: as the user, confined, or in the sandbox."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, TYPE_CHECKING

from typing_extensions import Self

from pytest_verel.execution.redirection import moved_text, redirected
from pytest_verel.messages.pytest_session import PytestSession
from pytest_verel.system.environment_digest import MEASURING
from pytest_verel.system.git import without_repository
from pytest_verel.system.interpreters import python_for_pytest
from pytest_verel.system.orphan_processes import no_orphans
from pytest_verel.system.process import Child

if TYPE_CHECKING:
    from pytest_verel.execution.confined_run import ConfinedRun
    from pytest_verel.execution.project_copy import ProjectCopy
    from pytest_verel.execution.sandbox.limits import Finished
    from pytest_verel.execution.sandbox.running import Sandbox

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
        """Start it, confined by `run`. Only the user's own code may be started without one."""
        words = [*self.program, *arguments, *self.arguments]
        command = run.command(self._python, words) if run else [*self._python, *words]
        with ExitStack() as stack:
            log = stack.enter_context(output.open("wb")) if isinstance(output, Path) else output
            env = {**self.environ, **(stack.enter_context(no_orphans(run.name)) if run else {})}
            with Child(command, cwd=self.cwd, env=env, stdout=log, stderr=log) as child:
                if run:
                    run.on_cancel(child.kill)
                yield child

    def run_in(self, sandbox: "Sandbox", given: bytes, watch: Callable[[], None]) -> "Finished":
        """Run a model's code, with `given` on stdin. That code can read all of `environ`."""
        sandbox = replace(sandbox, view=replace(sandbox.view, cwd=self.cwd))
        python = replace(self, environ=sandbox.variables)._python
        command = [*python, *self.program, *self.arguments]
        return sandbox.run(command, given=given, env=self.environ, watch=watch)

    @property
    def _python(self) -> list[str]:
        return python_for_pytest(self.environ, cwd_is_importable=self.cwd_is_importable)
