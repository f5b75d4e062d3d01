"""API functions for agents and models: hooks, healing, model graders, the fleet and skills."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from verel_hooks.project import results
from verel_hooks.project.locate import PathLike, optional_path, project_at
from verel_hooks.project.results import as_result

if TYPE_CHECKING:
    from pytest_verel.system.llm import Chat
    from verel_hooks.agents.turn_review.python_api import TurnReview
    from verel_hooks.fleet.python_api import Fleet
    from verel_hooks.skills.python_api import Skills


def hook(
    event: str, given: str | bytes, *, agent: str = "claude", repo: PathLike | None = None
) -> results.HookResult:
    """Answer one of an agent's hooks, such as "stop" or "pre-tool", `given` what it sends.

    `outcome` is "pass", "ask" or "block", and `output` is that in the agent's own protocol.
    """
    from verel_hooks.agents import answer_hook

    return as_result("hook", lambda: answer_hook.answer(event, agent, given, optional_path(repo)))


def decisions(repo: PathLike = ".") -> results.DecisionsResult:
    """What the agent hooks have decided, the oldest first."""
    from verel_hooks.gateway import decision_log

    def work() -> results.DecisionsResult:
        file = project_at(Path(repo)).state_folder() / decision_log.NAME
        return {"path": str(file), "decisions": decision_log.read(file)}

    return as_result("decisions", work)


def heal(
    repo: PathLike = ".",
    *,
    agent_cmd: str | None = None,
    chat: "Chat | None" = None,
    relock_cmd: str | None = None,
    max_rounds: int = 3,
    timeout: float = 1800,
    stage: str | None = None,
    base: str | None = None,
    dry_run: bool = False,
    page: PathLike | None = None,
    pytest_args: Sequence[str] = (),
) -> results.HealResult:
    """Repair a red gate in a copy, and apply the patch only if it passes.

    The fixer is `agent_cmd`, or else `chat`, or else the configured model. `terminated_on` is
    "pass", "no_progress", "max_rounds", "conflict" or "error".
    """
    from verel_hooks.healing import rounds
    from verel_hooks.healing.options import HealOptions

    options = HealOptions(
        repo=Path(repo),
        agent_cmd=agent_cmd,
        chat=chat,
        relock_cmd=relock_cmd,
        max_rounds=max_rounds,
        seconds=timeout,
        stage=stage,
        base=base,
        dry_run=dry_run,
        page=None if page is None else os.fspath(page),
        pytest_args=pytest_args,
    )
    return rounds.heal(options)


def rollback(
    repo: PathLike = ".",
    *,
    commit: str = "HEAD",
    apply: bool = False,
    pytest_args: Sequence[str] = (),
) -> results.RollbackResult:
    """Run the canary on a commit, and with `apply` revert it, if the evidence authorises that.

    `outcome` is "healthy", "refused", "would-revert" or "reverted".
    """
    from verel_hooks.healing import rollback

    return rollback.rollback(Path(repo), commit, apply, pytest_args)


def spec(
    ticket: str | None = None,
    *,
    repo: PathLike = ".",
    chat: "Chat | None" = None,
    base: str | None = None,
    save: bool = False,
) -> results.GraderResult:
    """Check the code against a ticket's text, and against the saved checks. Nothing is signed."""
    from pytest_verel.system.tickets import Ticket
    from verel_hooks.gate.single_grader import run_grader

    def read() -> Ticket | None:
        return None if ticket is None else Ticket.of(ticket)

    return run_grader("spec", Path(repo), base, chat=chat, ticket=read, save=save)


def invariants(
    rules: Sequence[str] | None = None,
    *,
    repo: PathLike = ".",
    chat: "Chat | None" = None,
    base: str | None = None,
    save: bool = False,
) -> results.GraderResult:
    """Check these rules, or else those in the project's invariants file. Nothing is signed."""
    from verel_hooks.gate.single_grader import run_grader

    return run_grader("invariants", Path(repo), base, chat=chat, rules=rules, save=save)


def review(
    repo: PathLike = ".", *, chat: "Chat | None" = None, base: str | None = None, focus: str = ""
) -> results.GraderResult:
    """A second model's opinion of the change: at most one issue, and never a failure."""
    from verel_hooks.gate.single_grader import run_grader

    return run_grader("review", Path(repo), base, chat=chat, focus=focus)


def turn_review(repo: PathLike = ".", *, chat: "Chat | None" = None) -> "TurnReview":
    """A second model's reviews of an agent's turns, and the notices that they leave."""
    from verel_hooks.agents.turn_review.python_api import TurnReview

    return TurnReview(Path(repo), chat)


def fleet(repo: PathLike = ".", *, database: str | None = None) -> "Fleet":
    """Runs plans, with its state in the project's SQLite file or else in that Postgres database."""
    from verel_hooks.fleet.python_api import Fleet

    return Fleet(Path(repo), database)


def skills(repo: PathLike = ".", *, chat: "Chat | None" = None) -> "Skills":
    """The project's skills: functions that earned their place by passing cases in the sandbox."""
    from verel_hooks.skills.python_api import Skills

    return Skills(Path(repo), chat)
