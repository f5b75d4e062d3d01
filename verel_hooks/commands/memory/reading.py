"""The actions of `verel memory` that only read. A docstring is its line in the help."""

from argparse import Namespace
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from pytest_verel.messages.text import count, escape_controls
from verel_hooks.commands._common import Reply
from verel_hooks.commands.memory.printing import EMPTY_SLOT, Data, line, listed, page

if TYPE_CHECKING:
    from pytest_verel import Memory


def recall(memory: "Memory", options: Namespace) -> Reply:
    """find what bears on a query, or have a model answer it"""
    answer = memory.recall(options.query, history=options.history, **_search(options))
    is_unknown = options.answer and not answer.get("answer")
    return Reply.of(answer, yes=not is_unknown, text="\n".join(_recalled(answer, options)))


def safe_recall(memory: "Memory", options: Namespace) -> Reply:
    """recall values only if each is fit to act on"""
    answer = memory.safe_recall(options.query, **_search(options), **_bar(options))
    refusals = [f"refused: {escape_controls(reason)}" for reason in answer.get("reasons", ())]
    lines = [*refusals, *_notes(answer)] if refusals else _recalled(answer, options)
    return Reply.of(answer, yes=not refusals, text="\n".join(lines))


def get(memory: "Memory", options: Namespace) -> Reply:
    """show a slot's value, or exit with 1 if it has none"""
    answer = memory.get(options.subject, options.predicate)
    if not (record := answer.get("record")):
        return Reply.of(answer, yes=False, text="" if options.value else EMPTY_SLOT)
    return Reply.of(answer, record["text"] if options.value else line(record))


def list_(memory: "Memory", options: Namespace) -> Reply:
    """list the values that hold, and the events"""
    return page(memory.list(options.subject, history=options.history, limit=options.limit))


def history(memory: "Memory", options: Namespace) -> Reply:
    """list every value that a subject has had"""
    return page(memory.history(options.subject))


def pending(memory: "Memory", options: Namespace) -> Reply:
    """list the changes that wait for a person"""
    answer = memory.pending()
    lines = [
        f"{line(flag)}, from {escape_controls(flag['source'])}"
        + (f"\n  against {line(flag['live'])}" if flag["live"] else "")
        for flag in answer.get("records", ())
    ]
    return Reply.of(answer, "\n".join(lines) or "Nothing waits.")


def check(memory: "Memory", options: Namespace) -> Reply:
    """exit with 0 only if a value is fit to act on"""
    answer = memory.check_before_act(options.subject, options.predicate, **_bar(options))
    verdict = [f"refused: {reason}" for reason in answer.get("reasons", ())] or ["safe"]
    lines = [*map(line, filter(None, [answer.get("record")])), *verdict]
    return Reply.of(answer, yes=answer.get("safe", False), text="\n".join(lines))


def stats(memory: "Memory", options: Namespace) -> Reply:
    """count the scope's records and changes"""
    answer: Data = memory.stats()
    if answer["error"]:
        return Reply.of(answer)
    rows = {name: answer[name] for name in ("scope", "policy")}
    rows |= {"key": answer["key_id"]} if answer["key_id"] else {}
    rows |= {"live": "{live}, {verified} verified".format(**answer), "pending": answer["pending"]}
    tallies = ("kinds", "statuses", "sources", "changes")
    rows |= {name: _tally(answer[name]) for name in tallies if answer[name]}
    lines = (escape_controls(f"{name + ':':10}{value}") for name, value in rows.items())
    return Reply.of(answer, "\n".join(lines))


def _search(options: Namespace) -> dict[str, Any]:
    return {name: getattr(options, name) for name in ("limit", "budget", "related", "answer")}


def _bar(options: Namespace) -> dict[str, Any]:
    same = {name: getattr(options, name) for name in ("min_belief", "allow_candidates")}
    return same | {"max_age_days": options.max_age}


def _recalled(answer: Data, options: Namespace) -> Iterator[str]:
    if not options.answer:
        yield answer.get("text") or "Nothing."
    elif answer.get("answer"):
        yield escape_controls(answer["answer"])
        yield "from:"
        yield listed(record for record in answer["records"] if record["id"] in answer["used"])
    else:
        yield "I do not know."
    yield from _notes(answer)


def _notes(answer: Data) -> Iterator[str]:
    yield from (f"note: {note}" for note in answer.get("notes", ()))
    if omitted := answer.get("omitted"):
        yield f"note: {count(omitted, 'more record')} did not fit --budget"


def _tally(numbers: Mapping[str, int]) -> str:
    return ", ".join(f"{number} {name}" for name, number in numbers.items())
