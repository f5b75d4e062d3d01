"""Recall that answers a question, and recall that gives only what is safe to act on."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from pytest_verel.memory import index_keys, prompting, recalling, trusting
from pytest_verel.memory.environment import MemoryEnvironment
from pytest_verel.memory.recalling import Query, Recalled
from pytest_verel.memory.records import VALUE_KINDS, Record
from pytest_verel.memory.results import RecallResult, SafeRecallResult
from pytest_verel.messages.text import count


def recall(env: MemoryEnvironment, query: Query, *, answer: bool) -> RecallResult:
    return _result(env, *_answered(env, query, answer))


def safe_recall(
    env: MemoryEnvironment, query: Query, bar: trusting.Bar, *, answer: bool
) -> SafeRecallResult:
    """All or nothing: without its best match, what is left would pass for the answer."""
    found, said, used = _answered(env, replace(query, kinds=VALUE_KINDS), answer)
    if answer:  # the others were not judged, so they are not given
        found = found.only(used)
    if reasons := [*_objections(env, query, found, bar, is_answered=bool(said))]:
        found, said, used = found.only([]), None, []
    return {**_result(env, found, said, used), "safe": not reasons, "reasons": reasons}


def _answered(
    env: MemoryEnvironment, query: Query, answer: bool
) -> tuple[Recalled, str | None, Sequence[Record]]:
    """Return what was found, the model's answer if it has one, and the records that it used."""
    if not answer:
        return recalling.recall(env, query), None, []
    chat = env.model()
    found = recalling.recall(env, replace(query, related=True))
    if not (shown := recalling.filled_up(env, found, query)).lines:
        return found, None, []
    lines = (f"{record.id} {line}" for record, line in shown.lines)
    said, cited = prompting.answer_to(query.text, lines, chat)
    used = [record for record in shown.records if record.id in cited]
    if said and not (used and len(used) == len(cited)):
        why = "a record that it was not shown" if cited else "no record"
        note = f"the model's answer is left out, since it named {why}"
        return replace(found, notes=[*found.notes, note]), None, []
    return (shown.only([*found.records, *used]), said, used) if said else (found, None, [])


def _objections(
    env: MemoryEnvironment, query: Query, found: Recalled, bar: trusting.Bar, *, is_answered: bool
) -> Iterator[str]:
    if not is_answered:
        terms = {*index_keys.query_terms(query.text)}
        critical, others = found.records[: found.critical], found.records[found.critical :]
        if not (others or any(terms.intersection(r.terms.split()) for r in critical)):
            yield "unknown: nothing that is remembered answers it"
    if found.omitted:
        yield f"incomplete: {count(found.omitted, 'record')} did not fit the budget"
    for record in found.records:
        scope = replace(env.writer, scope=record.scope)
        current = scope.find(*env.slots.named(record.subject, record.predicate).labels)
        reasons = [*trusting.objections(scope, current, bar)]
        if not (reasons or any(each.id == record.id for each in current)):
            reasons = ["stale: it has just been replaced"]
        yield from (f"{reason} ({record.subject} {record.predicate})" for reason in reasons)


def _result(
    env: MemoryEnvironment, found: Recalled, said: str | None, used: Sequence[Record]
) -> RecallResult:
    return {
        "records": [*map(env.data, found.records)],
        "text": found.text,
        "omitted": found.omitted,
        "notes": [*found.notes],
        "answer": said,
        "used": [record.id for record in used],
    }
