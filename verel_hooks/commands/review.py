"""ask a second model for its opinion of the change"""

import argparse

from verel_hooks.commands import _single_grader
from verel_hooks.commands._common import Reply


def add_arguments(parser: argparse.ArgumentParser) -> None:
    _single_grader.add_arguments(parser, saves=False)
    parser.add_argument("--focus", default="", metavar="TEXT", help="what to look at above all")


def run(options: argparse.Namespace) -> Reply:
    return _single_grader.reply(options, focus=options.focus)
