"""check that a trusted key signed a complete, non-failing run of exactly these files"""

import argparse
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from pytest_verel.messages.text import count, escape_controls, some_of
from verel_hooks import api
from verel_hooks.commands._common import Reply, add_repo

_ROLES = ("required", "advisory", "skipped")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("receipt", nargs="?", metavar="RECEIPT", help="default: .verel/receipt.json")
    add_repo(parser)
    add("--key", action="append", default=[], metavar="FILE", help="trust this public key too")
    add("--stage", help="the weakest stage to accept")
    add("--commit", metavar="REF", help="compare with this commit, and not the working tree")
    add("--require-public", action="store_true", help="accept public-key signatures only")
    add("--signature-only", action="store_true", help="check neither the verdict nor the files")


def run(options: argparse.Namespace) -> Reply:
    answer = api.verify(
        options.receipt,
        repo=options.repo,
        keys=options.key,
        stage=options.stage,
        require_public=options.require_public,
        signature_only=options.signature_only,
        commit=options.commit,
    )
    if not answer["valid"]:
        return Reply.of(answer, yes=False, text=f"not verified: {answer['reason']}")
    lines = [f"verified: {answer['reason']}"]
    with suppress(LookupError, TypeError):  # `build_gate_receipt`, for one, signs fewer facts
        lines += _particulars(answer["predicate"] or {})
    return Reply.of(answer, "\n".join(map(escape_controls, lines)))


def _particulars(predicate: dict[str, Any]) -> Iterator[str]:
    policy, run, base = predicate["policy"], predicate["run"], predicate["base"]
    roles = (f"{role} {', '.join(policy[role])}" for role in _ROLES if policy[role])
    yield f"  policy:  {'; '.join(roles)}" + ("; strict" if policy["failOn"] == "warn" else "")
    yield f"  base:    {base['gitCommit'] if base else 'none'}"
    yield "  tests:   {executed} of {collected} executed".format(**predicate["selection"])
    yield f"  signed:  {run['finishedOn']}, {predicate['isolation']}, {predicate['keyOrigin']} key"
    if predicate["inputs"]["outputs"]:
        yield f"  outputs: {some_of(predicate['inputs']['outputs'])}, which it does not cover"
    if adjusted := predicate.get("adjustmentCount", len(predicate["adjustments"])):
        yield f"  {count(adjusted, 'adjustment')} of severity"
    if (approval := predicate.get("approval")) and predicate["requests"]:
        who = f" by {approval['by']}" if approval["by"] else ""
        yield from (f"  approved{who}: {request['message']}" for request in predicate["requests"])
    yield from (f"  why:     {reason}" for reason in predicate["reasons"])
