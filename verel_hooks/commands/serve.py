"""serve memory, skills and MCP over HTTP, to those who have a token"""

import argparse
from importlib.util import find_spec
from pathlib import Path

from pytest_verel.bus.error_as_dict import as_result
from pytest_verel.errors import VerelError
from verel_hooks.commands._common import Reply, add_repo


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_repo(parser)
    add = parser.add_argument
    add("--host", default="127.0.0.1", help="the address to listen on. Default: loopback.")
    add("--port", type=int, default=8765, help="default: 8765. With 0, any that is free.")
    about = "a PEM file with the chain and key, for TLS"
    add("--certificate", type=Path, metavar="FILE", help=about)
    add("--registry", type=Path, metavar="DIR", help="serve the skills in this folder too")
    about = "a TOML file of the OpenID Connect issuers that people and CI jobs sign in through"
    add("--oidc", type=Path, metavar="FILE", help=about)
    add("--max-body", type=int, default=4 * 2**20, metavar="BYTES", help="default: 4 MiB")
    about = "let MCP gate the repositories under this folder, which runs their code. Repeatable."
    add("--root", type=Path, action="append", default=[], metavar="DIR", help=about)


def run(options: argparse.Namespace) -> Reply:
    return Reply.of(as_result("serve", lambda: _serve(options)))


def _serve(options: argparse.Namespace) -> dict[str, str]:
    if not all(map(find_spec, ("uvicorn", "starlette", "mcp", "jwt"))):
        raise VerelError("the server needs an extra: install pytest-verel[serve]")
    from verel_hooks.servers.http.listener import ServerOptions, serve

    given = {name: getattr(options, name) for name in ServerOptions.__annotations__}
    return {"url": serve(ServerOptions(**given))}
