"""Inside a replay: turn an exception into the `ReplayFailure` that says why a test failed."""

import linecache
import re
import traceback
from collections.abc import Iterator
from dis import opname
from itertools import takewhile
from operator import eq
from os.path import normpath
from pathlib import Path
from types import FrameType

import pytest
from _pytest._io.saferepr import saferepr_unlimited

from pytest_verel.execution.child.rules import base_temporary_folder
from pytest_verel.messages.replay import ReplayFailure, ReplayRequest
from pytest_verel.messages.text import clip
from pytest_verel.session import engine_client
from pytest_verel.session.crashes import describe
from pytest_verel.session.plugins.replay_api_errors import api_change, missing_name, new_parameter
from pytest_verel.session.plugins.replay_missing_names import CAUGHT

DEPRECATIONS = (DeprecationWarning, PendingDeprecationWarning, FutureWarning)
_LONGEST_VALUE = 80
_LITERAL_FIRST = re.compile(r"""assert [-\d'"\[{]|assert (expect|want)\w* ==""")


class FailureDescriber:
    def __init__(self, request: ReplayRequest) -> None:
        self._request, self._mask = request, engine_client.line_masker()

    def failure(
        self, error: BaseException, compared: tuple[str, str] | None = None
    ) -> ReplayFailure:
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
        return ReplayFailure(
            self.portable(_message(cause if missing_name(error) else causes[0])),
            clip(self._mask(statement), 200),
            compared if isinstance(error, AssertionError) else None,
            self.api_change(error) or (f"it now warns: {deprecation}" if deprecation else ""),
            deprecation is not None,
            new_parameter(self._request.api, cause, self._code_frames(cause)),
        )

    def api_change(self, error: BaseException) -> str:
        api = self._request.api
        found = (api_change(api, cause, self._code_frames(cause)) for cause in self._causes(error))
        return next(filter(None, found), "")

    def harness_files(self, error: BaseException) -> set[str]:
        frames = traceback.walk_tb(_unwrapped(error).__traceback__)
        return {self.path(f.f_code.co_filename) or "" for f, _ in frames if self._is_harness(f)}

    def path(self, file: str) -> str | None:
        """Return the file's path inside the copy, or None if it lies elsewhere."""
        root = self._request.root
        if not file.startswith(str(root)):
            return None
        plain = Path(normpath(file))
        return plain.relative_to(root).as_posix() if plain.is_relative_to(root) else None

    def contrast(self, left: object, right: object) -> tuple[str, str]:
        """Show two values. Long ones start just before the place where they differ."""
        texts = [self._mask(saferepr_unlimited(value)) for value in (left, right)]
        alike = len([*takewhile(bool, map(eq, *texts))])
        start = max(alike - 20, 0) if max(map(len, texts)) > _LONGEST_VALUE else 0
        one, other = (clip("..." * bool(start) + text[start:], _LONGEST_VALUE) for text in texts)
        return one, other

    def portable(self, text: str) -> str:
        return text.replace(str(self._request.root), str(self._request.original))

    def without_folders(self, text: str) -> str:
        """Leave out what differs between any two replays."""
        temporary = base_temporary_folder()
        return self.portable(text.replace(temporary, "<tmp>") if temporary else text)

    def _is_deprecation(self, error: BaseException) -> bool:
        """Whether it is a warning turned into an error. One that the code raises itself is not."""
        last = error.__traceback__
        while last and last.tb_next:
            last = last.tb_next
        is_raised = last and opname[last.tb_frame.f_code.co_code[last.tb_lasti]] == "RAISE_VARARGS"
        return isinstance(error, DEPRECATIONS) and not (is_raised and self._code_frames(error))

    def _causes(self, error: BaseException) -> Iterator[BaseException]:
        """Yield the error, and then each error that it only follows from."""
        cause: BaseException | None = _unwrapped(error)
        for _ in range(10):
            if cause is None:
                return
            yield cause
            name = getattr(cause, "argname", None) or missing_name(cause)  # a fixture's, or any
            if CAUGHT.unbound.get(name or "", cause) is not cause and not self._code_frames(cause):
                cause = CAUGHT.unbound[name or ""]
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
        return self.path(frame.f_code.co_filename) in self._request.harness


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
