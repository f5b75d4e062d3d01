"""remove our hooks from git and from agents, and put back what was there before"""

import argparse

from verel_hooks import api
from verel_hooks.commands._common import Reply, add_agent, add_repo


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_repo(parser)
    add_agent(parser, "remove only this coding agent's hooks")


def run(options: argparse.Namespace) -> Reply:
    done = api.uninstall(options.repo, agent=options.agent)
    return Reply.of(done, "\n".join(done.get("hooks") or ["No hook was installed."]))
