"""show, trust, list, revoke or rotate signing keys"""

import argparse
import sys
from collections.abc import Mapping
from pathlib import Path

from verel_hooks.commands._common import Reply, add_actions
from verel_hooks.manage import keys

_NO_KEYS = "There are no keys yet. The first run of the gate makes one."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parsers = add_actions(parser, _show, _trust, _list, _revoke, _new)
    parsers[_trust].add_argument("file", type=Path, metavar="FILE", help="a public key, as PEM")
    parsers[_revoke].add_argument("id", metavar="ID", help="a key's id, or the start of it")
    about = "leave this machine's key alone: print a secret seed, and write its public key here"
    parsers[_new].add_argument("--for-ci", type=Path, metavar="PUBLIC_FILE", help=about)


def _show(options: argparse.Namespace) -> Reply:
    """print the public key that this machine signs with"""
    key = keys.show()
    if key["note"] and not options.json:
        print(key["note"], file=sys.stderr)
    return _reply(key, str(key["public_key"]).strip())


def _trust(options: argparse.Namespace) -> Reply:
    """accept the receipts of another key"""
    key = keys.trust(options.file)
    return _reply(key, f"trusted {key['key_id']}")


def _list(options: argparse.Namespace) -> Reply:
    """list the keys that this machine knows"""
    known = keys.listing()
    text = "\n".join("{key_id}  {status:7}  {source}".format(**key) for key in known)
    return _reply({"keys": known}, text or _NO_KEYS)


def _revoke(options: argparse.Namespace) -> Reply:
    """refuse every receipt of a key from now on"""
    done = keys.revoke(options.id)
    successor = f"; this machine now signs with {done['new_key_id']}" if done["new_key_id"] else ""
    return _reply(done, f"revoked {done['key_id']}{successor}")


def _new(options: argparse.Namespace) -> Reply:
    """sign with a new key. The old one stays trusted."""
    if options.for_ci:
        key = keys.make_for_ci(options.for_ci)
        return _reply(key, str(key["seed"]))
    key = keys.rotate()
    old = f"\n{key['old_key_id']} stays trusted until you revoke it" if key["old_key_id"] else ""
    return _reply(key, f"this machine's key is now {key['key_id']}{old}")


def _reply(data: Mapping[str, object], text: str) -> Reply:
    return Reply.of({**data, "error": None}, text)
