"""check the rules in verel_invariants.txt or .yaml, and nothing else"""

import argparse

from verel_hooks.commands import _single_grader
from verel_hooks.commands._common import Reply


def add_arguments(parser: argparse.ArgumentParser) -> None:
    _single_grader.add_arguments(parser, saves=True)


def run(options: argparse.Namespace) -> Reply:
    return _single_grader.reply(options, save=options.save)
