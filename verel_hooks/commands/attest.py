"""judge a finished run again and sign it, without running any of the project's code"""

import argparse
from pathlib import Path

from verel_hooks.commands._common import Reply, add_approve, add_pytest_args, add_repo, live_output


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("artifacts", nargs="?", type=Path, metavar="DIR", help="the run's folder. Default: .verel")
    add_repo(parser)
    add("--stage", help="the weakest stage to accept; with --run, the stage to run")
    add("--base", metavar="REF", help="what the change must have been measured against")
    add("--policy", type=Path, metavar="FILE", help="a pyproject.toml, in place of the base's")
    add_approve(parser)
    add("--run", action="store_true", help="make the run now, in a child that has no key")
    add("--sandbox", action="store_true", help="as --run, but inside the sandbox")
    add_pytest_args(parser, "With --run, arguments after -- go to pytest.")


def run(options: argparse.Namespace) -> Reply:
    from verel_hooks.ci.attest import AttestOptions, attest

    given = AttestOptions(**{name: vars(options)[name] for name in AttestOptions.__annotations__})
    return Reply.of_signing(options, lambda: attest(given, live_output(options)))
