"""The `verel` command. Installed launchers import `main` from here.

An agent waits for it before every tool call, so it imports nothing until it knows the command.
"""

import gc
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence


def main(argv: "Sequence[str] | None" = None) -> int:
    arguments, stdin = list(sys.argv[1:] if argv is None else argv), None
    if is_the_program := argv is None:
        gc.disable()  # imported code is no garbage
    if is_the_program and sys.stdin and (options := _pre_tool_options(arguments)) is not None:
        stdin = sys.stdin.buffer.read()
        _exit_if_harmless(options, stdin)
    from verel_hooks.commands._dispatch import execute, parse

    command = parse(arguments, stdin)
    if is_the_program:
        gc.freeze()
        gc.enable()
    return execute(command)


def serve_mcp() -> int:
    return main(["mcp", *sys.argv[1:]])


def _pre_tool_options(arguments: list[str]) -> dict[str, str] | None:
    """Read `hook pre-tool` as launchers spell it. Anything else is left to argparse."""
    if arguments[:2] != ["hook", "pre-tool"]:
        return None
    options, words = {}, iter(arguments[2:])
    for word in words:
        name, sign, value = word.partition("=")
        options[name] = value = value if sign else next(words, "")
        if name not in ("--agent", "--repo") or value[:1] in ("", "-"):
            return None
    return options


def _exit_if_harmless(options: dict[str, str], stdin: bytes) -> None:
    from verel_hooks.agents.quick_pass import quick_pass

    if output := quick_pass(options.get("--agent", "claude"), stdin, options.get("--repo")):
        print(output, flush=True)
        os._exit(0)  # taking the interpreter apart would be a tenth of the wait
