"""Lead imports and reads into the copy that is being graded, wherever a full path points.

A copy of this file is `sitecustomize` for every Python that runs in a copy of a project, so it
needs the standard library alone. `moves.json` beside it says which folder stands in for which.
"""

from __future__ import annotations

import builtins
import io
import json
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from importlib.machinery import FileFinder, ModuleSpec
from importlib.util import spec_from_file_location
from pathlib import Path
from typing import Any

MOVES = "moves.json"
#: A copy lacks these, or has others of their names.
_NOT_COPIED = {".git", ".verel", ".venv", ".tox", ".nox", "__pycache__", "site-packages"}
_stat = os.stat  # a test may mock it


class Moves:
    def __init__(self, moves: dict[str, str]) -> None:
        # The deepest folder decides, so that an environment inside the project stays put.
        own = map(os.path.realpath, [sys.prefix, sys.base_prefix, *moves.values()])
        self._moves = sorted({**{path: path for path in own}, **moves}.items(), reverse=True)

    def __call__(self, path: str) -> str:
        real = os.path.realpath(path)
        for source, target in self._moves:
            if (real + os.sep).startswith(source + os.sep):
                inside = real[len(source) :]
                return path if source == target or "site-packages" in inside else target + inside
        return path

    def of_file(self, path: str) -> str:
        """Move a path without resolving links: one in the copy may lead back to the original."""
        for source, target in self._moves:
            if (path + os.sep).startswith(source + os.sep):
                inside = path[len(source) :]
                return target + inside if _NOT_COPIED.isdisjoint(inside.split(os.sep)) else path
        return path

    def path_hook(self, entry: str) -> Any:
        """Redirect a folder that is later added to `sys.path` or to a package's `__path__`."""
        if self(entry) == entry:
            raise ImportError
        for hook in (hook for hook in sys.path_hooks if hook != self.path_hook):
            with suppress(ImportError):
                return hook(self(entry))
        return FileFinder(self(entry))  # which finds nothing


class MovedFindSpec:
    """A finder's `find_spec`, for installs that map names to files, or that link to them."""

    def __init__(self, find_spec: Callable[..., ModuleSpec | None], moves: Moves) -> None:
        self._find_spec, self._moves = find_spec, moves

    def __call__(self, name: str, *arguments: Any, **options: Any) -> ModuleSpec | None:
        spec = self._find_spec(name, *arguments, **options)
        origin = spec.origin if spec and spec.has_location else None
        if origin is None or (file := self._moves(origin)) == origin:
            return spec
        return spec_from_file_location(name, file) if Path(file).exists() else None


class Opener:
    """`open`, for a file that the code or a setting names by its full path.

    It is no function, which would become a method where a class keeps it.
    """

    def __init__(self, moves: Moves, copied_ns: int) -> None:
        self.__wrapped__, self.__name__ = open, "open"
        self._moves, self._copied_ns = moves, copied_ns

    def __call__(self, file: Any, mode: str = "r", *arguments: Any, **options: Any) -> Any:
        if isinstance(file, (str, os.PathLike)) and mode in ("r", "rb", "rt"):
            name = file if isinstance(file, str) else file.__fspath__()
            if isinstance(name, str) and (moved := self._moves.of_file(name)) != name:
                file = file if self._was_written(name) else moved
        return self.__wrapped__(file, mode, *arguments, **options)

    def _was_written(self, file: str) -> bool:
        """Whether the original changed after the copy: a test must read back what it wrote."""
        with suppress(OSError):
            return _stat(file).st_ctime_ns > self._copied_ns
        return False


def _take_effect(here: Path) -> None:
    moves = Moves(json.loads((here / MOVES).read_bytes()))
    builtins.open = io.open = Opener(moves, _stat(here / MOVES).st_ctime_ns)
    sys.path[:] = [moves(entry) for entry in sys.path if entry != str(here)]
    sys.path_hooks.insert(0, moves.path_hook)
    sys.path_importer_cache.clear()
    for finder in sys.meta_path:
        if finder.__module__ != "_frozen_importlib":  # whose modules have no files
            with suppress(AttributeError):
                finder.find_spec = MovedFindSpec(finder.find_spec, moves)  # type: ignore[method-assign]

    ours = sys.modules.pop(__name__)
    try:
        import_module(__name__)  # the one that we stand in front of
    except ImportError:
        sys.modules[__name__] = ours


if __name__ == "sitecustomize":
    _take_effect(Path(__file__).parent)
