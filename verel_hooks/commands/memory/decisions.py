"""The actions on decisions and attestations. A docstring is its line in the help."""

import json
from argparse import Namespace
from collections.abc import Iterator
from typing import TYPE_CHECKING

from pytest_verel.messages.text import escape_controls
from verel_hooks.commands._common import Reply
from verel_hooks.commands.memory.printing import EMPTY_SLOT, Data, line, page

if TYPE_CHECKING:
    from pytest_verel import Memory


def record_decision(memory: "Memory", options: Namespace) -> Reply:
    """sign a decision, with the facts that it rests on"""
    answer = memory.record_decision(
        options.summary, query=options.query, records=options.record, source=options.source
    )
    if answer["error"]:
        return Reply.of(answer)
    facts = (f"  rests on {line(fact)}" for fact in answer["facts"])
    return Reply.of(answer, "\n".join([f"recorded: {line(answer['record'])}", *facts]))


def explain_decision(memory: "Memory", options: Namespace) -> Reply:
    """show what a decision rested on, and what has changed since"""
    answer = memory.explain_decision(options.id)
    if answer["error"]:
        return Reply.of(answer)
    lines = [line(answer["record"]), *(each for fact in answer["facts"] for each in _fact(fact))]
    lines += ["An erasure has masked words of its summary."] if answer["redacted"] else []
    lines += [f"broken: {problem}" for problem in answer["problems"]] or ["intact"]
    return Reply.of(answer, yes=answer["intact"], text="\n".join(lines))


def decisions(memory: "Memory", options: Namespace) -> Reply:
    """list the recorded decisions, the newest first"""
    return page(memory.decisions(limit=options.limit))


def attest(memory: "Memory", options: Namespace) -> Reply:
    """print a signed receipt of a slot's value"""
    answer = memory.attest(options.subject, options.predicate, source=options.source)
    if not (receipt := answer.get("receipt")):
        return Reply.of(answer, yes=False, text=EMPTY_SLOT)
    return Reply.of(answer, json.dumps(receipt, indent=2))


def verify_attestation(memory: "Memory", options: Namespace) -> Reply:
    """check such a receipt, with no store"""
    answer = memory.verify_attestation(options.file, keys=options.key)
    if not (said := answer.get("attested")):
        return Reply.of(answer, yes=False, text=f"not valid: {answer.get('reason')}")
    signed = "valid: {}, on {attestedOn}, in {scope}".format(answer["reason"], **said)
    lines = [signed, said["line"]]
    return Reply.of(answer, "\n".join(map(escape_controls, lines)))


def _fact(fact: Data) -> Iterator[str]:
    yield escape_controls(f"  rested on {fact['id']} {fact['line']}")
    yield f"    since: {', '.join(fact['changes']) or 'unchanged'}"
    if fact["live"]:
        yield f"    now: {line(fact['live'])}"
