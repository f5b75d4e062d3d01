"""A memory's store and scope, with its project, slots and model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from pytest_verel.bus.fact_words import name_key
from pytest_verel.memory import callers, index_keys, scopes
from pytest_verel.memory.database import memory_file
from pytest_verel.memory.embeddings import Embedder
from pytest_verel.memory.encryption import unlocked
from pytest_verel.memory.fix_records import FixRecords, is_about
from pytest_verel.memory.formatting import data_of
from pytest_verel.memory.records import Kind, Record, checked, in_order
from pytest_verel.memory.results import RecordJson
from pytest_verel.memory.scope_writer import ScopeWriter
from pytest_verel.memory.slots import Slots
from pytest_verel.memory.stores import configured_store
from pytest_verel.memory.stores.protocol import Store
from pytest_verel.receipts.keyring import Keyring
from pytest_verel.system import llm
from pytest_verel.system.inputs import Checkout
from pytest_verel.system.masking import redacted

SCOPE = "VEREL_MEMORY_SCOPE"


@dataclass(frozen=True)
class MemoryEnvironment:
    writer: ScopeWriter
    slots: Slots = field(default_factory=Slots)
    embedder: Embedder | None = None
    checkout: Checkout | None = None
    #: Failure memory, if the scope is the project's own.
    fix_records: FixRecords | None = None
    chat: llm.Chat | None = None

    @classmethod
    def of(
        cls,
        checkout: Checkout,
        settings: Mapping[str, Any],
        environ: Mapping[str, str],
        *,
        scope: str | None = None,
        store: Store | None = None,
        chat: llm.Chat | None = None,
    ) -> "MemoryEnvironment":
        """Open a project's memory. `settings` is the table `[tool.verel.memory]`."""
        file = memory_file(checkout)
        chosen = environ.get(SCOPE, "").strip() or settings.get("scope")
        own = checked("scope", chosen or scopes.scope_of(checkout))
        scope = own if scope is None else checked("scope", scope)
        embedder = Embedder.configured_in(environ)
        is_derived = scope == own and not chosen
        writer = ScopeWriter(
            unlocked(store or configured_store(environ, checkout.folder, file), environ),
            scope,
            Keyring(environ),
            embedder.embedded if embedder else list,
            cache(lambda: scopes.pin(checkout, own)) if is_derived else lambda: None,
        )
        fix_records = FixRecords(file, checkout.prefix, own, environ) if scope == own else None
        return cls(writer, Slots(settings.get("slots", ())), embedder, checkout, fix_records, chat)

    @property
    def environ(self) -> Mapping[str, str]:
        return self.writer.keyring.environ

    @property
    def has_model(self) -> bool:
        return bool(self.chat or self.environ.get(llm.PROVIDER) or self.environ.get(llm.BASE_URL))

    def model(self) -> llm.Chat:
        return llm.chosen_chat(self.chat, self.environ)

    def storable(self, what: str, text: object, *longest: int, verbatim: bool = False) -> str:
        return redacted(checked(what, text, *longest, verbatim=verbatim), self.environ)

    def source(self, given: object, what: str = "source") -> str:
        """The name to write under. A server has the last word on it."""
        return callers.source_for(self.writer.store, self.writer.scope, self.storable(what, given))

    def data(self, record: Record) -> RecordJson:
        return data_of(record, self.writer.is_verified(record))

    def unstored_fixes(self, words: Sequence[str] | None = None) -> list[Record]:
        fixes = self.fix_records.read(words) if self.fix_records else []
        stored = {r.id for r in self.writer.find(*(index_keys.of_id(fix.id) for fix in fixes))}
        return [fix for fix in fixes if fix.id not in stored]

    def about(self, subject: str) -> list[Record]:
        """Return every record, past or present, of this subject or of a slot that it aliases."""
        keys = {key for slot in self.slots.about(subject) for key in slot.keys}
        subjects, wanted = {subject, *(name for name, _ in keys)}, name_key(subject)
        found = self.writer.find(*map(index_keys.of_subject, subjects))
        named = ((record, name_key(record.subject), name_key(record.predicate)) for record in found)
        records = {r.id: r for r, *key in named if key[0] == wanted or (*key,) in keys}
        failures = [*self.writer.find(index_keys.of_kind(Kind.FAILURE)), *self.unstored_fixes()]
        records |= {r.id: r for r in failures if is_about(r.subject, subject)}
        return in_order(records.values())
