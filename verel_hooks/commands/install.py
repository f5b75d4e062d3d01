"""add git hooks that gate each commit and push, or an agent's. Others are kept."""

import argparse

from verel_hooks import api
from verel_hooks.commands._common import Reply, add_agent, add_repo


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_repo(parser)
    add_agent(parser, "add this coding agent's hooks, and not git's")
    about = 'how to reach the project\'s environment, as in "uv run"'
    parser.add_argument("--command", dest="runner", metavar="CMD", help=about)


def run(options: argparse.Namespace) -> Reply:
    done = api.install(options.repo, command=options.runner, agent=options.agent)
    return Reply.of(done, "\n".join(done.get("hooks", ())))
