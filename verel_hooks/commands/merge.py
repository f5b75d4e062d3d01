"""join the artifact folders of CI shards into one verdict and one receipt, in .verel"""

import argparse
from functools import partial
from pathlib import Path

from verel_hooks.commands._common import Reply, add_repo


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shards", nargs="+", type=Path, metavar="DIR", help="a shard's folder")
    add_repo(parser)
    parser.add_argument("--strict", action="store_true", help="let a warning fail")


def run(options: argparse.Namespace) -> Reply:
    from verel_hooks.ci.merge import merge

    work = partial(merge, options.repo, options.shards, strict=options.strict)
    return Reply.of_signing(options, work)
