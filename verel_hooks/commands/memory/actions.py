"""What each action of `verel memory` calls, and prints. A docstring is its line in the help."""

import json
import sys
from argparse import Namespace
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from pytest_verel.bus.digests import digest
from pytest_verel.errors import VerelError
from pytest_verel.messages.text import count, escape_controls
from pytest_verel.system.files import write_atomically
from verel_hooks.commands._common import Reply
from verel_hooks.project.locate import project_at

if TYPE_CHECKING:
    from pytest_verel import Memory

Action = Callable[["Memory", Namespace], Reply]
_Data = Mapping[str, Any]


def remember(memory: "Memory", options: Namespace) -> Reply:
    """claim a value for a subject and a predicate"""
    claim = options.subject, options.predicate, options.text
    how = {name: getattr(options, name) for name in ("source", "event", "when")}
    return _changed(memory.remember(*claim, **how, expires_in_days=options.expires))


def learn(memory: "Memory", options: Namespace) -> Reply:
    """have a model split free text into facts, and claim each"""
    answer = memory.learn(options.text, source=options.source)
    replies = [_changed(change | {"error": None}) for change in answer.get("changes", ())]
    text = "\n".join(reply.text for reply in replies) or "The model found no fact in it."
    return Reply.of(answer, yes=not any(reply.status for reply in replies), text=text)


def recall(memory: "Memory", options: Namespace) -> Reply:
    """find what bears on a query"""
    how = {name: getattr(options, name) for name in ("limit", "budget", "history")}
    answer = memory.recall(options.query, **how)
    notes = [f"note: {note}" for note in answer.get("notes", ())]
    if omitted := answer.get("omitted"):
        notes.append(f"note: {count(omitted, 'more record')} did not fit --budget")
    return Reply.of(answer, "\n".join([answer.get("text") or "Nothing.", *notes]))


def history(memory: "Memory", options: Namespace) -> Reply:
    """list every value that a subject has had"""
    answer = memory.history(options.subject)
    return Reply.of(answer, _listed(answer.get("records", ())) or "Nothing.")


def forget(memory: "Memory", options: Namespace) -> Reply:
    """retract a value. History keeps it."""
    return _changed(memory.forget(options.subject, options.predicate, source=options.source))


def contradict(memory: "Memory", options: Namespace) -> Reply:
    """doubt a value, with no other to offer"""
    return _changed(memory.contradict(options.subject, options.predicate, source=options.source))


def pending(memory: "Memory", options: Namespace) -> Reply:
    """list the changes that wait for a person"""
    answer = memory.pending()
    lines = [
        f"{_line(flag)}, from {escape_controls(flag['source'])}\n  against {_line(flag['live'])}"
        if flag["live"]
        else _line(flag)
        for flag in answer.get("records", ())
    ]
    return Reply.of(answer, "\n".join(lines) or "Nothing waits.")


def confirm(memory: "Memory", options: Namespace) -> Reply:
    """apply a flagged change, or stand by a live value"""
    return _changed(memory.confirm(options.id, by=options.by))


def reject(memory: "Memory", options: Namespace) -> Reply:
    """throw out a flagged change, or a live record"""
    return _changed(memory.reject(options.id))


def check(memory: "Memory", options: Namespace) -> Reply:
    """exit with 0 only if a value is fit to act on"""
    answer = memory.check_before_act(
        options.subject,
        options.predicate,
        min_belief=options.min_belief,
        max_age_days=options.max_age,
        allow_candidates=options.allow_candidates,
    )
    verdict = [f"refused: {reason}" for reason in answer.get("reasons", ())] or ["safe"]
    lines = [*map(_line, filter(None, [answer.get("record")])), *verdict]
    return Reply.of(answer, yes=answer.get("safe", False), text="\n".join(lines))


def verify(memory: "Memory", options: Namespace) -> Reply:
    """promote the candidates that a receipt names, or that pass held-out cases"""
    answer = memory.verify(options.receipt, cases=options.cases)
    rulings = answer.get("rulings", ())
    lines = [
        f"{each['outcome']}, as {each['reason']}:\n  {_line(each['record'])}" for each in rulings
    ]
    nothing = "The cases cover no record." if options.cases else "The receipt names no record."
    outcomes = {each["outcome"] for each in rulings}
    return Reply.of(answer, yes=outcomes == {"verified"}, text="\n".join(lines) or nothing)


def consolidate(memory: "Memory", options: Namespace) -> Reply:
    """derive rules from the failures that were fixed, and revise them"""
    answer = memory.consolidate(across_scopes=options.across_scopes)
    lines = [f"{step['action']}: {_line(step['record'])}" for step in answer.get("steps", ())]
    summary = f"{count(answer.get('failures', 0), 'new failure')}, {count(len(lines), 'step')}"
    return Reply.of(answer, "\n".join([*lines, summary]))


def embed(memory: "Memory", options: Namespace) -> Reply:
    """download the embedding model, and embed the records that lack it"""
    answer = memory.embed()
    return Reply.of(answer, f"embedded {count(answer.get('embedded', 0), 'record')}")


def expire(memory: "Memory", options: Namespace) -> Reply:
    """retire what has expired, and perhaps erase old history"""
    answer = memory.expire(erase_after_days=options.erase_after)
    done = f"{answer.get('expired')} expired, {answer.get('erased')} erased"
    return Reply.of(answer, "\n".join([done, *_keep_receipt(answer, options)]))


def erase(memory: "Memory", options: Namespace) -> Reply:
    """remove a subject for good, history included, and sign a receipt for that"""
    if not (options.yes or _is_confirmed(memory, options)):
        return Reply.of({"error": "nothing was erased: it cannot be undone, so add --yes"})
    answer = memory.erase(options.subject)
    number = answer.get("erased", 0) + answer.get("failures", 0)
    lines = [f"erased {count(number, 'record')}", *_keep_receipt(answer, options)]
    lines += [f"still mentioned in {_line(record)}" for record in answer.get("mentions", ())]
    return Reply.of(answer, yes=bool(number), text="\n".join(lines))


def audit(memory: "Memory", options: Namespace) -> Reply:
    """check that nothing was edited, dropped or slipped in"""
    answer = memory.audit(head=options.head, receipt=options.receipt)
    lines = [f"broken: {problem}" for problem in answer.get("problems", ())]
    if intact := answer.get("intact", False):
        sizes = f"{count(answer['records'], 'record')}, {count(answer['entries'], 'change')}"
        lines = [f"intact: {sizes} in {answer['scope']}", f"head: {answer['head'] or 'none'}"]
    return Reply.of(answer, yes=intact, text="\n".join(lines))


def export(memory: "Memory", options: Namespace) -> Reply:
    """print all that the scope holds, as JSON"""
    answer = memory.export()
    return Reply.of(answer, json.dumps(answer, indent=2))


def _changed(answer: _Data) -> Reply:
    outcome, record = answer.get("outcome"), answer.get("record")
    if not record:
        return Reply.of(answer, yes=False, text="That slot has no live value.")
    lines = [f"{outcome}: {_line(record)}", *(f"  {_line(each)}" for each in answer["affected"])]
    if outcome == "flagged":
        lines.append(
            f"Nothing has changed. A person decides: verel memory confirm|reject {record['id']}"
        )
    return Reply.of(answer, yes=outcome != "flagged", text="\n".join(lines))


def _line(record: _Data) -> str:
    return escape_controls(f"{record['id']} {record['line']}")


def _listed(records: Iterable[_Data]) -> str:
    return "\n".join(map(_line, records))


def _is_confirmed(memory: "Memory", options: Namespace) -> bool:
    if options.json or not (sys.stdin and sys.stdin.isatty()):
        return False
    print(_listed(memory.history(options.subject).get("records", ())))
    with suppress(EOFError):
        return input("Erase these for good? [y/N] ").strip().lower() in ("y", "yes")
    return False


def _keep_receipt(answer: Any, options: Namespace) -> list[str]:
    """Save an erasure's receipt. If that fails, print it, since the erasure is done."""
    if not (receipt := answer.get("receipt")):
        return []
    try:
        file = project_at(options.repo).state_folder() / f"erasures/{digest(receipt)[:16]}.json"
        file.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(file, json.dumps(receipt, indent=2).encode())
    except (VerelError, OSError):
        return [f"receipt: {json.dumps(receipt)}"]
    answer["receipt_file"] = str(file)
    return [f"receipt: {file}"]
