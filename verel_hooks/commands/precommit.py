"""`verel precommit`"""

import argparse
import sys
from collections.abc import Mapping
from typing import Any

from verel_hooks.commands._common import Reply, add_repo
from verel_hooks.commits.gate_commits import GitHookOptions, precommit

SUMMARY = "gate what is staged, at the pre-commit stage"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_repo(parser)
    parser.add_argument("--no-reuse", action="store_true", help="run even if a receipt matches")
    # For the native hooks, whose projects may be on other branches only.
    parser.add_argument("--if-present", action="store_true", help=argparse.SUPPRESS)
    parser.set_defaults(pytest_args=[])
    parser.epilog = "Arguments after -- go to pytest."


def run(options: argparse.Namespace) -> Reply:
    return reply_to(precommit(hook_options(options)), "commit")


def hook_options(options: argparse.Namespace) -> GitHookOptions:
    output = None if options.json else sys.stdout.buffer
    return GitHookOptions(
        options.repo, options.pytest_args, not options.no_reuse, output, options.if_present
    )


def reply_to(result: Mapping[str, Any], action: str) -> Reply:
    stopped = f"verel: the {action} is stopped: {'; '.join(result['reasons'])}"
    return Reply.of(result, yes=result["passed"], text="" if result["passed"] else stopped)
