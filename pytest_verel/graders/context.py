"""What some graders are given besides a workspace: a model, a sandbox and their terms."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pytest_verel.errors import ModelError
from pytest_verel.execution.sandbox.running import Sandbox
from pytest_verel.execution.sandbox.settings import SANDBOX, SandboxTerms
from pytest_verel.graders.workspace import Workspace, time_limit
from pytest_verel.messages.text import clip
from pytest_verel.system import llm
from pytest_verel.system.masking import redacted
from pytest_verel.system.tickets import Ticket


@dataclass(frozen=True)
class GraderContext:
    tables: Mapping[str, Mapping[str, Any]]
    environ: Mapping[str, str]
    #: Where generated checks are kept until somebody saves them.
    drafts: Path
    #: The caller's own model for a grader, if it has one.
    chats: Mapping[str, llm.Chat | None] = field(default_factory=dict)
    ticket: Callable[[], Ticket | None] = lambda: None
    #: Invariants to check in place of the project's.
    rules: Sequence[str] | None = None
    #: What the reviewer should look at.
    focus: str = ""
    #: Whether to write generated checks into the project, which a gate never does.
    save: bool = False
    #: pytest's `pythonpath`.
    import_roots: Sequence[Path] = ()
    #: Pages to look at besides the project's, and whether only public addresses may be reached.
    pages: Sequence[Mapping[str, Any]] = ()
    public_only: bool = False
    #: What the tests have left for each grader.
    notes: Mapping[str, Sequence[Mapping[str, Any]]] = field(default_factory=dict)
    #: Whether some tests did not run, which might have left more.
    is_partial: Callable[[], bool] = lambda: False
    #: Called often, and ends the work by raising.
    watch: Callable[[], None] = lambda: None

    def terms(self, grader: str) -> Mapping[str, Any]:
        return self.tables.get(grader, {})

    def sandbox(self, workspace: Workspace) -> Sandbox:
        terms = SandboxTerms(**self.terms(SANDBOX))
        return Sandbox.around(workspace.checkout, terms, workspace.environ)

    def watch_for(self, workspace: Workspace) -> Callable[[], None]:
        """`watch`, with the grader's time limit, which starts now."""
        mind_the_time = time_limit(workspace.timeout)

        def watch() -> None:
            self.watch()
            mind_the_time()

        return watch

    def ask(self, grader: str, *turns: str, image: str | None = None) -> str:
        """The turns are the instructions, and then ours and the model's by turns."""
        self.watch()
        model = {llm.MODEL: name} if (name := self.terms(grader).get("model")) else {}
        chat = self.chats.get(grader) or llm.default_chat({**self.environ, **model})
        roles = ["system", *["user", "assistant"] * len(turns)]
        messages = [{"role": r, "content": turn} for r, turn in zip(roles, turns, strict=False)]
        messages[-1] |= {"image": image} if image else {}
        try:
            return llm.spoken(llm.redacting(chat, self.environ)(messages))
        except ModelError:
            raise
        except Exception as error:  # the caller's own model can raise anything
            raise ModelError(clip(self.redacted(f"the model failed: {error!r}"))) from error

    def redacted(self, text: str) -> str:
        return redacted(text, self.environ)
