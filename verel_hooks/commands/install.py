"""`verel install`"""

import argparse

from verel_hooks import api
from verel_hooks.commands.reply import Reply, add_repo

SUMMARY = "add git hooks that gate each commit and push, keeping those that are there"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_repo(parser)
    parser.add_argument(
        "--command",
        dest="runner",
        metavar="CMD",
        help='how to reach the project\'s environment, as in "uv run"',
    )


def run(options: argparse.Namespace) -> Reply:
    done = api.install(options.repo, command=options.runner)
    return Reply.of(done, yes=True, text="\n".join(done.get("hooks", ())))
