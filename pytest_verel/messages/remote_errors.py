"""Describe an exception as plain data, and make its like in another process."""

import builtins
import sys
import traceback
from contextlib import suppress
from pathlib import Path
from types import TracebackType
from typing import Any

from pytest_verel import errors

_PLUMBING = {
    str(Path(__file__).with_name(f"{n}.py")) for n in ("channel", "link", "remote_objects")
}
_COMMON = {**vars(builtins), **vars(errors)}


def describe(error: BaseException) -> dict[str, Any]:
    text = shown = type(error).__name__
    with suppress(Exception):
        text, shown = str(error), repr(error)
    places = ((frame.f_code, line) for frame, line in traceback.walk_tb(error.__traceback__))
    return {
        "name": type(error).__name__,
        "module": type(error).__module__,
        "bases": [k.__name__ for k in type(error).__mro__ if _COMMON.get(k.__name__) is k],
        "text": text,
        "shown": shown,
        "errno": error.errno if isinstance(error, OSError) else None,
        "frames": [
            (code.co_filename, code.co_name, line or 0)
            for code, line in places
            if code.co_filename not in _PLUMBING
        ],
    }


def imitate(said: dict[str, Any]) -> BaseException:
    """It reads the same, and is caught by the same built-in classes and the same ones of ours."""
    base = next(_COMMON[n] for n in said["bases"] if n in _COMMON and not n.endswith("Group"))
    members = {
        "__module__": said["module"],
        "__str__": lambda _: said["text"],
        "__repr__": lambda _: said["shown"],
        "errno": said["errno"],
    }
    error: BaseException = base.__new__(type(said["name"], (base,), members), said["text"])
    return error


def traceback_of(said: dict[str, Any]) -> TracebackType | None:
    """A traceback needs real frames, so each is taken from a stub of that file and name."""
    inner = None
    for file, name, line in reversed(said["frames"]):
        code = compile("here()", file, "eval").replace(co_name=name)
        frame = eval(code, {"here": sys._getframe})  # nosec B307
        inner = TracebackType(inner, frame, -1, line)
    return inner
