"""What a command hands back to be printed, and the options that several of them take."""

import argparse
import json
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pytest_verel.errors import VerelError
from pytest_verel.messages.text import escape_controls
from verel_hooks.project.errors import without_verdict

if TYPE_CHECKING:
    from pytest_verel.engine.publish import Published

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
    def of(cls, result: Mapping[str, Any], *, yes: bool, text: str = "") -> "Reply":
        """The reply for a result of `verel_hooks.api`."""
        if result["error"]:
            return cls(Exit.ERROR, result, result["error"])
        return cls(Exit.YES if yes else Exit.NO, result, text)

    @classmethod
    def of_signing(cls, work: "Callable[[], Published]", *, quiet: bool) -> "Reply":
        """Do work that ends in a receipt, and show its summary as a session would."""
        from pytest_verel.outputs.terminal import Terminal

        try:
            published = work()
        except KeyboardInterrupt:
            return cls.of(without_verdict(INTERRUPTED), yes=False)
        except (VerelError, OSError) as error:
            return cls.of(without_verdict(error), yes=False, text=f"not signed: {error}")
        if not quiet:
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


def add_agent(parser: argparse.ArgumentParser, purpose: str, default: str | None = None) -> None:
    help_text = f"{purpose}: claude, codex, cursor or gemini"
    parser.add_argument("--agent", default=default, metavar="NAME", help=help_text)


def progress_printer(options: argparse.Namespace) -> Callable[[str], None]:
    """For a command that takes a while to say what it is doing."""
    return lambda line: None if options.json else print(printable(f"verel: {line}"), flush=True)
