"""check the tools, the base, the keys, the hooks and the extras, without the network"""

import argparse

from verel_hooks import api
from verel_hooks.commands._common import Reply, add_repo


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_repo(parser)


def run(options: argparse.Namespace) -> Reply:
    answer = api.doctor(options.repo)
    lines = ("{status:4}  {name:8}  {detail}".format(**check) for check in answer.get("checks", ()))
    return Reply.of(answer, yes=answer.get("healthy", False), text="\n".join(lines))
