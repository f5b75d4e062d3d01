"""A record as a line for a reader, and as plain data for a program."""

from collections.abc import Sequence
from typing import cast

from pytest_verel.memory.records import GLOBAL, Kind, Record, Status
from pytest_verel.memory.results import RecordJson
from pytest_verel.messages.text import timestamp


def line_of(record: Record, is_verified: bool, *more: str) -> str:
    if (status := _status(record)) is Status.LOGGED:
        return f"[{record.kind}, by {record.source}, {timestamp(record.created)}] {record.text}"
    marks = [
        _trust(is_verified) if status is Status.LIVE else status,
        record.kind is not Kind.FACT and record.kind,
        record.retracts and "request to forget",
        record.rivals and "disputed",
        record.scope == GLOBAL and GLOBAL,
        *more,
        record.expires and record.is_live and f"until {timestamp(record.expires)}",
        f"belief {record.belief:.2f}",
        timestamp(record.created)[:10],
    ]
    fixed = record.kind is Kind.FAILURE and record.places
    remark = f" (fixed by changing {', '.join(record.places)})" if fixed else ""
    return f"[{', '.join(map(str, filter(None, marks)))}] {record.gist}{remark}"


def condition_of(when: Sequence[str], unless: Sequence[str]) -> str:
    return f"when {' '.join(when)}" + (f", unless {' or '.join(unless)}" if unless else "")


def data_of(record: Record, is_verified: bool) -> RecordJson:
    hidden = {"version", "salt", "position", "proof", "bases", "refuted", "terms", "vector"}
    hidden |= {"details"} if record.details is None else set()
    times = {name: getattr(record, name) for name in ("created", "affirmed", "retired", "expires")}
    proof = record.proof if is_verified else None
    data = record.model_dump(mode="json", exclude=hidden) | {
        **{name: None if time is None else timestamp(time) for name, time in times.items()},
        "status": _status(record).value,
        "trust": _trust(is_verified),
        "verified_by": proof and proof["by"],
        "belief": round(record.belief, 3),
        "reachability": round(record.reachability, 3),
        "digest": record.digest,
        "line": line_of(record, is_verified),
    }
    return cast(RecordJson, data)


def _status(record: Record) -> Status:
    return Status.EXPIRED if record.is_current and record.has_expired else record.status


def _trust(is_verified: bool) -> str:
    return "verified" if is_verified else "candidate"
