"""What went wrong in a test and where, as plain data that can travel from an xdist worker."""

import os
import re
import traceback
from collections.abc import Mapping
from typing import Any

import pytest

from pytest_verel.messages.test_run import Crash
from pytest_verel.messages.text import clip
from pytest_verel.session import engine_client

_LONGEST_MESSAGE = 2000
#: Under `--color=yes`, pytest puts these into the exception itself.
_COLOUR = re.compile(r"\x1b\[[\d;]*m")


def attach_crash(
    report: pytest.TestReport | pytest.CollectReport,
    call: pytest.CallInfo[Any] | None,
    *earlier: Mapping[str, str],
) -> None:
    """Only the process that ran the test has the exception. pytest's own text varies by flag.

    `earlier` are variables that the test's teardown may have unset since.
    """
    if not (report.failed and call and call.excinfo):
        return
    error = call.excinfo.value
    if type(error).__name__ in ("CollectError", "ConftestImportFailure"):
        error = error.__cause__ or error
    crash = Crash(
        exception=type(error).__name__,
        ancestry=_ancestry(error),
        missing=(error.name or "").partition(".")[0] if isinstance(error, ImportError) else None,
        message=describe(error),
        frames=_frames(error)[-30:],
    )
    for location, lines in getattr(report.longrepr, "reprlocation_lines", ())[:1]:  # a doctest
        crash["frames"] = [(str(location.path), location.lineno)]
        crash["message"] = clip("\n".join([location.message, *lines[-12:]]), _LONGEST_MESSAGE)
    if place := getattr(error, "verel_place", None):  # a test of another language
        crash["frames"], crash["message"] = [place], clip(str(error), _LONGEST_MESSAGE)
    # A variable that a fixture has set is gone by the end of the run, and only this process has it.
    crash["message"] = engine_client.masked(crash["message"], *earlier, os.environ)
    report.verel_crash = crash  # type: ignore[union-attr]


def crash_of(report: pytest.TestReport | pytest.CollectReport) -> Crash:
    """A strict xpass or a dead worker fails with no exception, but says why."""
    crash: Crash | None = getattr(report, "verel_crash", None)
    return crash or Crash(
        exception=None,
        ancestry=[],
        missing=None,
        message=clip(str(report.longrepr), _LONGEST_MESSAGE),
        frames=[],
    )


def _ancestry(error: BaseException) -> list[str]:
    """A wrapper also counts as what it wraps: a group, as what all of its members are."""
    own = [f"{kind.__module__.partition('.')[0]}.{kind.__name__}" for kind in type(error).__mro__]
    members = _members(error)
    if "urllib.URLError" in own and isinstance(reason := vars(error).get("reason"), OSError):
        members = [reason]
    first, *others = [_ancestry(member) for member in members[:20]] or [[]]
    return own + [name for name in first if all(name in other for other in others)]


def _members(error: BaseException) -> list[BaseException]:
    """Those of an exception group. It is known by its name, since Python 3.10 has a backport."""
    is_group = any(kind.__name__ == "BaseExceptionGroup" for kind in type(error).__mro__)
    return [*getattr(error, "exceptions", ())] if is_group else []


def describe(error: BaseException) -> str:
    if isinstance(error, pytest.FixtureLookupError):
        return error.msg or f"fixture {error.argname!r} not found"
    try:
        text = error.msg if isinstance(error, SyntaxError) else str(error)
    except Exception:
        text = "<str() failed>"
    text = clip(_COLOUR.sub("", str(text or "")).strip(), _LONGEST_MESSAGE)
    if isinstance(error, AssertionError) and text.startswith("assert "):
        return text
    return f"{type(error).__name__}: {text}" if text else type(error).__name__


def _frames(error: BaseException) -> list[tuple[str, int | None]]:
    frames: list[tuple[str, int | None]] = [
        (frame.f_code.co_filename, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if not _is_hidden(frame.f_locals) and not _is_hidden(frame.f_globals)
    ]
    if isinstance(error, SyntaxError) and error.filename:
        frames.append((str(error.filename), error.lineno))
    return frames


def _is_hidden(names: object) -> bool:
    return isinstance(names, Mapping) and names.get("__tracebackhide__") is True
