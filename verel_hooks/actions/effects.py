"""The effects that a tool call can have, and whether each needs the gate or a person."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from enum import Enum
from functools import cached_property

from pytest_verel.errors import VerelError
from verel_hooks.gateway.tool_rules import ActionClass, ToolRules

TYPE_CHECKING = False
if TYPE_CHECKING:
    from pathlib import Path

    from verel_hooks.actions.protected_paths import Home, ProtectedPaths


class Effect(Enum):
    """The mildest first. Each value completes a sentence about the action."""

    HARMLESS = "is local work"
    EDITS = "edits files"
    OUTSIDE = "writes outside the project"
    UNKNOWN = "may hand work to others"
    COMMITS = "commits work"
    DELIVERS = "delivers work"
    DESTROYS = "cannot be undone"
    ELSEWHERE = "acts on another checkout, which this gate does not see"
    HIDDEN = "runs a command that cannot be seen"
    WEAKENS = "may change the gate's own policy, waivers or hooks"
    BYPASSES = "skips the commit hooks"
    SHIPS = "has effects that cannot be taken back"
    DENIED = "is denied by [tool.verel.agents]"

    @property
    def needs_gate(self) -> bool:
        """Whether the gate must pass first. Local work never waits, since it may be the repair."""
        return self.hands_over or self in (Effect.UNKNOWN, Effect.COMMITS)

    @property
    def hands_over(self) -> bool:
        """Whether the whole branch must pass, and not only the agent's part of it."""
        return self in (Effect.DELIVERS, Effect.BYPASSES, Effect.SHIPS)

    @property
    def needs_person(self) -> bool:
        return self.rank >= Effect.DESTROYS.rank

    @property
    def rank(self) -> int:
        return list(Effect).index(self)

    @property
    def action_class(self) -> ActionClass:
        if self.needs_person:
            return ActionClass.IRREVERSIBLE
        return ActionClass.CONSEQUENTIAL if self.needs_gate else ActionClass.SAFE


OF_CLASS = {
    ActionClass.SAFE: Effect.HARMLESS,
    ActionClass.CONSEQUENTIAL: Effect.DELIVERS,
    ActionClass.IRREVERSIBLE: Effect.SHIPS,
}


class Delivery(Enum):
    STAGED = "what is staged"
    COMMITTED = "what is committed"


class Step:
    def __init__(self, what: str, effect: Effect, delivers: Delivery | None = None) -> None:
        #: The command or the tool, for a message.
        self.what = what
        self.effect, self.delivers = effect, delivers

    def __str__(self) -> str:
        return f"`{self.what}` {self.effect.value}"


class CallContext:
    """The folder, policy and environment in which a tool call is judged.

    Many calls are judged by the tool's name alone, and load nothing that deals with paths.
    """

    def __init__(
        self, cwd: Path | str, project: Home, policy: ToolRules, environ: Mapping[str, str]
    ) -> None:
        self._cwd, self.project, self.policy, self.environ = cwd, project, policy, environ

    @cached_property
    def cwd(self) -> Path:
        from pathlib import Path

        return Path(self._cwd)

    @cached_property
    def protected(self) -> ProtectedPaths:
        from verel_hooks.actions.protected_paths import ProtectedPaths

        return ProtectedPaths(self.project)

    def in_folder(self, word: str) -> CallContext:
        folder = os.path.join(self._cwd, self._expanded(word))  # noqa: PTH118
        return CallContext(folder, self.project, self.policy, self.environ)

    def with_variables(self, more: Mapping[str, str]) -> CallContext:
        return CallContext(self._cwd, self.project, self.policy, {**self.environ, **more})

    @property
    def is_in_project(self) -> bool:
        here = self.path(os.path.realpath(self.cwd))
        roots = (up for up in (here, *here.parents) if os.path.lexists(up / ".git"))
        return next(roots, self.project.root) == self.project.root

    def path(self, word: str) -> Path:
        return self.cwd / self._expanded(word)

    def _expanded(self, word: str) -> str:
        if "\0" in word:
            raise VerelError(f"{word!r:.80} holds a null byte")
        home = self.environ.get("HOME", "~")
        return home + word[1:] if word.split("/")[0] == "~" else word


def file_name(word: str) -> str:
    """As `PurePosixPath(word).name`, for which a harmless command need not load `pathlib`."""
    return next((part for part in reversed(word.split("/")) if part not in ("", ".")), "")


def most_severe(effects: Sequence[Effect]) -> Effect:
    return max(effects, key=lambda effect: effect.rank, default=Effect.HARMLESS)


def may_change_files(arguments: Mapping[str, object], steps: Sequence[Step]) -> bool:
    """Any command may, since we do not read what a script does."""
    is_command = "command" in arguments or "cmd" in arguments
    return is_command or any(step.effect is not Effect.HARMLESS for step in steps)
