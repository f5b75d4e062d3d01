"""What a grader is prepared with: the project, its settings, a model and the session."""

import ast
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from typing_extensions import Self

from pytest_verel.bus.integrity_types import Proof
from pytest_verel.bus.models import SELECTION, Issue, Shortfall
from pytest_verel.bus.mutation_types import MutantRecord
from pytest_verel.bus.policy import ResolvedPolicy, Role
from pytest_verel.errors import ModelError
from pytest_verel.graders.tests import TestResults
from pytest_verel.graders.workspace import Workspace, time_limit
from pytest_verel.messages.claims import ClaimResult
from pytest_verel.messages.pytest_session import PytestSession
from pytest_verel.messages.test_run import Note, TestRun
from pytest_verel.messages.text import clip
from pytest_verel.system.change import Change
from pytest_verel.system.inputs import Checkout
from pytest_verel.system.masking import redacted
from pytest_verel.system.pytest_options import PytestOptions

if TYPE_CHECKING:  # every run makes a context, and few need these
    from pytest_verel.execution.confinement import Confinement
    from pytest_verel.execution.sandbox.running import Sandbox
    from pytest_verel.system.llm import Chat
    from pytest_verel.system.prompt_size import Usage
    from pytest_verel.system.tickets import Ticket


class StaticTool(Protocol):
    """A static grader of this run, for a grader that builds on its findings."""

    @property
    def name(self) -> str: ...

    @property
    def gates(self) -> bool: ...

    def found(self) -> Sequence[Issue] | None:
        """Wait for what it finds in the project itself. Return None if it could not run."""

    def scanned(self) -> Collection[str]:
        """Wait for the files that it checks there."""

    def scan(self, root: Path, inputs: Collection[str]) -> Sequence[Issue]:
        """Return what it finds in a copy."""

    def debt(self, issues: Sequence[Issue]) -> set[int]:
        """Return the positions of those findings that the base has too."""


@dataclass
class SessionContext:
    """The pytest session around the graders. The engine fills in the tests' part when they end."""

    pytest: PytestSession
    options: PytestOptions
    #: The policy as settings and hooks declare it, and each grader's role after the flags.
    declared: ResolvedPolicy
    roles: Mapping[str, Role]
    timeout: float
    change: Change
    #: It is closed when the session ends.
    resources: ExitStack
    workspace: Callable[[str], AbstractContextManager[Workspace]]
    confinement: "Callable[[], Confinement]"
    static_tools: Callable[[], Sequence[StaticTool]]
    chat: "Callable[[str], Chat | None]"
    run: TestRun = field(default_factory=TestRun)
    results: TestResults = field(default_factory=TestResults)
    #: The ways in which the caller ran less than the project's suite, or ran it otherwise.
    departures: Sequence[Shortfall] = ()
    #: Whether every test that the stage asks for ran to its end.
    ran_all: bool = False
    quarantined: Collection[str] = ()

    @property
    def left_tests_out(self) -> bool:
        return any(departure.about == SELECTION for departure in self.departures)

    def notes_for(self, grader: str) -> list[Note]:
        return [note for note in self.run.notes if note["grader"] == grader]


@dataclass
class Extras:
    """What graders add to a run besides their reports."""

    mutants: list[MutantRecord] = field(default_factory=list)
    evidence: list[Proof] = field(default_factory=list)
    shortfalls: list[Shortfall] = field(default_factory=list)
    claims: dict[str, list[ClaimResult]] = field(default_factory=dict)
    #: Every test that may reach one of these lines must run, even if its result could be reused.
    lines_to_reach: dict[str, set[int]] = field(default_factory=dict)
    #: Once the tests have run, those that may have reached a statement of a file. None if unknown.
    tests_reaching: Callable[[str, ast.stmt], set[str] | None] = lambda path, statement: None
    #: Found in the project's files, and to be masked in every report.
    secrets: set[str] = field(default_factory=set, repr=False)


@dataclass(frozen=True)
class GraderContext:
    checkout: Checkout
    tables: Mapping[str, Mapping[str, Any]]
    environ: Mapping[str, str]
    #: Where generated checks are kept until somebody saves them.
    drafts: Path
    #: pytest's `pythonpath`.
    import_roots: Sequence[Path] = ()
    #: None where a command runs one grader by itself, which then sets the fields below.
    session: SessionContext | None = None
    extras: Extras = field(default_factory=Extras)
    #: The caller's own model, if it has one.
    chat: "Chat | None" = None
    ticket: "Callable[[], Ticket | None]" = lambda: None
    #: Invariants to check in place of the project's.
    rules: Sequence[str] | None = None
    #: What the reviewer should look at.
    focus: str = ""
    #: Whether to write generated checks into the project, which a gate never does.
    save: bool = False
    #: Pages to look at besides the project's, and whether only public addresses may be reached.
    pages: Sequence[Mapping[str, Any]] = ()
    public_only: bool = False
    #: Called often, and ends the work by raising.
    watch: Callable[[], None] = lambda: None
    #: Shows a line of progress, where no session does.
    say: Callable[[str], None] = lambda line: None
    #: Counts the calls and tokens of `ask`.
    usage: "Usage | None" = None

    def with_chat(self, grader: str) -> Self:
        """Ask the project's hook for that grader's model."""
        return replace(self, chat=self.session.chat(grader)) if self.session else self

    def table(self, grader: str) -> Mapping[str, Any]:
        return self.tables.get(grader, {})

    def sandbox(self, workspace: Workspace) -> "Sandbox":
        from pytest_verel.execution.sandbox.running import Sandbox
        from pytest_verel.execution.sandbox.settings import SANDBOX, SandboxSettings

        terms = SandboxSettings(**self.table(SANDBOX))
        return Sandbox.around(workspace.checkout, terms, workspace.environ)

    def watch_for(self, workspace: Workspace) -> Callable[[], None]:
        """Return `watch` combined with the grader's time limit, which starts now."""
        check_deadline = time_limit(workspace.timeout)

        def watch() -> None:
            self.watch()
            check_deadline()

        return watch

    def ask(self, grader: str, *turns: str, image: str | None = None) -> str:
        """Ask the model. `turns` are the system prompt, then user and assistant messages."""
        from pytest_verel.system import llm

        self.watch()
        model = {llm.MODEL: name} if (name := self.table(grader).get("model")) else {}
        chat = self.chat or llm.default_chat({**self.environ, **model})
        chat = self.usage.counting(chat) if self.usage else chat
        roles = ["system", *["user", "assistant"] * len(turns)]
        messages = [{"role": r, "content": turn} for r, turn in zip(roles, turns, strict=False)]
        messages[-1] |= {"image": image} if image else {}
        try:
            return llm.without_thinking(llm.redacting(chat, self.environ)(messages))
        except ModelError:
            raise
        except Exception as error:  # the caller's own model can raise anything
            raise ModelError(clip(self.redacted(f"the model failed: {error!r}"))) from error

    def model_name(self, grader: str) -> str | None:
        """Return what tells the grader's model from another, or None if it has none."""
        from pytest_verel.system import llm

        if self.chat:
            return str(getattr(self.chat, "__qualname__", type(self.chat).__qualname__))
        server = [self.environ.get(name, "").strip() for name in (llm.PROVIDER, llm.BASE_URL)]
        model = self.table(grader).get("model") or self.environ.get(llm.MODEL, "")
        return " ".join([*server, model]) if any(server) else None

    def redacted(self, text: str) -> str:
        return redacted(text, self.environ)
