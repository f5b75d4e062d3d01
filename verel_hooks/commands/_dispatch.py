"""Parse the command line, run its command and print the reply."""

import argparse
import io
import json
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from pytest_verel import __version__
from pytest_verel.errors import VerelError
from verel_hooks.commands._common import Exit, Reply, add_json, printable

#: Each is a module of `verel_hooks.commands`.
_COMMANDS = (
    *("init", "doctor", "check", "watch", "precommit", "prepush", "install", "uninstall"),
    *("hook", "decisions", "mcp", "heal", "rollback"),
    *("spec", "invariants", "review", "sandbox", "iac", "loop"),
    *("memory", "serve", "token", "fleet", "skill"),
    *("accept", "quarantine", "failures", "verify", "attest", "merge", "log", "key", "version"),
)


def parse(arguments: list[str], stdin: bytes | None) -> argparse.Namespace:
    """Import the command too. `stdin` is the standard input, if that has been read already."""
    if arguments[:1] == ["ci"]:  # `verel ci check` means `verel check`
        del arguments[0]
    if isinstance(sys.stdout, io.TextIOWrapper):  # its encoding may lack what a user has written
        sys.stdout.reconfigure(errors="backslashreplace")
    options = _parse(arguments)
    options.stdin_read = stdin
    return options


def execute(options: argparse.Namespace) -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # how CI cancels a job
    try:
        reply: Reply = options.execute(options)
    except KeyboardInterrupt:
        reply = Reply.of({"error": "interrupted"})
    except VerelError as error:
        reply = Reply.of({"error": str(error)})
    try:
        _show(reply, as_json=options.json)
        sys.stdout.flush()
    except BrokenPipeError:  # as after `| head`. Python would flush again at exit, and complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return reply.status


def _show(reply: Reply, *, as_json: bool) -> None:
    if as_json:
        print(json.dumps(reply.data, indent=2))
    elif reply.status is Exit.ERROR:
        print(f"verel: error: {printable(reply.text)}", file=sys.stderr)
    elif reply.text:
        print(printable(reply.text))


def _parse(arguments: list[str]) -> argparse.Namespace:
    end = arguments.index("--") if "--" in arguments else len(arguments)
    kind = _JsonParser if "--json" in arguments[:end] else argparse.ArgumentParser
    # Only the command that is asked for is imported, since a hook must start quickly.
    parser = _parser(kind, [name for name in arguments[:1] if name in _COMMANDS] or _COMMANDS)
    if arguments[:1] in (["memory"], ["skill"], ["review"]):  # `--` precedes a text with a dash
        end = len(arguments)
    options = parser.parse_args(arguments[:end], argparse.Namespace(json=False))
    if rest := arguments[end + 1 :]:
        if "pytest_args" not in options:
            parser.error(f"`{options.command}` takes nothing after --")
        options.pytest_args = rest
    return options


class _JsonParser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        print(json.dumps({"error": message}))
        self.exit(Exit.ERROR)


def _parser(kind: type[argparse.ArgumentParser], names: Sequence[str]) -> argparse.ArgumentParser:
    parser = kind(
        prog="verel",
        description="One gate for tests, lint, types and security, with a signed receipt.",
        epilog="Exit status: 0 pass or warn, 1 a negative answer, 2 a tool or input error.",
    )
    parser.add_argument("--version", action="version", version=f"pytest-verel {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name in names:
        command = import_module(f"verel_hooks.commands.{name}")
        subparser = commands.add_parser(name, help=command.__doc__, description=command.__doc__)
        subparser.set_defaults(execute=getattr(command, "run", None))  # or else each action's
        add_json(subparser)
        command.add_arguments(subparser)
    return parser
