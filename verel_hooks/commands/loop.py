"""heal a page until the browser finds no fault in it"""

import argparse

from verel_hooks.commands import heal


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("page", metavar="ARTIFACT", help="an HTML file of the project")
    heal.add_arguments(parser)


run = heal.run
