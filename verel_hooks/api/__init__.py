"""The one import for a program that embeds the gate.

Nothing here prints or exits, and all of it is safe to call from several threads. Results are
plain data, the same that the commands print with `--json`. An expected failure is a result too:
its `error` says what went wrong, and is None otherwise.
"""

# Most functions import their module when called: `verify` and the hooks must start quickly.
from verel_hooks.api._agents import (
    decisions,
    fleet,
    heal,
    hook,
    invariants,
    review,
    rollback,
    skills,
    spec,
)
from verel_hooks.api._gating import attest, check, iac, log, merge, precommit, prepush, verify
from verel_hooks.api._manage import (
    accept,
    doctor,
    failures,
    init,
    install,
    memory,
    quarantine,
    uninstall,
)
from verel_hooks.gateway import ActionClass, Decision, Gateway, Policy, repo_gate, repo_reviewer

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
