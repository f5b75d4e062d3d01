"""`verel check`"""

import argparse
import sys
from pathlib import Path

from verel_hooks import checking
from verel_hooks.commands.reply import Reply

SUMMARY = "run the gate in a child process; a run that ends with no verdict is an error"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--repo", type=Path, default=Path(), metavar="DIR", help="the project")
    parser.add_argument("--stage", help="inner-loop, pre-commit, pre-merge or post-merge")
    parser.add_argument("--base", metavar="REF", help="what the change is measured against")
    parser.add_argument("--no-lint", action="store_true", help="skip ruff: an incomplete run")
    parser.add_argument("pytest_args", nargs="*", metavar="PYTEST_ARG", help="put them after --")


def run(options: argparse.Namespace) -> Reply:
    try:
        report = checking.check(
            options.repo,
            options.stage,
            options.base,
            not options.no_lint,
            options.pytest_args,
            output=None if options.json else sys.stdout.buffer,
        )
    except KeyboardInterrupt:
        report = checking.without_verdict("interrupted, so there is no verdict")
    return Reply.of(report, yes=report["verdict"] != "fail")
