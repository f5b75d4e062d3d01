"""serve the gate to an agent over MCP, on standard input and output"""

import argparse
from importlib.util import find_spec
from pathlib import Path

from pytest_verel.errors import VerelError
from verel_hooks.commands._common import Exit, Reply
from verel_hooks.project.errors import existing


def add_arguments(parser: argparse.ArgumentParser) -> None:
    about = "grade only repositories under this folder. Repeatable. Default: the current one."
    parser.add_argument("--root", type=Path, action="append", metavar="DIR", help=about)


def run(options: argparse.Namespace) -> Reply:
    if not find_spec("mcp"):
        raise VerelError("the MCP server needs an extra: install pytest-verel[mcp]")
    roots = [existing(root).resolve() for root in options.root or [Path()]]
    if not options.root and Path.home().resolve().is_relative_to(roots[0]):
        raise VerelError(f"{roots[0]} is too wide to be the root by default. Give --root.")
    from verel_hooks.servers.mcp.server import server_for

    server_for(roots).run("stdio")
    return Reply(Exit.YES, {})
