"""`verel check`"""

import argparse
import sys

from verel_hooks.commands._common import INTERRUPTED, Reply, add_repo
from verel_hooks.gate import check
from verel_hooks.project.errors import without_verdict

SUMMARY = "run the gate in a child process; a run that ends with no verdict is an error"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_repo(parser)
    parser.add_argument("--stage", help="inner-loop, pre-commit, pre-merge or post-merge")
    parser.add_argument("--base", metavar="REF", help="what the change is measured against")
    parser.add_argument("--no-lint", action="store_true", help="skip ruff: an incomplete run")
    parser.set_defaults(pytest_args=[])
    parser.epilog = "Arguments after -- go to pytest."


def run(options: argparse.Namespace) -> Reply:
    flags = check.gate_flags(options.stage, options.base, lint=not options.no_lint)
    try:
        output = None if options.json else sys.stdout.buffer
        report = check.check(options.repo, [*flags, *options.pytest_args], output)
    except KeyboardInterrupt:
        report = without_verdict(INTERRUPTED)
    return Reply.of(report, yes=report["verdict"] != "fail")
