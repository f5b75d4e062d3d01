"""Have the child check one target, in each way that may work, until one does."""

import tempfile
from collections.abc import Collection, Generator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from pytest_verel.errors import ToolError
from pytest_verel.execution.allowances import Allowances, explain
from pytest_verel.execution.confinement import Confinement
from pytest_verel.execution.project_copy import ProjectCopy
from pytest_verel.execution.redirection import moved_text, redirected
from pytest_verel.graders.migrations import child, postgres
from pytest_verel.graders.migrations.child import messages
from pytest_verel.graders.migrations.child.messages import Finding, Request, Server, Target
from pytest_verel.graders.workspace import Workspace
from pytest_verel.messages.json_files import ResultFile, write_request
from pytest_verel.messages.text import last_lines
from pytest_verel.system.interpreters import python_for_pytest

_Environ = Mapping[str, str]


@dataclass(frozen=True)
class Answer:
    findings: Sequence[Finding]
    #: Why the check was not done in full, if it was not.
    trouble: str | None = None
    #: Whether the names of tables and columns were compared all the same.
    has_names: bool = False

    def has(self, kind: str) -> bool:
        return any(finding.kind == kind for finding in self.findings)


@dataclass(frozen=True)
class Surroundings:
    """What the project's code needs besides its files."""

    #: The user's variables, and then the tests', if those differ.
    environs: Sequence[_Environ]
    import_roots: Sequence[Path] = ()
    allowed: Allowances = field(default_factory=Allowances)
    #: What the user's tests connected to.
    connections: Collection[str] = ()


@dataclass
class Runner:
    workspace: Workspace
    given: Surroundings

    @cached_property
    def root(self) -> Path:
        """A copy, since importing a project may create or open its SQLite file."""
        workspace = self.workspace
        if workspace.is_copy:
            return workspace.root
        home = workspace.scratch / "copy"
        return ProjectCopy.of_working_tree(workspace.checkout, workspace.inputs, home).root

    def ask(self, target: Target) -> Answer:
        failed = []
        with closing(self._attempts(target)) as attempts:
            for answer in attempts:
                if answer.trouble is None:
                    return answer
                failed.append(answer)
        # A fault of the code says most, and the want of a server least.
        worst = min(
            failed, key=lambda a: (not a.has(messages.BROKEN), a.has(messages.NEEDS_POSTGRES))
        )
        if target.kind != "django" and not worst.has(messages.BROKEN):
            for environ in self.given.environs:
                if (answer := self._run(target, environ, names_only=True)).trouble is None:
                    crashes = [f for f in worst.findings if f.kind == messages.CRASH]
                    return Answer([*crashes, *answer.findings], worst.trouble, has_names=True)
        return worst

    def _attempts(self, target: Target) -> Generator[Answer, None, None]:
        for environ in self.given.environs:
            yield (answer := self._run(target, environ))
            if not answer.has(messages.NEEDS_POSTGRES):
                continue
            with suppress(ToolError), postgres.private(self.workspace) as own:
                yield self._run(target, environ, own)
            # It has the extensions and roles that the project needs.
            if server := postgres.of_the_tests(self.given.connections):
                yield self._run(target, environ, server)

    def _run(
        self,
        target: Target,
        environ: _Environ,
        server: Server | None = None,
        *,
        names_only: bool = False,
    ) -> Answer:
        workspace, real = self.workspace, self.workspace.original
        home = Path(tempfile.mkdtemp(dir=workspace.scratch))
        moves = {str(real.root): str(self.root)}
        roots = [moved_text(moves, str(path)) for path in (*self.given.import_roots, real.folder)]
        write_request(home, Request(target, str(self.root), roots, server, names_only))
        # The order of a set must be the same on the base.
        environ = redirected(moves, environ, home) | {"PYTHONHASHSEED": "0"}
        with (
            closing(self._confinement(home, environ, server)) as confinement,
            confinement.run([home, self.root]) as run,
        ):
            python = python_for_pytest(environ)
            command = run.command(python, ["-m", child.__name__, str(home)])
            finished = workspace.run(command, cwd=self.root / target.folder, env=environ)
        answer = Answer(ResultFile(home / messages.RESULTS).read(Finding))
        if answer.has(messages.DONE):
            return answer
        said = (f.subject for f in answer.findings if f.kind in (messages.FAILED, messages.BROKEN))
        reasons = [next(said, None) or last_lines(finished.stderr, 3)]
        reasons += [explain(run.refusals)] if run.refusals else []
        return replace(answer, trouble="\n".join(reasons))

    def _confinement(self, home: Path, environ: _Environ, server: Server | None) -> Confinement:
        """Unlike a replay, it gets the tests' server only to make a database there."""
        is_own = server and server.user
        own = [postgres.socket_of(server)] if server and is_own else []
        allowed = replace(self.given.allowed, servers=[*self.given.allowed.servers, *own])
        confinement = Confinement(home / "c", [self.workspace.original.root], allowed, environ)
        if server and not is_own:
            confinement.servers.add(self.given.connections)
        return confinement
