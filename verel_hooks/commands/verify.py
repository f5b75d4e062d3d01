"""`verel verify`"""

import argparse

from verel_hooks import api
from verel_hooks.commands.reply import Reply

SUMMARY = "check that a trusted key signed a complete, non-failing run of exactly these files"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("receipt", nargs="?", metavar="RECEIPT", help="default: .verel/receipt.json")
    add("--repo", default=".", metavar="DIR", help="the checkout to compare with")
    add("--key", action="append", default=[], metavar="FILE", help="trust this public key too")
    add("--stage", help="the weakest stage to accept")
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
    )
    word = "verified" if answer["valid"] else "not verified"
    return Reply.of(answer, yes=answer["valid"], text=f"{word}: {answer['reason']}")
