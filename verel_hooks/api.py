"""The one import for a program that embeds the gate.

Nothing here prints or exits, and all of it is safe to call from several threads. Results are
plain data, the same that the commands print with `--json`. An expected failure is a result too:
its `error` says what went wrong, and is None otherwise.
"""

import json
import os
from collections.abc import Callable, Iterable, Sequence
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pytest_verel.bus.results import as_result
from pytest_verel.errors import VerelError
from verel_hooks.gateway import ActionClass, Decision, Gateway, Policy, repo_gate, repo_reviewer
from verel_hooks.projects import project_at
from verel_hooks.results import without_verdict

if TYPE_CHECKING:
    from pytest_verel.memory.library import Memory
    from pytest_verel.memory.stores.protocol import Store
    from pytest_verel.session.publication import Publication
    from pytest_verel.system.llm import Chat
    from verel_hooks.fleet.library import Fleet
    from verel_hooks.skills.library import Skills

__all__ = [
    "ActionClass",
    "Decision",
    "Gateway",
    "Policy",
    "accept",
    "attest",
    "check",
    "decisions",
    "doctor",
    "failures",
    "fleet",
    "heal",
    "hook",
    "iac",
    "init",
    "install",
    "invariants",
    "log",
    "memory",
    "merge",
    "precommit",
    "prepush",
    "quarantine",
    "repo_gate",
    "repo_reviewer",
    "review",
    "rollback",
    "skills",
    "spec",
    "uninstall",
    "verify",
]

# Most functions import their module when called: `verify` and the hooks must start quickly.
_PathLike = str | os.PathLike[str]


def check(
    repo: _PathLike = ".",
    *,
    stage: str | None = None,
    base: str | None = None,
    lint: bool = True,
    pytest_args: Sequence[str] = (),
) -> dict[str, Any]:
    """Run the gate in a child process, and return its `report.json`.

    If the run gave no verdict, `error` says why, and `verdict` is "fail".
    """
    from verel_hooks import checking

    arguments = [*checking.gate_flags(stage, base, lint=lint), *pytest_args]
    return checking.check(Path(repo), arguments, output=None)


def verify(
    receipt: _PathLike | None = None,
    *,
    repo: _PathLike = ".",
    keys: Iterable[_PathLike] = (),
    stage: str | None = None,
    require_public: bool = False,
    signature_only: bool = False,
    commit: str | None = None,
) -> dict[str, Any]:
    """Check a receipt against a checkout, or a commit of it. Without one, use the latest.

    `valid` is true only for a trusted signature over a complete run of exactly these files that
    did not fail. Otherwise `flaw` names the first thing that is wrong.
    """
    from verel_hooks import verifying

    key_files = [Path(key) for key in keys]
    return verifying.verify(
        _path(receipt), Path(repo), key_files, stage, require_public, signature_only, commit
    )


def attest(
    artifacts: _PathLike | None = None,
    *,
    repo: _PathLike = ".",
    stage: str | None = None,
    base: str | None = None,
    policy: _PathLike | None = None,
    run: bool = False,
    sandbox: bool = False,
    pytest_args: Sequence[str] = (),
) -> dict[str, Any]:
    """Judge a finished run again under the base's policy, sign it, and return the new report.

    None of the project's code runs, unless `run` asks for a new run in a child that has no key.
    `sandbox` asks for that too, with the child inside the sandbox.
    """
    from verel_hooks import attesting

    request = attesting.Request(Path(repo), stage, base, _path(policy), sandbox)
    return _report_of(lambda: attesting.attest(request, _path(artifacts), run, pytest_args, None))


def merge(
    shards: Iterable[_PathLike], *, repo: _PathLike = ".", strict: bool = False
) -> dict[str, Any]:
    """Join the artifact folders of shards into one signed run, and return its report."""
    from verel_hooks import merging

    return _report_of(lambda: merging.merge(Path(repo), [*map(Path, shards)], strict=strict))


def log(repo: _PathLike = ".") -> dict[str, Any]:
    """The repository's past receipts. `intact` is false if one was edited, dropped or moved."""
    from verel_hooks import receipt_log

    return receipt_log.log(Path(repo))


def precommit(
    repo: _PathLike = ".", *, reuse: bool = True, pytest_args: Sequence[str] = ()
) -> dict[str, Any]:
    """Gate what is staged. The result is its report, with `passed` and `reused`."""
    from verel_hooks.commits import gating

    return gating.precommit(gating.Request(Path(repo), pytest_args, reuse))


def prepush(
    repo: _PathLike = ".",
    *,
    refs: Iterable[str] = ("HEAD",),
    reuse: bool = True,
    pytest_args: Sequence[str] = (),
) -> dict[str, Any]:
    """Gate each of these commits, until one does not pass. `runs` holds a result for each."""
    from verel_hooks.commits import gating

    request = gating.Request(Path(repo), pytest_args, reuse)
    return gating.prepush(request, [(ref, ref) for ref in refs])


def install(
    repo: _PathLike = ".", *, command: str | None = None, agent: str | None = None
) -> dict[str, Any]:
    """Add the git hooks, or else those of a coding agent: claude, codex, cursor or gemini.

    `command` reaches the project's environment, as "uv run" does.
    """
    from verel_hooks.agents.dialects import dialect_of
    from verel_hooks.agents.installing import AgentHooks
    from verel_hooks.commits.installing import Hooks

    def work() -> dict[str, Any]:
        project = project_at(Path(repo))
        hooks = Hooks(project) if agent is None else AgentHooks(project, dialect_of(agent))
        return {"hooks": hooks.install(command)}

    return as_result("install", work)


def uninstall(repo: _PathLike = ".", *, agent: str | None = None) -> dict[str, Any]:
    """Remove all our hooks, or only one agent's, and put back what was there before."""
    from verel_hooks.agents.installing import uninstall

    return as_result("uninstall", lambda: {"hooks": uninstall(project_at(Path(repo)), agent)})


def hook(
    event: str, given: str | bytes, *, agent: str = "claude", repo: _PathLike | None = None
) -> dict[str, Any]:
    """Answer an agent's "start", "stop" or "pre-tool" hook, `given` what it sends.

    `outcome` is "pass", "ask" or "block", and `output` is that in the agent's own protocol.
    """
    from verel_hooks.agents import hooks

    return as_result("hook", lambda: hooks.answer(event, agent, given, _path(repo)))


def decisions(repo: _PathLike = ".") -> dict[str, Any]:
    """What the agent hooks have decided, the oldest first."""
    from verel_hooks.gateway import decision_log

    def work() -> dict[str, Any]:
        file = project_at(Path(repo)).state_folder() / decision_log.NAME
        return {"path": str(file), "decisions": decision_log.read(file)}

    return as_result("decisions", work)


def heal(
    repo: _PathLike = ".",
    *,
    agent_cmd: str | None = None,
    chat: "Chat | None" = None,
    relock_cmd: str | None = None,
    max_rounds: int = 3,
    timeout: float = 1800,
    stage: str | None = None,
    base: str | None = None,
    dry_run: bool = False,
    page: _PathLike | None = None,
    pytest_args: Sequence[str] = (),
) -> dict[str, Any]:
    """Repair a red gate in a copy, and apply the patch only if it passes.

    The fixer is `agent_cmd`, or else `chat`, or else the configured model. `terminated_on` is
    "pass", "no_progress", "max_rounds", "conflict" or "error".
    """
    from verel_hooks.healing import rounds

    request = rounds.Request(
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
    return rounds.heal(request)


def rollback(
    repo: _PathLike = ".",
    *,
    commit: str = "HEAD",
    apply: bool = False,
    pytest_args: Sequence[str] = (),
) -> dict[str, Any]:
    """Run the canary on a commit, and with `apply` revert it, if the evidence authorises that.

    `outcome` is "healthy", "refused", "would-revert" or "reverted".
    """
    from verel_hooks import reverting

    request = reverting.Request(Path(repo), commit, apply, pytest_args)
    return as_result("rollback", lambda: reverting.rollback(request))


def spec(
    ticket: str | None = None,
    *,
    repo: _PathLike = ".",
    chat: "Chat | None" = None,
    base: str | None = None,
    save: bool = False,
) -> dict[str, Any]:
    """Check the code against a ticket's text, and against the saved checks. Nothing is signed."""
    from pytest_verel.system.tickets import Ticket
    from verel_hooks.solo import Request, examine

    def read() -> Ticket | None:
        return None if ticket is None else Ticket.of(ticket)

    return examine(Request("spec", Path(repo), base, chat, ticket=read, save=save))


def invariants(
    rules: Sequence[str] | None = None,
    *,
    repo: _PathLike = ".",
    chat: "Chat | None" = None,
    base: str | None = None,
    save: bool = False,
) -> dict[str, Any]:
    """Check these rules, or else those in the project's invariants file. Nothing is signed."""
    from verel_hooks.solo import Request, examine

    return examine(Request("invariants", Path(repo), base, chat, rules=rules, save=save))


def review(
    repo: _PathLike = ".", *, chat: "Chat | None" = None, base: str | None = None, focus: str = ""
) -> dict[str, Any]:
    """A second model's opinion of the change: at most one issue, and never a failure."""
    from verel_hooks.solo import Request, examine

    return examine(Request("review", Path(repo), base, chat, focus=focus))


def iac(
    repo: _PathLike = ".",
    *,
    plans: Iterable[_PathLike] = (),
    manifests: Iterable[_PathLike] = (),
    base: str | None = None,
) -> dict[str, Any]:
    """Gate these plans and manifests, or else the project's. Returns the `report.json`."""
    from verel_hooks.infrastructure import gate

    return _report_of(lambda: gate(Path(repo), [*map(Path, plans)], [*map(Path, manifests)], base))


def init(repo: _PathLike = ".", *, hooks: bool = True, dry_run: bool = False) -> dict[str, Any]:
    """Add `[tool.verel]` to `pyproject.toml` if it is not there, and install the git hooks."""
    from verel_hooks import onboarding

    return as_result("init", lambda: onboarding.init(Path(repo), hooks=hooks, dry_run=dry_run))


def doctor(repo: _PathLike = ".") -> dict[str, Any]:
    """Check the set-up. `healthy` is false if any of the `checks` would stop the gate."""
    from verel_hooks import diagnosis

    return as_result("doctor", lambda: diagnosis.doctor(Path(repo)))


def accept(
    fingerprint: str, *, reason: str, expires: date | str | None = None, repo: _PathLike = "."
) -> dict[str, Any]:
    """Waive a finding of the last run, by its fingerprint or the start of it."""
    from verel_hooks import excusing

    return as_result("accept", lambda: excusing.accept(Path(repo), fingerprint, reason, expires))


def quarantine(
    test: str, *, reason: str, expires: date | str | None = None, repo: _PathLike = "."
) -> dict[str, Any]:
    """Quarantine a test by its id, for 14 days unless `expires` says otherwise."""
    from verel_hooks import excusing

    return as_result("quarantine", lambda: excusing.quarantine(Path(repo), test, reason, expires))


def failures(repo: _PathLike = ".") -> dict[str, Any]:
    """The failures that are remembered in this branch's past, the latest first."""
    from verel_hooks import failure_list

    return as_result("failures", lambda: failure_list.failures(Path(repo)))


def memory(
    repo: _PathLike = ".",
    *,
    scope: str | None = None,
    store: "Store | None" = None,
    chat: "Chat | None" = None,
) -> "Memory":
    """The project's memory, or another scope's. Nothing is opened until a method is called."""
    from verel_hooks.memories import memory_at

    return memory_at(Path(repo), scope, store, chat)


def fleet(repo: _PathLike = ".", *, database: str | None = None) -> "Fleet":
    """Runs plans, with its state in the project's SQLite file or else in that Postgres database."""
    from verel_hooks.fleet.library import Fleet

    return Fleet(Path(repo), database)


def skills(repo: _PathLike = ".", *, chat: "Chat | None" = None) -> "Skills":
    """The project's skills: functions that earned their place by passing cases in the sandbox."""
    from verel_hooks.skills.library import Skills

    return Skills(Path(repo), chat)


def _path(given: _PathLike | None) -> Path | None:
    return None if given is None else Path(given)


def _report_of(work: "Callable[[], Publication]") -> dict[str, Any]:
    try:
        return dict(json.loads(work().report))
    except (VerelError, OSError) as error:
        return without_verdict(error)
