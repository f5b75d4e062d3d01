"""The action gateway: it stands between an agent and its tools.

A safe action passes. A consequential one needs a passing gate. An irreversible one needs that too,
and is a dry run until a person approves. Unknown means consequential, and a denial always wins.
"""

from verel_hooks.gateway.decide import Decision, Gateway, repo_gate, repo_reviewer
from verel_hooks.gateway.policy import ActionClass, Policy

__all__ = ["ActionClass", "Decision", "Gateway", "Policy", "repo_gate", "repo_reviewer"]
