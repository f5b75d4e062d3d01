"""List and count a scope's records, with no query."""

from collections import Counter
from collections.abc import Iterable

from pytest_verel.bus.fact_words import name_key
from pytest_verel.memory import index_keys, recalling
from pytest_verel.memory.conflict_policy import policy_of
from pytest_verel.memory.encryption import key_id_of
from pytest_verel.memory.environment import MemoryEnvironment
from pytest_verel.memory.records import LOGGED_KINDS, VALUE_KINDS, Kind, Record, Status
from pytest_verel.memory.results import StatsResult
from pytest_verel.memory.scope_writer import ScopeWriter

_LISTED = (*VALUE_KINDS, Kind.EVENT)


def listed(env: MemoryEnvironment, subject: str | None, *, history: bool) -> list[Record]:
    """Values and events, in the order of their names. Failures have `verel failures`."""
    if subject is not None:
        found = env.about(subject)
    else:
        found = env.writer.find(*map(index_keys.of_kind, _LISTED) if history else [index_keys.LIVE])
    records = [r for r in found if r.kind in _LISTED and (history or r.is_live)]
    if not history:
        _, outranked = recalling.in_declared_slots(env.writer, env.slots)
        records = [record for record in records if record.id not in outranked]
    return sorted(records, key=lambda r: (name_key(r.subject), name_key(r.predicate)))


def pending(writer: ScopeWriter) -> list[tuple[Record, Record | None]]:
    """Each flag, with the value that it disputes. It has ended if that value has expired."""
    flags = writer.find(index_keys.FLAGGED)
    values = writer.find(*{index_keys.of_id(flag.replaces) for flag in flags if flag.replaces})
    by_id = {record.id: record for record in values}
    pairs = ((flag, by_id.get(flag.replaces or "")) for flag in flags)
    return [(flag, live) for flag, live in pairs if not (live and live.has_expired)]


def stats(env: MemoryEnvironment) -> StatsResult:
    writer = env.writer
    rows = writer.find(*map(index_keys.of_kind, Kind))
    records = [record for record in rows if record.kind not in LOGGED_KINDS]
    live = [record for record in records if record.is_live]
    statuses = (Status.EXPIRED if r.is_current and r.has_expired else r.status for r in records)
    return {
        "scope": writer.scope,
        "policy": policy_of(writer).mode,
        "key_id": key_id_of(writer.store),
        "live": len(live),
        "verified": sum(map(writer.verifier(), live)),
        "pending": len(pending(writer)),
        "kinds": _counted(record.kind.value for record in rows),
        "statuses": _counted(status.value for status in statuses),
        "sources": _counted(record.source for record in records),
        "changes": _counted(str(entry.fields.get("action")) for entry in writer.entries()),
    }


def _counted(names: Iterable[str]) -> dict[str, int]:
    return dict(Counter(names).most_common())
