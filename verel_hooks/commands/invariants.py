"""`verel invariants`"""

import argparse

from verel_hooks.commands import claims
from verel_hooks.commands.reply import Reply

SUMMARY = "check the rules in verel_invariants.txt or .yaml, and nothing else"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    claims.add_arguments(parser, saves=True)


def run(options: argparse.Namespace) -> Reply:
    return claims.reply(options, save=options.save)
