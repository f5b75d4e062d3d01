"""for a while, turn a flaky test's failure into an xfail and a warning"""

import argparse

from verel_hooks import api
from verel_hooks.commands import accept
from verel_hooks.commands._common import Reply


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("test", metavar="NODEID", help="without its parameters, it means them all")
    accept.add_waiver_options(parser, "default: in 14 days")


def run(options: argparse.Namespace) -> Reply:
    done = api.quarantine(
        options.test, reason=options.reason, expires=options.expires, repo=options.repo
    )
    return accept.reply_to(done, "quarantine", "quarantined {test}")
