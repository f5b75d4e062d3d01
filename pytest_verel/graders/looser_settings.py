"""How an edit to a grader's table asks less than before. Each function says so, or returns None."""

from collections.abc import Mapping
from math import inf
from typing import Any

from pytest_verel.bus.mutation_types import MutationSettings
from pytest_verel.messages.text import some_of

LOOSENS = "this change loosens the policy:"
_Table = Mapping[str, Any]


def any_edit(name: str, before: _Table, now: _Table) -> str | None:
    """We cannot tell whether other arguments or commands check less, so only additions pass."""
    is_narrowed = {"args", "files", "folders"} & (now.keys() - before.keys())
    if is_narrowed or not _only_adds(before, now):
        return f"this change edits [tool.verel.{name}], which can loosen the policy"
    return None


def mutation(name: str, before: _Table, now: _Table) -> str | None:
    was, is_now = MutationSettings(**before), MutationSettings(**now)
    if more := {*is_now.exclude} - {*was.exclude}:
        return f"{LOOSENS} it keeps {some_of(more)} from mutation testing"
    is_lower = is_now.cap < was.cap or is_now.budget < was.budget
    return f"{LOOSENS} it lowers the cap or the budget of mutation testing" if is_lower else None


def integrity(name: str, before: _Table, now: _Table) -> str | None:
    is_off = before.get("changes_need_waiver") and not now.get("changes_need_waiver")
    return f"{LOOSENS} it turns off `changes_need_waiver`" if is_off else None


def smell(name: str, before: _Table, now: _Table) -> str | None:
    is_raised = now.get("budget", inf) > before.get("budget", inf)  # with none, nothing blocks
    return f"{LOOSENS} it drops or raises the complexity budget" if is_raised else None


def _only_adds(before: object, now: object) -> bool:
    if isinstance(before, dict) and isinstance(now, dict):
        is_same = all(before.get(key) == now.get(key) for key in ("run", "args"))
        return is_same and all(
            key in now and _only_adds(it, now[key]) for key, it in before.items()
        )
    if isinstance(before, list) and isinstance(now, list):
        return all(any(_only_adds(old, new) for new in now) for old in before)
    return before == now
