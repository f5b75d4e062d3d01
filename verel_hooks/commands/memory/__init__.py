"""remember, recall, verify and erase what is known about the project"""

import argparse
from collections.abc import Callable
from pathlib import Path

from verel_hooks import api
from verel_hooks.commands._common import Reply, add_json, add_repo
from verel_hooks.commands.memory import actions, decisions, encryption, reading

_Add = Callable[..., object]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parsers = parser.add_subparsers(metavar="ACTION", required=True)

    def action(act: actions.Action, *operands: str, writes: bool = False) -> _Add:
        command = act.__name__.strip("_").replace("_", "-")
        inner = parsers.add_parser(command, help=act.__doc__, description=act.__doc__)
        inner.set_defaults(action=act)
        for name in operands:
            inner.add_argument(name.lower(), metavar=name)
        add_json(inner)
        add_repo(inner)
        inner.add_argument("--scope", help="another scope than the project's")
        if writes:
            inner.add_argument("--source", default="cli", metavar="NAME", help="who says so")
        return inner.add_argument

    add = action(actions.remember, "SUBJECT", "PREDICATE", "TEXT", writes=True)
    add("--event", action="store_true", help="it happened once, and replaces nothing")
    add("--when", default="", metavar="WORDS", help="make it a rule, for failures with these words")
    add("--expires", type=float, metavar="DAYS", help="it holds only for so long")
    action(actions.update, "SUBJECT", "PREDICATE", "TEXT", writes=True)
    action(actions.learn, "TEXT", writes=True)
    action(actions.forget, "SUBJECT", "PREDICATE", writes=True)
    action(actions.contradict, "SUBJECT", "PREDICATE", writes=True)
    _add_reading(action)
    action(actions.confirm, "ID")("--by", default="a person", metavar="NAME", help="who confirms")
    action(actions.reject, "ID")
    action(actions.policy)
    add = action(actions.set_policy, "MODE")
    add("ranking", nargs="*", default=[], metavar="SOURCE", help="for authority, the highest first")
    add("--by", default="a person", metavar="NAME", help="who chooses")
    _add_decisions(action)
    add = action(actions.verify)
    add("receipt", nargs="?", type=Path, metavar="RECEIPT", help="default: the latest")
    add("--cases", type=Path, metavar="FILE", help="held-out cases, kept outside the project")
    add = action(actions.consolidate)
    add("--across-scopes", action="store_true", help="make global what several scopes share")
    action(actions.embed)
    add = action(actions.expire)
    add("--erase-after", type=float, metavar="DAYS", help="erase what was retired so long ago")
    action(actions.erase, "SUBJECT")("--yes", action="store_true", help="do not ask")
    add = action(actions.audit)
    add(
        "--head", metavar="DIGEST", help="one that an earlier audit printed: it must still be there"
    )
    add("--receipt", type=Path, metavar="FILE", help="an erasure's or an attestation's")
    action(actions.export)
    encryption.add_actions(action)


def _add_reading(action: Callable[..., _Add]) -> None:
    add = action(reading.recall, "QUERY")
    _add_search(add)
    add("--history", action="store_true", help="search values that no longer hold, too")
    add = action(reading.get, "SUBJECT", "PREDICATE")
    add("--value", action="store_true", help="print only the value")
    add = action(reading.list_)
    add("subject", nargs="?", metavar="SUBJECT", help="default: all")
    add("-n", "--limit", type=int, help="default: all")
    add("--history", action="store_true", help="values that no longer hold, too")
    action(reading.history, "SUBJECT")
    action(reading.stats)
    _add_bar(action(reading.check, "SUBJECT", "PREDICATE"))
    add = action(reading.safe_recall, "QUERY")
    _add_search(add)
    _add_bar(add)
    action(reading.pending)


def _add_decisions(action: Callable[..., _Add]) -> None:
    add = action(decisions.record_decision, "SUMMARY", writes=True)
    add("--query", help="it rests on what this recalls. Default: the summary")
    add("--record", action="append", default=[], metavar="ID", help="it rests on this record")
    action(decisions.explain_decision, "ID")
    action(decisions.decisions)("-n", "--limit", type=int, help="default: all")
    action(decisions.attest, "SUBJECT", "PREDICATE", writes=True)
    add = action(decisions.verify_attestation, "FILE")
    add("--key", action="append", default=[], metavar="FILE", help="trust this public key too")


def _add_search(add: _Add) -> None:
    add("-n", "--limit", type=int, default=5, help="how many matches, besides critical facts")
    add("--budget", type=int, default=2000, metavar="TOKENS", help="default: 2000")
    add("--related", action="store_true", help="also follow values that are themselves subjects")
    add("--answer", action="store_true", help="have the model answer from the records")


def _add_bar(add: _Add) -> None:
    add("--min-belief", type=float, default=0.7, metavar="P", help="default: 0.7")
    add("--max-age", type=float, default=90, metavar="DAYS", help="default: 90")
    add("--allow-candidates", action="store_true", help="it need not be verified")


def run(options: argparse.Namespace) -> Reply:
    reply: Reply = options.action(api.memory(options.repo, scope=options.scope), options)
    return reply
