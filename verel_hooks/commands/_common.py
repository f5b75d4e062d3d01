"""What all commands share: the reply that `_dispatch.py` prints, and common options."""

import argparse
import json
import os
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from pytest_verel.errors import VerelError
from pytest_verel.messages.text import escape_controls
from verel_hooks.project.errors import without_verdict

if TYPE_CHECKING:
    from pytest_verel.engine.publish import Published

_TO_PYTEST = "Arguments after -- go to pytest."
INTERRUPTED = VerelError("interrupted, so there is no verdict")


class Exit(IntEnum):
    YES = 0
    NO = 1
    ERROR = 2


@dataclass(frozen=True)
class Reply:
    status: Exit
    #: For `--json`, and for a person.
    data: Mapping[str, Any]
    text: str = ""

    @classmethod
    def of(cls, result: Mapping[str, Any], text: str = "", *, yes: bool = True) -> "Reply":
        """The reply for a result of `verel_hooks.api`."""
        if result["error"]:
            return cls(Exit.ERROR, result, result["error"])
        return cls(Exit.YES if yes else Exit.NO, result, text)

    @classmethod
    def of_signing(cls, options: argparse.Namespace, work: "Callable[[], Published]") -> "Reply":
        """Do work that ends in a receipt, and show its summary as a session would."""
        from pytest_verel.outputs.terminal import Terminal

        try:
            published = work()
        except KeyboardInterrupt:
            return cls.of(without_verdict(INTERRUPTED))
        except (VerelError, OSError) as error:
            return cls.of(without_verdict(error), yes=False, text=f"not signed: {error}")
        if not options.json:
            with suppress(BrokenPipeError):  # as after `| head`
                published.show(Terminal.plain(), os.environ)
        return cls.of(json.loads(published.report), yes=not published.outcome.exit_status)


def printable(text: str) -> str:
    return "\n".join(map(escape_controls, text.split("\n")))


def add_json(parser: argparse.ArgumentParser) -> None:
    # Left unset when absent, so that `verel key --json list` is not overruled by `list`.
    parser.add_argument(
        "--json", action="store_true", default=argparse.SUPPRESS, help="print one JSON object"
    )


def add_repo(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--repo", type=Path, default=Path(), metavar="DIR", help="the project")


def add_base(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--base", metavar="REF", help="what the change is measured against")


def add_approve(parser: argparse.ArgumentParser) -> None:
    help_text = "let the waivers and looser settings that the change brings count in CI"
    parser.add_argument("--approve", action="store_true", help=help_text)


def add_pytest_args(parser: argparse.ArgumentParser, about: str = _TO_PYTEST) -> None:
    parser.set_defaults(pytest_args=[])
    parser.epilog = about


def add_actions(
    parser: argparse.ArgumentParser, *actions: Callable[..., Reply]
) -> dict[Callable[..., Reply], argparse.ArgumentParser]:
    """Add a subcommand for each function, with its name, and with its docstring as the help."""
    subparsers, parsers = parser.add_subparsers(metavar="ACTION", required=True), {}
    for action in actions:
        parsers[action] = subparsers.add_parser(action.__name__.strip("_"), help=action.__doc__)
        parsers[action].set_defaults(execute=action)
        add_json(parsers[action])
    return parsers


def add_agent(parser: argparse.ArgumentParser, purpose: str, default: str | None = None) -> None:
    help_text = f"{purpose}: claude, codex, copilot, cursor or gemini"
    parser.add_argument("--agent", default=default, metavar="NAME", help=help_text)


def live_output(options: argparse.Namespace) -> IO[bytes] | None:
    return None if options.json else sys.stdout.buffer


def progress_printer(options: argparse.Namespace) -> Callable[[str], None]:
    """Return a function that prints a line of progress, unless `--json` is given."""
    return lambda line: None if options.json else print(printable(f"verel: {line}"), flush=True)
