"""gate what is staged, at the pre-commit stage"""

import argparse
from collections.abc import Mapping
from typing import Any

from verel_hooks.commands._common import Reply, add_pytest_args, add_repo, live_output
from verel_hooks.commits.gate_commits import GitHookOptions, precommit


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_repo(parser)
    parser.add_argument("--no-reuse", action="store_true", help="run even if a receipt matches")
    # For the native hooks, whose projects may be on other branches only.
    parser.add_argument("--if-present", action="store_true", help=argparse.SUPPRESS)
    add_pytest_args(parser)


def run(options: argparse.Namespace) -> Reply:
    return reply_to(precommit(hook_options(options)), "commit")


def hook_options(options: argparse.Namespace) -> GitHookOptions:
    output = live_output(options)
    return GitHookOptions(
        options.repo, options.pytest_args, not options.no_reuse, output, options.if_present
    )


def reply_to(result: Mapping[str, Any], action: str) -> Reply:
    stopped = f"verel: the {action} is stopped: {'; '.join(result['reasons'])}"
    return Reply.of(result, yes=result["passed"], text="" if result["passed"] else stopped)
