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
from pytest_verel.memory.scope_writer import Change, ScopeWriter

_DERIVED = [index_keys.of_kind(Kind.RULE), index_keys.of_kind(Kind.PRINCIPLE)]


def consolidate(book: ScopeWriter, advise: rules.Adviser, *, across_scopes: bool) -> list[Step]:
    """Only `across_scopes` adds to what is global. Without it, that is just kept true."""
    advise = cache(advise)  # a change can be decided twice, and a model is slow

    def derive(draft: Draft) -> None:
        rules.derive(draft, book.find(index_keys.of_kind(Kind.FAILURE)), advise)
        principles.derive(draft)

    steps = _revise(book, derive)
    shared = [each for each in book.in_sight() if each.scope == GLOBAL]
    if across_scopes:
        steps += _revise(replace(book, scope=GLOBAL), partial(_generalise, book, True))
    elif steps and shared:
        with suppress(ForbiddenError):
            steps += _revise(shared[0], partial(_generalise, book, False))
    return steps


def _generalise(book: ScopeWriter, may_add: bool, draft: Draft) -> None:
    scopes = (scope for scope in book.store.scopes() if scope != GLOBAL)
    theirs = (replace(book, scope=scope).find(index_keys.of_kind(Kind.RULE)) for scope in scopes)
    spanning.derive(draft, [rule for each in theirs for rule in each], may_add=may_add)


def _revise(book: ScopeWriter, derive: Callable[[Draft], None]) -> list[Step]:
    steps: list[Step] = []

    def in_slot_of(record: Record) -> Sequence[Record]:
        return book.find(index_keys.of_slot(record.slot)) if record.slot else []

    def decide() -> Change:
        derive(draft := Draft(book.scope, book.find(*_DERIVED), in_slot_of))
        steps[:] = draft.steps
        return Change("consolidated", draft.changed)

    book.change(decide)
    return steps
