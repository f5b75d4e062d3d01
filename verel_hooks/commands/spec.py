"""check the code against a ticket's criteria, and nothing else"""

import argparse
import os
from pathlib import Path

from pytest_verel.errors import VerelError
from verel_hooks.commands import _single_grader
from verel_hooks.commands._common import Reply


def add_arguments(parser: argparse.ArgumentParser) -> None:
    about = "a file, a pull request's URL, or `pr` in GitHub Actions. Default: the saved checks"
    parser.add_argument("ticket", nargs="?", metavar="TICKET", help=about)
    _single_grader.add_arguments(parser, saves=True)


def run(options: argparse.Namespace) -> Reply:
    from pytest_verel.system.tickets import ticket_source

    if options.ticket is None:
        return _single_grader.reply(options, save=options.save)
    try:
        ticket = ticket_source(options.ticket, Path(), os.environ)
    except VerelError as error:
        return Reply.of({"verdict": "fail", "error": str(error)})
    return _single_grader.reply(options, ticket=ticket, save=options.save)
