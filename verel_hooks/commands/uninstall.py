"""`verel uninstall`"""

import argparse

from verel_hooks import api
from verel_hooks.commands.reply import Reply, add_repo

SUMMARY = "remove our git hooks, and put back those that were there before"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_repo(parser)


def run(options: argparse.Namespace) -> Reply:
    done = api.uninstall(options.repo)
    return Reply.of(done, yes=True, text="\n".join(done.get("hooks") or ["No hook was installed."]))
