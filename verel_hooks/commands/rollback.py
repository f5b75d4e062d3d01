"""`verel rollback`"""

import argparse

from pytest_verel.bus.error_results import as_result
from verel_hooks.commands._common import Reply, add_repo, progress_printer
from verel_hooks.gate import verdicts
from verel_hooks.healing import rollback

SUMMARY = "run the post-merge canary, and revert the commit that broke it. A dry run by default."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_repo(parser)
    parser.add_argument("commit", nargs="?", default="HEAD", help="default: HEAD")
    parser.add_argument(
        "--apply", action="store_true", help="commit the revert. Nothing is pushed."
    )
    parser.set_defaults(pytest_args=[])
    parser.epilog = "Arguments after -- go to pytest."


def run(options: argparse.Namespace) -> Reply:
    request = rollback.Request(
        options.repo, options.commit, options.apply, options.pytest_args, progress_printer(options)
    )
    done = as_result("rollback", lambda: rollback.rollback(request))
    evidence = verdicts.listing([verdicts.Finding(**each) for each in done.get("evidence", ())])
    text = f"{evidence}\nverel: {done.get('outcome', '').upper()}: {done.get('reason')}"
    return Reply.of(done, yes=done.get("outcome") in ("healthy", "reverted"), text=text.strip())
