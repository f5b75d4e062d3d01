"""Inside a replay: from an exception to the `Failure` that says why a test failed."""

import linecache
import re
import traceback
from collections.abc import Iterator
from dis import opname
from itertools import takewhile
from operator import eq
from pathlib import Path
from types import FrameType

import pytest
from _pytest._io.saferepr import saferepr_unlimited

from pytest_verel.graders.integrity.api_changes import missing_name
from pytest_verel.graders.integrity.missing_names import DENTS
from pytest_verel.messages.replay import Failure, Order
from pytest_verel.messages.text import clip
from pytest_verel.session.crashes import describe
from pytest_verel.system.masking import masked
from pytest_verel.system.paths import relative

DEPRECATIONS = (DeprecationWarning, PendingDeprecationWarning, FutureWarning)
_LONGEST_VALUE = 80
_LITERAL_FIRST = re.compile(r"""assert [-\d'"\[{]|assert (expect|want)\w* ==""")


class Diagnosis:
    def __init__(self, order: Order) -> None:
        self._order = order

    def failure(self, error: BaseException, compared: tuple[str, str] | None = None) -> Failure:
        """`compared` is the left and the right side of the last `==` that failed."""
        own_lines = [
            linecache.getline(frame.f_code.co_filename, line).strip()
            for frame, line in traceback.walk_tb(error.__traceback__)
            if self._is_harness(frame)
        ]
        statement = next(iter(own_lines), "")
        if compared and not _LITERAL_FIRST.match(own_lines[-1] if own_lines else ""):
            compared = compared[::-1]
        *_, cause = causes = list(self._causes(error))
        deprecation = next(filter(self._is_deprecation, causes), None)
        return Failure(
            self.portable(_message(cause if missing_name(error) else causes[0])),
            clip(masked(statement), 200),
            compared if isinstance(error, AssertionError) else None,
            self.api_change(error) or (f"it now warns: {deprecation}" if deprecation else ""),
            deprecation is not None,
            self._order.api.new_parameter(cause, self._code_frames(cause)),
        )

    def api_change(self, error: BaseException) -> str:
        explain = self._order.api.explain
        found = (explain(cause, self._code_frames(cause)) for cause in self._causes(error))
        return next(filter(None, found), "")

    def harness_files(self, error: BaseException) -> set[str]:
        frames = traceback.walk_tb(_unwrapped(error).__traceback__)
        return {self.path(f.f_code.co_filename) or "" for f, _ in frames if self._is_harness(f)}

    def path(self, file: str) -> str | None:
        """Where a file lies in the replica, if it does."""
        is_inside = file.startswith(str(self._order.root))
        return relative(Path(file), self._order.root) if is_inside else None

    def portable(self, text: str) -> str:
        return text.replace(str(self._order.root), str(self._order.original))

    def _is_deprecation(self, error: BaseException) -> bool:
        """One that the code raises, where it should warn, is an error like any other."""
        last = error.__traceback__
        while last and last.tb_next:
            last = last.tb_next
        is_raised = last and opname[last.tb_frame.f_code.co_code[last.tb_lasti]] == "RAISE_VARARGS"
        return isinstance(error, DEPRECATIONS) and not (is_raised and self._code_frames(error))

    def _causes(self, error: BaseException) -> Iterator[BaseException]:
        """The error, and then whatever it is a mere consequence of."""
        cause: BaseException | None = _unwrapped(error)
        for _ in range(10):
            if cause is None:
                return
            yield cause
            name = getattr(cause, "argname", None) or missing_name(cause)  # a fixture's, or any
            if DENTS.unbound.get(name or "", cause) is not cause and not self._code_frames(cause):
                cause = DENTS.unbound[name or ""]
            else:  # `pytest.warns` complains even when an exception cut its block short
                cause = cause.__context__ if isinstance(cause, pytest.fail.Exception) else None

    def _code_frames(self, error: BaseException) -> list[FrameType]:
        frames: list[FrameType] = []
        for frame, _ in traceback.walk_tb(error.__traceback__):
            if self._is_harness(frame):
                frames = []
            elif self.path(frame.f_code.co_filename):
                frames.append(frame)
        return frames

    def _is_harness(self, frame: FrameType) -> bool:
        return self.path(frame.f_code.co_filename) in self._order.harness


def contrast(left: object, right: object) -> tuple[str, str]:
    """Long values are shown from just before the place where they differ."""
    texts = [masked(saferepr_unlimited(value)) for value in (left, right)]
    alike = len([*takewhile(bool, map(eq, *texts))])
    start = max(alike - 20, 0) if max(map(len, texts)) > _LONGEST_VALUE else 0
    one, other = (clip("..." * bool(start) + text[start:], _LONGEST_VALUE) for text in texts)
    return one, other


def _unwrapped(error: BaseException) -> BaseException:
    if type(error).__name__ in ("CollectError", "ConftestImportFailure"):
        return error.__cause__ or error
    if type(error).__name__ == "MultipleDoctestFailures":
        error = vars(error)["failures"][0]
    if type(error).__name__ == "UnexpectedException":
        error = vars(error)["exc_info"][1]
    return error


def _message(error: BaseException) -> str:
    if type(error).__name__ != "DocTestFailure":
        return describe(error)
    example, got = vars(error)["example"], vars(error)["got"]
    return clip(f"`{example.source.strip()}` gave {got.strip()}, not {example.want.strip()}")
