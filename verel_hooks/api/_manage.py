"""API functions that set a project up, and manage what it keeps between runs."""

from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING

from verel_hooks.project import results
from verel_hooks.project.locate import PathLike, project_at
from verel_hooks.project.results import as_result

if TYPE_CHECKING:
    from pytest_verel.memory.library import Memory
    from pytest_verel.memory.stores.protocol import Store
    from pytest_verel.system.llm import Chat


def init(repo: PathLike = ".", *, hooks: bool = True, dry_run: bool = False) -> results.InitResult:
    """Add `[tool.verel]` to `pyproject.toml` if it is not there, and install the git hooks."""
    from verel_hooks.manage import init

    return as_result("init", lambda: init.init(Path(repo), hooks=hooks, dry_run=dry_run))


def doctor(repo: PathLike = ".") -> results.DoctorResult:
    """Check the set-up. `healthy` is false if any of the `checks` would stop the gate."""
    from verel_hooks.manage import doctor

    return as_result("doctor", lambda: doctor.doctor(Path(repo)))


def install(
    repo: PathLike = ".", *, command: str | None = None, agent: str | None = None
) -> results.InstallResult:
    """Add the git hooks, or else an agent's: claude, codex, copilot, cursor or gemini.

    `command` reaches the project's environment, as "uv run" does.
    """
    from verel_hooks.agents.install_hooks import AgentHooks
    from verel_hooks.agents.protocols import protocol_of
    from verel_hooks.commits.install_hooks import GitHooks

    def work() -> results.InstallResult:
        project = project_at(Path(repo))
        hooks = GitHooks(project) if agent is None else AgentHooks(project, protocol_of(agent))
        return {"hooks": hooks.install(command)}

    return as_result("install", work)


def uninstall(repo: PathLike = ".", *, agent: str | None = None) -> results.InstallResult:
    """Remove all our hooks, or only one agent's, and put back what was there before."""
    from verel_hooks.agents.install_hooks import uninstall

    return as_result("uninstall", lambda: uninstall(project_at(Path(repo)), agent))


def accept(
    fingerprint: str,
    *more: str,
    reason: str,
    expires: date | str | None = None,
    repo: PathLike = ".",
) -> results.WaiverResult:
    """Waive findings of the last run, each by its fingerprint or the start of it."""
    from verel_hooks.manage import waivers

    handles = [fingerprint, *more]
    return as_result("accept", lambda: waivers.accept(Path(repo), handles, reason, expires))


def quarantine(
    test: str, *, reason: str, expires: date | str | None = None, repo: PathLike = "."
) -> results.WaiverResult:
    """Quarantine a test by its id, for 14 days unless `expires` says otherwise."""
    from verel_hooks.manage import waivers

    return as_result("quarantine", lambda: waivers.quarantine(Path(repo), test, reason, expires))


def failures(repo: PathLike = ".") -> results.FailuresResult:
    """The failures that are remembered in this branch's past, the latest first."""
    from verel_hooks.manage import failures

    return as_result("failures", lambda: failures.failures(Path(repo)))


def memory(
    repo: PathLike = ".",
    *,
    scope: str | None = None,
    store: "Store | None" = None,
    chat: "Chat | None" = None,
) -> "Memory":
    """The project's memory, or another scope's. Nothing is opened until a method is called."""
    from verel_hooks.project.open_memory import memory_at

    return memory_at(Path(repo), scope, store, chat)
