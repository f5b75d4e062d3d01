"""run the gate in a child process; a run that ends with no verdict is an error"""

import argparse

from verel_hooks.commands import _common
from verel_hooks.commands._common import Reply
from verel_hooks.gate.pytest_process import check, gate_flags
from verel_hooks.project.errors import without_verdict


def add_arguments(parser: argparse.ArgumentParser) -> None:
    _common.add_repo(parser)
    parser.add_argument("--stage", help="inner-loop, pre-commit, pre-merge or post-merge")
    _common.add_base(parser)
    parser.add_argument(
        "--no-lint", action="store_true", help="skip the linters: an incomplete run"
    )
    parser.add_argument("--affected", action="store_true", help="run only the affected tests")
    _common.add_approve(parser)
    parser.add_argument(
        "--python", metavar="PATH", help="the environment or interpreter that runs the tests"
    )
    _common.add_pytest_args(parser)


def run(options: argparse.Namespace) -> Reply:
    flags = gate_flags(
        options.stage,
        options.base,
        lint=not options.no_lint,
        approve=options.approve,
        affected=options.affected,
    )
    try:
        arguments, output = [*flags, *options.pytest_args], _common.live_output(options)
        report = check(options.repo, arguments, output, python=options.python)
    except KeyboardInterrupt:
        report = without_verdict(_common.INTERRUPTED)
    return Reply.of(report, yes=report["verdict"] != "fail")
