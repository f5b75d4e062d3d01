"""Record a decision with the facts that it rested on, and explain it later.

A record's text never changes, so a decision names its facts by id and salted digest, and copies
none. Erasing a fact then leaves nothing of it here, unless the decision's own summary quotes it.
"""

import re
import secrets
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from pytest_verel.bus.digests import digest
from pytest_verel.bus.fact_words import name_key
from pytest_verel.errors import StoreError, VerelError
from pytest_verel.memory import index_keys, reconciling
from pytest_verel.memory.environment import MemoryEnvironment
from pytest_verel.memory.records import Kind, Record, Status
from pytest_verel.memory.results import CitedFactJson, ExplainResult
from pytest_verel.memory.scope_writer import MemoryChange, ScopeWriter
from pytest_verel.receipts.envelope import ReceiptError, check_fields, sign_fields

_DECISION = "application/vnd.pytest-verel.memory-decision+json"
_REDACTION = "application/vnd.pytest-verel.memory-redaction+json"
_ALL = index_keys.of_kind(Kind.DECISION)
_MASK, _MOST_FACTS = "[erased]", 100


def stored_with_ids(env: MemoryEnvironment, ids: Sequence[str]) -> list[Record]:
    found = _by_id(env.writer, ids)
    if absent := [name for name in ids if name not in found or found[name].details is not None]:
        raise VerelError(f"no fact has the id {absent[0]!r:.80}")
    return [found[name] for name in ids]


def record(env: MemoryEnvironment, summary: str, facts: Iterable[Record], source: str) -> Record:
    # A fix that only the gate's own memory has may be dropped from there at any time.
    stored = {fact.id: fact for fact in facts if fact.position}
    if not 0 < len(stored) <= _MOST_FACTS:
        found = f"{len(stored)} were found" if stored else "none was found"
        raise VerelError(f"a decision rests on 1 to {_MOST_FACTS} stored records, and {found}")
    writer = env.writer
    new = Record.logged(Kind.DECISION, writer.scope, summary, source)
    cited = [{"id": r.id, "digest": _salted(r), **_standing(env, r)} for r in stored.values()]
    fields = {**_identity(new), "summary": _salted(new), "facts": cited}
    new = new.but(details={"signed": sign_fields(fields, writer.signer, _DECISION)})
    return writer.change(lambda: MemoryChange("decided", [new])).records[0]


def explain(env: MemoryEnvironment, name: str) -> ExplainResult:
    decision = next(iter(env.writer.find(index_keys.of_id(name))), None)
    if decision is None or decision.kind is not Kind.DECISION:
        raise VerelError(f"no decision has the id {name!r}")
    cited = _cited_by(decision)
    found = _by_id(env.writer, [each["id"] for each in cited])
    problems = [*_flaws(decision, env.writer)]
    problems += [
        f"record {each['id']} is not as it was then"
        for each in cited
        if each["id"] in found and _salted(found[each["id"]]) != each["digest"]
    ]
    return {
        "record": env.data(decision),
        "facts": [_since(env, each, found.get(each["id"])) for each in cited],
        "redacted": "redaction" in (decision.details or {}),
        "intact": not problems,
        "problems": problems,
    }


@dataclass(frozen=True)
class Erased:
    """What must not stay in a decision's summary."""

    #: The text of each erased record, by its id.
    texts: Mapping[str, str]
    #: The names of the erased subject.
    names: Sequence[str] = ()


def redacted(writer: ScopeWriter, erased: Erased) -> list[Record]:
    """The decisions that rested on the records or name their subject, with the words masked."""
    changed = []
    for decision in readable(writer, _ALL):
        cited = [erased.texts[name] for name in fact_ids(decision) if name in erased.texts]
        if decision.id not in erased.texts and (cited or _quotes(decision, erased.names)):
            words = [*erased.names, *erased.texts.values()] if erased.names else cited
            text = _masked(decision.text, words)
            changed.append(decision if text == decision.text else _with(text, decision, writer))
    return changed


def quoting(writer: ScopeWriter, words: Sequence[str]) -> list[Record]:
    return [decision for decision in readable(writer, _ALL) if _quotes(decision, words)]


def readable(writer: ScopeWriter, *names: str) -> Iterator[Record]:
    """As `writer.find`, but it skips damaged rows, which must not stop an erasure."""
    for row in writer.rows(*names) if names else ():
        with suppress(StoreError):
            yield from writer.parsed([row])


def fact_ids(decision: Record) -> list[str]:
    try:
        return [each["id"] for each in _cited_by(decision)]
    except StoreError:
        return []


def _quotes(decision: Record, words: Sequence[str]) -> bool:
    return _masked(decision.text, words) != decision.text


def _masked(text: str, quotes: Sequence[str]) -> str:
    spellings = {spelt for quote in quotes for spelt in (quote.strip(), name_key(quote))} - {""}
    patterns = (
        r"[\s_-]+".join(map(re.escape, each.split()))
        for each in sorted(spellings, key=len, reverse=True)
    )
    whole = (rf"(?<![a-z0-9]){pattern}(?![a-z0-9])" for pattern in patterns)
    return re.sub("|".join([re.escape(_MASK), *whole]), _MASK, text, flags=re.IGNORECASE)


def _with(summary: str, decision: Record, writer: ScopeWriter) -> Record:
    """The first signature stays, and the old salt goes, so that no guess can be tested on it."""
    new = decision.but(text=summary, salt=secrets.token_hex(16))
    signed = sign_fields({**_identity(new), "summary": _salted(new)}, writer.signer, _REDACTION)
    return new.but(details={**(decision.details or {}), "redaction": signed})


def _flaws(decision: Record, writer: ScopeWriter) -> Iterator[str]:
    details = decision.details or {}
    signatures = [(details["signed"], _DECISION)]
    if isinstance(details.get("redaction"), dict):
        signatures.append((details["redaction"], _REDACTION))
    try:
        for fields, kind in signatures:
            check_fields(fields, writer.trust, kind)
    except ReceiptError as error:
        yield f"its signature does not hold: {error}".removesuffix(", or pass --key")
        return
    is_its_own = all(_identity(decision).items() <= fields.items() for fields, _ in signatures)
    if not is_its_own or signatures[-1][0]["summary"] != _salted(decision):
        yield "the decision is not as it was signed"


def _since(env: MemoryEnvironment, cited: Mapping[str, Any], fact: Record | None) -> CitedFactJson:
    """A fact as it stood then, and what has become of it."""
    then = {name: cited[name] for name in ("status", "trust", "belief", "disputed")}
    marks = [then["trust"] if then["status"] == Status.LIVE else then["status"]]
    marks += [*["disputed"] * then["disputed"], f"belief {then['belief']:.2f}"]
    line = f"[{', '.join(marks)}] {fact.gist if fact else _MASK}"
    about = partial(CitedFactJson, id=cited["id"], then=then, line=line)
    if fact is None:
        return about(record=None, changes=["erased"], live=None)
    now = _standing(env, fact)
    changes = [str(now["status"])] if now["status"] != then["status"] else []
    if fact.is_live:
        changes += [f"now {now['trust']}"] if now["trust"] != then["trust"] else []
        changes += ["now disputed"] if now["disputed"] and not then["disputed"] else []
        changes += [f"belief now {now['belief']:.2f}"] if now["belief"] != then["belief"] else []
    labels = env.slots.named(fact.subject, fact.predicate).labels if fact.slot else []
    live = reconciling.live_in(replace(env.writer, scope=fact.scope).find(*labels))
    successor = env.data(live) if live and live.id != fact.id else None
    return about(record=env.data(fact), changes=changes, live=successor)


def _standing(env: MemoryEnvironment, fact: Record) -> dict[str, Any]:
    data = env.data(fact)
    return {
        "status": data["status"],
        "trust": data["trust"],
        "belief": data["belief"],
        "disputed": bool(fact.rivals),
    }


def _cited_by(decision: Record) -> list[dict[str, Any]]:
    match decision.details:
        case {"signed": {"version": int(version)}} if version > 1:
            raise StoreError(f"decision {decision.id} is from a later pytest-verel: upgrade")
        case {"signed": {"facts": [*facts]}} if all(map(_is_citation, facts)):
            return facts
    raise StoreError(f"decision {decision.id} is damaged: see `verel memory audit`")


def _is_citation(fact: Any) -> bool:
    match fact:
        case {"id": str(), "digest": str(), "trust": str(), "belief": float(), "disputed": bool()}:
            return fact.get("status") in [*Status]
    return False


def _by_id(writer: ScopeWriter, ids: Sequence[str]) -> dict[str, Record]:
    names = [*map(index_keys.of_id, ids)]
    return {record.id: record for scope in writer.visible_scopes() for record in scope.find(*names)}


def _identity(decision: Record) -> dict[str, Any]:
    return decision.model_dump(include={"scope", "id", "source", "created"})


def _salted(record: Record) -> str:
    return digest([record.salt, record.digest, record.source])
