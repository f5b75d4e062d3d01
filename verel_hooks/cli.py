"""The `verel` command."""

import argparse
import json
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

from pytest_verel import __version__
from pytest_verel.bus.prose import escape_controls
from verel_hooks.commands import attest, check, key, log, merge, verify, version
from verel_hooks.commands.reply import Exit, Reply, add_json

_COMMANDS = {
    "check": check,
    "verify": verify,
    "attest": attest,
    "merge": merge,
    "log": log,
    "key": key,
    "version": version,
}


def main(argv: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if argv is None else argv)
    if arguments[:1] == ["ci"]:  # `verel ci check` means `verel check`
        del arguments[0]
    options = _parse(arguments)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # how CI cancels a job
    try:
        reply: Reply = _COMMANDS[options.command].run(options)
    except KeyboardInterrupt:
        reply = Reply(Exit.ERROR, {"error": "interrupted"}, "interrupted")
    if options.json:
        print(json.dumps(reply.data, indent=2))
    elif reply.status is Exit.ERROR:
        print(f"verel: error: {_printable(reply.text)}", file=sys.stderr)
    elif reply.text:
        print(_printable(reply.text))
    return reply.status


def _printable(text: str) -> str:
    return "\n".join(map(escape_controls, text.split("\n")))


def _parse(arguments: list[str]) -> argparse.Namespace:
    end = arguments.index("--") if "--" in arguments else len(arguments)
    parser = _parser(_JsonParser if "--json" in arguments[:end] else argparse.ArgumentParser)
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


def _parser(kind: type[argparse.ArgumentParser]) -> argparse.ArgumentParser:
    parser = kind(
        prog="verel",
        description="One gate for tests, lint, types and security, with a signed receipt.",
        epilog="Exit status: 0 pass or warn, 1 a negative answer, 2 a tool or input error.",
    )
    parser.add_argument("--version", action="version", version=f"pytest-verel {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, command in _COMMANDS.items():
        subparser = commands.add_parser(name, help=command.SUMMARY, description=command.SUMMARY)
        add_json(subparser)
        command.add_arguments(subparser)
    return parser
