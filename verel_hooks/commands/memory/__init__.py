"""remember, recall, verify and erase what is known about the project"""

import argparse
from collections.abc import Callable
from pathlib import Path

from verel_hooks import api
from verel_hooks.commands._common import Reply, add_json, add_repo
from verel_hooks.commands.memory import actions, encryption


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parsers = parser.add_subparsers(metavar="ACTION", required=True)

    def action(act: actions.Action, *operands: str, writes: bool = False) -> Callable[..., object]:
        inner = parsers.add_parser(act.__name__, help=act.__doc__, description=act.__doc__)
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
    action(actions.learn, "TEXT", writes=True)
    add = action(actions.recall, "QUERY")
    add("-n", "--limit", type=int, default=5, help="how many matches, besides critical facts")
    add("--budget", type=int, default=2000, metavar="TOKENS", help="default: 2000")
    add("--history", action="store_true", help="search values that no longer hold, too")
    action(actions.history, "SUBJECT")
    action(actions.forget, "SUBJECT", "PREDICATE", writes=True)
    action(actions.contradict, "SUBJECT", "PREDICATE", writes=True)
    action(actions.pending)
    action(actions.confirm, "ID")("--by", default="a person", metavar="NAME", help="who confirms")
    action(actions.reject, "ID")
    add = action(actions.check, "SUBJECT", "PREDICATE")
    add("--min-belief", type=float, default=0.7, metavar="P", help="default: 0.7")
    add("--max-age", type=float, default=90, metavar="DAYS", help="default: 90")
    add("--allow-candidates", action="store_true", help="it need not be verified")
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
    add("--receipt", type=Path, metavar="FILE", help="an erasure's: it must still hold")
    action(actions.export)
    encryption.add_actions(action)


def run(options: argparse.Namespace) -> Reply:
    reply: Reply = options.action(api.memory(options.repo, scope=options.scope), options)
    return reply
