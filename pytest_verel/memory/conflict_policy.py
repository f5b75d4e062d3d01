"""Whose claim may replace whose value. It is stored in the scope, so it binds every client."""

from collections.abc import Sequence
from dataclasses import dataclass

from pytest_verel.errors import StoreError, VerelError
from pytest_verel.memory import callers, index_keys
from pytest_verel.memory.records import Kind, Record
from pytest_verel.memory.scope_writer import MemoryChange, ScopeWriter
from pytest_verel.messages.text import unknown

MODES = RECENCY, AUTHORITY, REVIEW = "recency", "authority", "review"
#: The default sources. Many writers share each, so none shows that a value is one's own.
_UNNAMED = frozenset({"api", "cli", "mcp"})


@dataclass(frozen=True)
class ConflictPolicy:
    mode: str = RECENCY
    #: Names of sources, the highest first. All others rank below them.
    ranking: Sequence[str] = ()

    def protects(self, live: Record, source: str) -> bool:
        """Whether this source's change to the value must wait for a person."""
        holders = {live.source, *live.supporters}
        if self.mode == AUTHORITY:
            return self._rank(source) < max(map(self._rank, holders))
        return self.mode == REVIEW and (holders != {source} or source in _UNNAMED)

    def _rank(self, source: str) -> tuple[int, int]:
        """A role on the server comes first, and the ranking orders those of one role."""
        names = {source, *(name for name in self.ranking if _has_a_role(source, name))}
        places = (place for place, name in enumerate(self.ranking) if name in names)
        return callers.authority_of(source), -next(places, len(self.ranking))


def policy_of(writer: ScopeWriter) -> ConflictPolicy:
    record = record_of(writer)
    return policy_in(record) if record else ConflictPolicy()


def record_of(writer: ScopeWriter) -> Record | None:
    """Each setting adds a row, and the latest holds."""
    return next(reversed(writer.find(index_keys.of_kind(Kind.POLICY))), None)


def policy_in(record: Record) -> ConflictPolicy:
    match record.details:
        case {"mode": mode, "ranking": [*names]} if mode in MODES:
            return ConflictPolicy(mode, tuple(map(str, names)))
    raise StoreError(f"the conflict policy {record.id} is damaged: set it again")


def set_policy(writer: ScopeWriter, mode: str, ranking: Sequence[str], by: str) -> Record:
    if mode not in MODES:
        raise VerelError(unknown("conflict policy", mode, MODES))
    if ranking and mode != AUTHORITY:
        raise VerelError(f"only the policy {AUTHORITY} ranks sources")
    if mode == AUTHORITY and not (ranking or callers.authority_of(by)):
        raise VerelError("name the sources that have authority, the highest first")
    if joined := next((name for name in ranking if {*name} & {*",>"}), None):
        raise VerelError(f"{joined!r} would be one source: give each by itself")
    if len({*ranking}) < len(ranking):
        raise VerelError("the ranking names a source twice")
    text = f"{mode}: {' > '.join(ranking)}" if ranking else mode
    details = {"mode": mode, "ranking": [*ranking]}
    record = Record.logged(Kind.POLICY, writer.scope, text, by).but(details=details)
    return writer.change(lambda: MemoryChange("policy set", [record])).records[0]


def _has_a_role(source: str, name: str) -> bool:
    return any(source == callers.with_role(name, role) for role in callers.AUTHORITY)
