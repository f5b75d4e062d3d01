"""`verel attest`"""

import argparse
import sys
from pathlib import Path

from verel_hooks.commands._common import Reply, add_repo

SUMMARY = "judge a finished run again and sign it, without running any of the project's code"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("artifacts", nargs="?", type=Path, metavar="DIR", help="the run's folder. Default: .verel")
    add_repo(parser)
    add("--stage", help="the weakest stage to accept; with --run, the stage to run")
    add("--base", metavar="REF", help="what the change must have been measured against")
    add("--policy", type=Path, metavar="FILE", help="a pyproject.toml, in place of the base's")
    add("--run", action="store_true", help="make the run now, in a child that has no key")
    add("--sandbox", action="store_true", help="as --run, but inside the sandbox")
    parser.set_defaults(pytest_args=[])
    parser.epilog = "With --run, arguments after -- go to pytest."


def run(options: argparse.Namespace) -> Reply:
    from verel_hooks.ci.attest import Request, attest

    request = Request(options.repo, options.stage, options.base, options.policy, options.sandbox)
    output = None if options.json else sys.stdout.buffer
    return Reply.of_signing(
        lambda: attest(request, options.artifacts, options.run, options.pytest_args, output),
        quiet=options.json,
    )
