"""Memory as a library. The commands, the fixture and the MCP tools are thin over it."""

import os
from collections.abc import Callable, Iterable
from functools import cache, partial
from pathlib import Path
from typing import Any

from pytest_verel.bus.error_results import returning_results
from pytest_verel.errors import VerelError
from pytest_verel.memory import (
    auditing,
    erasing,
    index_keys,
    recalling,
    reconciling,
    trusting,
    writing,
)
from pytest_verel.memory.consolidation import consolidate
from pytest_verel.memory.environment import MemoryEnvironment
from pytest_verel.memory.held_out import HeldOut
from pytest_verel.memory.prompting import advice_on
from pytest_verel.memory.records import LONGEST_TEXT, checked
from pytest_verel.memory.scope_writer import Change
from pytest_verel.memory.writing import amount
from pytest_verel.receipts.names import DEFAULT_FOLDER, RECEIPT
from pytest_verel.receipts.verify import read_receipt

_PathLike = str | os.PathLike[str]
Result = dict[str, Any]
_SOURCE = "api"
_as_result = returning_results("memory")


class Memory:
    """One scope of a store. Get one from `verel_hooks.api.memory`, or the `verel_memory` fixture.

    Each method returns plain data, whose `error` is None or else says what went wrong.
    """

    def __init__(self, opener: Callable[[], MemoryEnvironment]) -> None:
        self._home = cache(opener)

    @_as_result
    def remember(
        self,
        subject: str,
        predicate: str,
        text: str,
        *,
        source: str = _SOURCE,
        event: bool = False,
        when: Iterable[str] = (),
        expires_in_days: float | None = None,
    ) -> Result:
        """Claim a slot's value, or note an event. `when` makes it a rule for failures."""
        home = self._home()
        slot = writing.slot_of(home, subject, predicate)
        record = writing.record_of(
            home, slot, text, source, event=event, when=when, days=expires_in_days
        )
        return self._of(writing.remember(home, record))

    @_as_result
    def learn(self, text: str, *, source: str = _SOURCE) -> Result:
        """Have a model split free text into facts, and claim each."""
        return {"changes": [*map(self._of, writing.learn(self._home(), text, source))]}

    @_as_result
    def remember_failure(
        self, text: str, *, fixed_in: Iterable[str], source: str = _SOURCE
    ) -> Result:
        """Note a failure that the gate did not see, and the files that fixed it."""
        home = self._home()
        return self._of(writing.remember(home, writing.failure_of(home, text, fixed_in, source)))

    @_as_result
    def forget(self, subject: str, predicate: str, *, source: str = _SOURCE) -> Result:
        """Retract a slot's value. History keeps it."""
        home = self._home()
        return self._of(writing.forget(home, writing.slot_of(home, subject, predicate), source))

    @_as_result
    def contradict(self, subject: str, predicate: str, *, source: str = _SOURCE) -> Result:
        """Doubt a slot's value, with no other to offer."""
        home = self._home()
        decide = partial(reconciling.contradict, home.storable("source", source))
        return self._of(writing.in_slot(home, writing.slot_of(home, subject, predicate), decide))

    @_as_result
    def confirm(self, id: str, *, by: str) -> Result:
        """For a person: apply a flagged change, or stand by a live value against its rivals."""
        home = self._home()
        decide = partial(reconciling.confirm, person=home.storable("name", by))
        return self._of(writing.by_id(home, checked("id", id), decide))

    @_as_result
    def reject(self, id: str) -> Result:
        """For a person: throw out a flagged change, or a live record of any kind."""
        return self._of(writing.by_id(self._home(), checked("id", id), reconciling.reject))

    @_as_result
    def recall(
        self, query: str, *, limit: int = 5, budget: int = 2000, history: bool = False
    ) -> Result:
        """The critical facts and the best matches. `text` is fenced, and within `budget` tokens."""
        home = self._home()
        sizes = int(amount("the limit", limit, least=1)), int(amount("the budget", budget, least=1))
        asked = recalling.Query(checked("query", query, 5 * LONGEST_TEXT), *sizes, history)
        found = recalling.recall(home, asked)
        return vars(found) | {"records": [*map(home.data, found.records)]}

    @_as_result
    def history(self, subject: str) -> Result:
        """Every record that a subject has had, the oldest first."""
        home = self._home()
        return {"records": [*map(home.data, home.about(home.storable("subject", subject)))]}

    @_as_result
    def pending(self) -> Result:
        """The flagged changes, each with the `live` record that it would change."""
        home = self._home()
        flags = home.book.find(index_keys.FLAGGED)
        values = home.book.find(*{index_keys.of_id(flag.replaces or "") for flag in flags})
        live = {record.id: home.data(record) for record in values}
        return {"records": [home.data(f) | {"live": live.get(f.replaces or "")} for f in flags]}

    @_as_result
    def check_before_act(
        self,
        subject: str,
        predicate: str,
        *,
        min_belief: float = 0.7,
        max_age_days: float = 90,
        allow_candidates: bool = False,
    ) -> Result:
        """`safe` is false, with `reasons`, if the value is unknown, disputed, stale or weak."""
        home = self._home()
        current = home.book.find(*writing.slot_of(home, subject, predicate).labels)
        bars = amount("the belief", min_belief), amount("the age in days", max_age_days)
        reasons = [*trusting.objections(home.book, current, *bars, candidates=allow_candidates)]
        live = reconciling.live_in(current)
        return {"safe": not reasons, "reasons": reasons, "record": live and home.data(live)}

    @_as_result
    def verify(self, receipt: _PathLike | None = None, *, cases: _PathLike | None = None) -> Result:
        """Judge the records that a receipt names, or that held-out cases cover."""
        home = self._home()
        if cases is None:
            folder = home.checkout.folder if home.checkout else Path()
            file = _path(receipt or folder / DEFAULT_FOLDER)
            file = file / RECEIPT if file.is_dir() or not receipt else file
            own = home.checkout if home.episodes else None
            rulings = trusting.by_receipt(home.book, home.slots, file, own)
        elif receipt is None:
            held_out = HeldOut.read(_path(cases), home.checkout)
            rulings = trusting.by_cases(home.book, home.slots, held_out)
        else:
            raise VerelError("give a receipt or cases, and not both")
        return {"rulings": [vars(each) | {"record": home.data(each.record)} for each in rulings]}

    @_as_result
    def consolidate(self, *, across_scopes: bool = False) -> Result:
        """Derive and revise rules and principles. A model, if there is one, words their advice."""
        home = self._home()
        advise = partial(advice_on, home.model()) if home.has_model else lambda place, texts: ""
        absorbed = writing.absorb_episodes(home)
        steps = consolidate(home.book, advise, across_scopes=across_scopes)
        told = [{"action": action, "record": home.data(record)} for action, record in steps]
        return {"failures": absorbed, "steps": told}

    @_as_result
    def embed(self) -> Result:
        """Download the embedding model if need be, and embed the live records that lack it."""
        return {"embedded": writing.embed_all(self._home())}

    @_as_result
    def expire(self, *, erase_after_days: float | None = None) -> Result:
        """Retire what has expired, and perhaps erase all that has been retired for so long."""
        book = self._home().book
        days = None if erase_after_days is None else amount("the days", erase_after_days)
        expired = len(erasing.expire(book).records)
        erased = (
            [] if days is None else erasing.erase(book, lambda: erasing.retired_before(book, days))
        )
        receipt = erasing.receipt(book, None, erased, 0) if erased else None
        return {"expired": expired, "erased": len(erased), "receipt": receipt}

    @_as_result
    def erase(self, subject: str) -> Result:
        """Remove a subject for good, with its history. `mentions` are others that name it."""
        home = self._home()
        return erasing.erase_subject(home, home.storable("subject", subject))

    @_as_result
    def audit(self, *, head: str | None = None, receipt: _PathLike | None = None) -> Result:
        """Check the journal and the records, and perhaps a known head or an erasure's receipt."""
        book = self._home().book
        contents = auditing.contents_of(book)
        problems = [*auditing.problems(book, contents, head)]
        if receipt is not None:
            problems += erasing.flaws_of(read_receipt(_path(receipt)), book, contents.entries)
        return {
            "intact": not problems,
            "problems": problems,
            "scope": book.scope,
            "entries": len(contents.entries),
            "records": len(contents.rows),
            "head": contents.entries[-1].digest if contents.entries else None,
        }

    @_as_result
    def export(self) -> Result:
        """All that the scope holds, retired records and the journal included."""
        home = self._home()
        contents = auditing.contents_of(home.book)
        records = [*home.book.parsed(contents.rows), *home.unstored_episodes()]
        return {
            "scope": home.book.scope,
            "records": [home.data(record) | {"proof": record.proof} for record in records],
            "journal": [entry.fields for entry in contents.entries],
        }

    def _of(self, change: Change) -> Result:
        records = map(self._home().data, change.records)
        return {"outcome": change.outcome, "record": next(records, None), "affected": [*records]}


def _path(given: object) -> Path:
    if not isinstance(given, str | os.PathLike):
        raise VerelError(f"a path is needed, not {given!r:.80}")
    return Path(given)
