"""run the post-merge canary, and revert the commit that broke it. A dry run by default."""

import argparse

from verel_hooks.commands._common import Reply, add_pytest_args, add_repo, progress_printer
from verel_hooks.gate import verdicts
from verel_hooks.healing import rollback


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_repo(parser)
    parser.add_argument("commit", nargs="?", default="HEAD", help="default: HEAD")
    parser.add_argument(
        "--apply", action="store_true", help="commit the revert. Nothing is pushed."
    )
    add_pytest_args(parser)


def run(options: argparse.Namespace) -> Reply:
    say = progress_printer(options)
    done = rollback.rollback(options.repo, options.commit, options.apply, options.pytest_args, say)
    evidence = verdicts.listing([verdicts.Finding(**each) for each in done.get("evidence", ())])
    text = f"{evidence}\nverel: {done.get('outcome', '').upper()}: {done.get('reason')}"
    return Reply.of(done, yes=done.get("outcome") in ("healthy", "reverted"), text=text.strip())
