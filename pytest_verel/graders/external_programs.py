"""Finding and running a program that is no Python package."""

import os
import re
import shlex
import shutil
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path, PurePosixPath

from pytest_verel.errors import ToolError, ToolMissingError

_NOT_OURS = frozenset({"node_modules", "vendor", "testdata"})
_NOT_FROM_NPM = frozenset(
    {"uv", "flake8", "pylint", "black", "ty", "ruff", "mypy", "checkov", "trivy"}
)
_QUOTED = re.compile(r"""\\.|'[^']*'|"(\\.|[^"\\])*" """, re.VERBOSE)
_FOR_A_SHELL = re.compile(r"&&|(?<=\s)\d?[|&<>]+|;(?!\S)")


def find(name: str, folder: Path, environ: Mapping[str, str]) -> str:
    """Find a program: in `node_modules/.bin`, then beside Python, then on PATH."""
    path = os.pathsep.join(
        [*npm_folders(name, folder), str(Path(sys.executable).parent), environ.get("PATH", "")]
    )
    if not (found := shutil.which(str(folder / name) if "/" in name else name, path=path)):
        raise ToolMissingError(f"{name} is not installed, or is not on PATH")
    return found


def npm_folders(program: str, folder: Path) -> list[str]:
    """Return where npm may have put it. Under a Python tool's name, a change may have put it."""
    folders = () if program in _NOT_FROM_NPM else (folder, *folder.parents)
    return [str(up / "node_modules" / ".bin") for up in folders]


def command_of(
    given: str | Sequence[str], folder: Path, environ: Mapping[str, str], **places: Path
) -> list[str]:
    """Split a command without a shell, and replace each `{name}` with that path."""
    # As an argument, it could be ignored, and so would the command behind it.
    if isinstance(given, str) and (sign := _FOR_A_SHELL.search(_QUOTED.sub("_", given))):
        raise ToolError(f"no shell reads the command, so `{sign[0]}` cannot work: use `sh -c`")
    try:
        program, *arguments = shlex.split(given) if isinstance(given, str) else given
    except ValueError as error:
        raise ToolError(f"cannot read the command {given!r}: {error}") from None
    for name, place in places.items():
        arguments = [argument.replace(f"{{{name}}}", str(place)) for argument in arguments]
    return [find(program, folder, environ), *arguments]


def is_the_projects(path: str) -> bool:
    return _NOT_OURS.isdisjoint(PurePosixPath(path).parts)


def go_tags(arguments: Iterable[str]) -> list[str]:
    """Return the `-tags` arguments, which every Go command needs to see the same files."""
    return [argument for argument in arguments if argument.startswith("-tags=")]
