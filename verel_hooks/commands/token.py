"""make, list or revoke the bearer tokens of `verel serve`"""

import argparse
from typing import Any

from pytest_verel.bus.error_as_dict import as_result
from verel_hooks.commands._common import Reply, add_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True)
    new = actions.add_parser("new", help="print a new token. It is shown only this once.")
    listing = actions.add_parser("list", help="list the tokens' names, and what each may do")
    revoke = actions.add_parser("revoke", help="refuse a token from now on")
    for each in (new, listing, revoke):
        add_json(each)
    for each in (new, revoke):
        each.add_argument("name", metavar="NAME", help="whose it is")
    about = "a scope that it may use. A final * matches anything. Repeatable."
    new.add_argument("--scope", action="append", required=True, help=about)
    new.add_argument("--write", action="store_true", help="let it write too")


def run(options: argparse.Namespace) -> Reply:
    answer = as_result("token", lambda: _act(options))
    lines = (
        f"{each['name']}  {'write' if each['write'] else 'read'}  {' '.join(each['scopes'])}"
        for each in answer.get("tokens", ())
    )
    return Reply.of(answer, answer.get("token") or "\n".join(lines) or "no tokens")


def _act(options: argparse.Namespace) -> dict[str, Any]:
    from verel_hooks.servers.http import tokens

    if options.action == "new":
        return {"token": tokens.issue(options.name, options.scope, write=options.write)}
    if options.action == "revoke":
        tokens.revoke(options.name)
    shown = ("name", "scopes", "write")
    return {"tokens": [{key: getattr(each, key) for key in shown} for each in tokens.grants()]}
