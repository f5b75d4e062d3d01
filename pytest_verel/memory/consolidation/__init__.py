"""From fixed failures to rules, from rules to principles, and from scopes to what is global.

All that is derived starts as a candidate, however much evidence it has. A record whose meaning
changes is replaced by a new one, so a proof never outlives what it was given for.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial

from pytest_verel.errors import ForbiddenError
from pytest_verel.memory import index_keys
from pytest_verel.memory.consolidation import principles, rules, spanning
from pytest_verel.memory.consolidation.draft import Draft, Step
from pytest_verel.memory.records import GLOBAL, Kind, Record
from pytest_verel.memory.scope_writer import MemoryChange, ScopeWriter


def consolidate(writer: ScopeWriter, advise: rules.Adviser, *, across_scopes: bool) -> list[Step]:
    """Derive and revise rules. Global rules are updated, and added only with `across_scopes`."""
    advise = cache(advise)  # a change can be decided twice, and a model is slow

    def derive(draft: Draft) -> None:
        rules.derive(draft, writer.find(index_keys.of_kind(Kind.FAILURE)), advise)
        principles.derive(draft)

    steps = _revise(writer, derive)
    shared = [each for each in writer.visible_scopes() if each.scope == GLOBAL]
    if across_scopes:
        steps += _revise(replace(writer, scope=GLOBAL), partial(_generalise, writer, True))
    elif steps and shared:
        with suppress(ForbiddenError):
            steps += _revise(shared[0], partial(_generalise, writer, False))
    return steps


def _generalise(writer: ScopeWriter, may_add: bool, draft: Draft) -> None:
    scopes = (scope for scope in writer.store.scopes() if scope != GLOBAL)
    theirs = (replace(writer, scope=scope).find(index_keys.of_kind(Kind.RULE)) for scope in scopes)
    spanning.derive(draft, [rule for each in theirs for rule in each], may_add=may_add)


def _revise(writer: ScopeWriter, derive: Callable[[Draft], None]) -> list[Step]:
    steps: list[Step] = []

    def in_slot_of(record: Record) -> Sequence[Record]:
        return writer.find(index_keys.of_slot(record.slot)) if record.slot else []

    def decide() -> MemoryChange:
        derive(draft := Draft(writer.scope, writer.find(*index_keys.DERIVED), in_slot_of))
        steps[:] = draft.steps
        return MemoryChange("consolidated", draft.changed)

    writer.change(decide)
    return steps
