"""gate the commits that are being pushed, at the pre-merge stage"""

import argparse
import os
import sys

from pytest_verel.execution import git_content
from verel_hooks.commands import precommit
from verel_hooks.commands._common import Reply
from verel_hooks.commits import gate_commits


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "refs", nargs="*", metavar="REF", help="default: those of the push, or HEAD"
    )
    parser.add_argument("--stdin", action="store_true", help="read the lines that git gives a hook")
    precommit.add_arguments(parser)


def run(options: argparse.Namespace) -> Reply:
    updates = [(ref, ref) for ref in options.refs]
    if options.stdin:
        updates = git_content.parse_updates(os.fsdecode(sys.stdin.buffer.read()))
    elif not updates:
        updates = git_content.default_updates(os.environ)
    result = gate_commits.prepush(precommit.hook_options(options), updates)
    return precommit.reply_to(result, "push")
