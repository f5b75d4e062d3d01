"""`verel key`"""

import argparse
import sys
from pathlib import Path
from typing import Any

from pytest_verel.errors import VerelError
from verel_hooks.commands._common import Exit, Reply, add_json
from verel_hooks.manage import keys

SUMMARY = "show, trust, list, revoke or rotate signing keys"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(metavar="ACTION", required=True)
    parsers = {}
    for action in (_show, _trust, _list, _revoke, _new):
        parsers[action] = actions.add_parser(action.__name__[1:], help=_HELP[action.__name__[1:]])
        parsers[action].set_defaults(action=action)
        add_json(parsers[action])
    parsers[_trust].add_argument("file", type=Path, metavar="FILE", help="a public key, as PEM")
    parsers[_revoke].add_argument("id", metavar="ID", help="a key's id, or the start of it")
    parsers[_new].add_argument(
        "--for-ci",
        type=Path,
        metavar="PUBLIC_FILE",
        help="leave this machine's key alone: print a secret seed, and write its public key here",
    )


_HELP = {
    "show": "print the public key that this machine signs with",
    "trust": "accept the receipts of another key",
    "list": "list the keys that this machine knows",
    "revoke": "refuse every receipt of a key from now on",
    "new": "sign with a new key. The old one stays trusted.",
}
_Answer = tuple[dict[str, Any], str]


def run(options: argparse.Namespace) -> Reply:
    try:
        data, text = options.action(options)
    except VerelError as error:
        return Reply(Exit.ERROR, {"error": str(error)}, str(error))
    return Reply(Exit.YES, data | {"error": None}, text)


def _show(options: argparse.Namespace) -> _Answer:
    key = keys.show()
    if key["note"] and not options.json:
        print(key["note"], file=sys.stderr)
    return key, key["public_key"].strip()


def _trust(options: argparse.Namespace) -> _Answer:
    key = keys.trust(options.file)
    return key, f"trusted {key['key_id']}"


def _list(options: argparse.Namespace) -> _Answer:
    listing = keys.listing()
    lines = ["{key_id}  {status:7}  {source}".format(**key) for key in listing["keys"]]
    return listing, "\n".join(
        lines
    ) or "There are no keys yet. The first run of the gate makes one."


def _revoke(options: argparse.Namespace) -> _Answer:
    done = keys.revoke(options.id)
    successor = f"; this machine now signs with {done['new_key_id']}" if done["new_key_id"] else ""
    return done, f"revoked {done['key_id']}{successor}"


def _new(options: argparse.Namespace) -> _Answer:
    if options.for_ci:
        key = keys.make_for_ci(options.for_ci)
        return key, key["seed"]
    key = keys.rotate()
    old = f"\n{key['old_key_id']} stays trusted until you revoke it" if key["old_key_id"] else ""
    return key, f"this machine's key is now {key['key_id']}{old}"
