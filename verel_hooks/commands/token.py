"""make, list or revoke the tokens of `verel serve`, or block a person"""

import argparse
from typing import Any

from pytest_verel.bus.error_as_dict import as_result
from pytest_verel.messages.text import timestamp
from verel_hooks.commands._common import Reply, add_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True)
    new = actions.add_parser("new", help="print a new token. It is shown only this once.")
    listing = actions.add_parser("list", help="list the tokens' names, and what each may do")
    revoke = actions.add_parser("revoke", help="refuse a token from now on")
    block = actions.add_parser("block", help="refuse a person who signs in through OIDC")
    unblock = actions.add_parser("unblock", help="let that person sign in again")
    for each in (block, unblock):
        each.add_argument("name", metavar="PERSON", help="their name, `sub` or `email`")
    for each in (new, listing, revoke, block, unblock):
        add_json(each)
    for each in (new, revoke):
        each.add_argument("name", metavar="NAME", help="whose it is")
    about = "a scope that it may use. A final * matches anything. Repeatable."
    new.add_argument("--scope", action="append", required=True, help=about)
    rights = new.add_mutually_exclusive_group()
    rights.add_argument("--role", help="viewer, auditor (the default), agent, member or admin")
    about = "let it write under any name, and decide or erase with a key that the server trusts"
    rights.add_argument("--write", action="store_true", help=about)
    new.add_argument("--expires", type=float, metavar="DAYS", help="it holds only for so long")


def run(options: argparse.Namespace) -> Reply:
    answer = as_result("token", lambda: _act(options))
    blocked = (f"{person}  blocked" for person in answer.get("blocked", ()))
    lines = [*map(_line, answer.get("tokens", ())), *blocked]
    return Reply.of(answer, answer.get("token") or "\n".join(lines) or "no tokens")


def _line(token: dict[str, Any]) -> str:
    until = f"  until {token['expires']}" if token["expires"] else ""
    return f"{token['name']}  {token['role']}  {' '.join(token['scopes'])}{until}"


def _act(options: argparse.Namespace) -> dict[str, Any]:
    from verel_hooks.servers.http import tokens

    if options.action == "new":
        rights = {"role": options.role, "write": options.write, "days": options.expires}
        return {"token": tokens.issue(options.name, options.scope, **rights)}
    edits = {"revoke": tokens.revoke, "block": tokens.block, "unblock": tokens.unblock}
    if options.action in edits:
        edits[options.action](options.name)
    file, shown = tokens.read(), ("name", "role", "scopes", "write")
    listed = [
        {key: getattr(each, key) for key in shown}
        | {"expires": each.expires and timestamp(each.expires)}
        for each in file.tokens
    ]
    return {"tokens": listed, "blocked": file.blocked}
