"""`verel review`"""

import argparse

from verel_hooks.commands import claims
from verel_hooks.commands.reply import Reply

SUMMARY = "ask a second model for its opinion of the change"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    claims.add_arguments(parser, saves=False)
    parser.add_argument("--focus", default="", metavar="TEXT", help="what to look at above all")


def run(options: argparse.Namespace) -> Reply:
    return claims.reply(options, focus=options.focus)
