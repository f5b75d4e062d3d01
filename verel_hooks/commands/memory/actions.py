"""The actions of `verel memory` that change or audit it. A docstring is its line in the help."""

import json
import sys
from argparse import Namespace
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from pytest_verel.bus.digests import digest
from pytest_verel.errors import VerelError
from pytest_verel.messages.text import count, escape_controls
from pytest_verel.system.files import write_atomically
from verel_hooks.commands._common import Reply
from verel_hooks.commands.memory.printing import changed, learned, line, listed
from verel_hooks.project.locate import project_at

if TYPE_CHECKING:
    from pytest_verel import Memory

Action = Callable[["Memory", Namespace], Reply]


def remember(memory: "Memory", options: Namespace) -> Reply:
    """claim a value for a subject and a predicate"""
    claim = options.subject, options.predicate, options.text
    how = {name: getattr(options, name) for name in ("source", "event", "when")}
    return changed(memory.remember(*claim, **how, expires_in_days=options.expires))


def update(memory: "Memory", options: Namespace) -> Reply:
    """correct a value, or exit with 1 if the slot has none"""
    claim = options.subject, options.predicate, options.text
    return changed(memory.update(*claim, source=options.source))


def learn(memory: "Memory", options: Namespace) -> Reply:
    """have a model split free text into facts, and claim each"""
    answer = memory.learn(options.text, source=options.source)
    replies = [*map(learned, answer.get("changes", ()))]
    text = "\n".join(reply.text for reply in replies) or "The model found no fact in it."
    return Reply.of(answer, yes=not any(reply.status for reply in replies), text=text)


def forget(memory: "Memory", options: Namespace) -> Reply:
    """retract a value. History keeps it."""
    return changed(memory.forget(options.subject, options.predicate, source=options.source))


def contradict(memory: "Memory", options: Namespace) -> Reply:
    """doubt a value, with no other to offer"""
    return changed(memory.contradict(options.subject, options.predicate, source=options.source))


def confirm(memory: "Memory", options: Namespace) -> Reply:
    """apply a flagged change, or stand by a live value"""
    return changed(memory.confirm(options.id, by=options.by))


def reject(memory: "Memory", options: Namespace) -> Reply:
    """throw out a flagged change, or a live record"""
    return changed(memory.reject(options.id))


def policy(memory: "Memory", options: Namespace) -> Reply:
    """show whose claim may replace whose value"""
    return _of_policy(memory.policy())


def set_policy(memory: "Memory", options: Namespace) -> Reply:
    """choose that for the scope: recency, authority or review"""
    return _of_policy(memory.set_policy(options.mode, options.ranking, by=options.by))


def verify(memory: "Memory", options: Namespace) -> Reply:
    """promote the candidates that a receipt names, or that pass held-out cases"""
    answer = memory.verify(options.receipt, cases=options.cases)
    rulings = answer.get("rulings", ())
    lines = [
        f"{each['outcome']}, as {each['reason']}:\n  {line(each['record'])}" for each in rulings
    ]
    nothing = "The cases cover no record." if options.cases else "The receipt names no record."
    outcomes = {each["outcome"] for each in rulings}
    return Reply.of(answer, yes=outcomes == {"verified"}, text="\n".join(lines) or nothing)


def consolidate(memory: "Memory", options: Namespace) -> Reply:
    """derive rules from the failures that were fixed, and revise them"""
    answer = memory.consolidate(across_scopes=options.across_scopes)
    lines = [f"{step['action']}: {line(step['record'])}" for step in answer.get("steps", ())]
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
    lines += [f"reached a decision: {line(record)}" for record in answer.get("decisions", ())]
    lines += [f"still mentioned in {line(record)}" for record in answer.get("mentions", ())]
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


def _of_policy(answer: Any) -> Reply:
    record = answer.get("record")
    said = "{text}, set by {source} on {created}".format(**record) if record else answer.get("mode")
    return Reply.of(answer, escape_controls(said or ""))


def _is_confirmed(memory: "Memory", options: Namespace) -> bool:
    if options.json or not (sys.stdin and sys.stdin.isatty()):
        return False
    print(listed(memory.history(options.subject).get("records", ())))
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
