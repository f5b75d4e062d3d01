"""Call a function again, with arguments near those that a test gave it.

One replay does so on the new code and one on the base's. Both name a call by its test and its
position there, and make the same variants of it, so the grader can compare their trials.
"""

import inspect
import itertools
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import reduce, wraps
from hashlib import sha256
from pathlib import Path
from types import FrameType
from typing import Any

from pytest_verel.messages.json_files import ResultFile
from pytest_verel.messages.observing import OWN, OWN_WITHOUT, TRIAL_FILES, ObserveRequest, Trial
from pytest_verel.session.plugins.near_values import changed, cloned, described, variants
from pytest_verel.tracing.unmocked import os

_MAX_CALLS, _MAX_VARIANTS, _MAX_STEPS, _MAX_YIELDED = 6, 250, 300_000, 200
#: Of processor time, for all the trials of one process.
_MAX_SECONDS = 3

#: Positional arguments by their index, and the others by their name.
_Arguments = dict[int | str, object]


class _TooManyStepsError(BaseException):
    pass


class NearCalls:
    def __init__(self, folder: Path, request: ObserveRequest, test: Callable[[], str]) -> None:
        self._request, self._test = request, test
        self._file = ResultFile(folder / f"{TRIAL_FILES}{os.getpid()}.jsonl")
        self._project = str(folder.parent)
        self._calls: Counter[str] = Counter()
        self._explored: Counter[str] = Counter()
        self._seconds = 0.0
        self.is_trying = self._has_matched = self._was_checked = self._is_off = False

    def watched(self, name: str) -> Callable[[Any], Any]:
        def decorate(function: Any) -> Any:
            @wraps(function)
            def watching(*positional: object, **named: object) -> object:
                if not self.is_trying:
                    self._consider(name, function, {**dict(enumerate(positional)), **named})  # type: ignore[dict-item]
                return function(*positional, **named)

            is_wanted = self._request.near_checks or self._request.near_calls
            return watching if is_wanted and callable(function) else function

        return decorate

    def note_check(self, check: int, *, matches: bool) -> bool:
        """Return whether the check must miss though it matches."""
        is_asked = check in self._request.near_checks
        self._was_checked |= is_asked
        self._has_matched |= is_asked and matches
        return is_asked and matches and self._is_off

    def _consider(self, name: str, function: Any, arguments: _Arguments) -> None:
        self._calls[place := f"{self._test()} {name}"] += 1
        call, started = f"{place} {self._calls[place]}", os.times().user
        is_wanted = call in self._request.near_calls or bool(self._request.near_checks)
        if not is_wanted or self._explored[name] >= _MAX_CALLS or self._seconds > _MAX_SECONDS:
            return
        self.is_trying = True
        try:
            with suppress(Exception):  # arguments that cannot be varied leave it undecided
                for trial in self._trials(name, call, function, arguments):
                    self._file.append(trial)
                    if self._seconds + os.times().user - started > _MAX_SECONDS:
                        break
        finally:
            self.is_trying = False
            self._seconds += os.times().user - started

    def _trials(self, name: str, call: str, function: Any, own: _Arguments) -> Iterator[Trial]:
        first = Trial(call, OWN, True, *self._try(function, own))
        if not (first.has_matched or self._request.near_calls):
            return
        self._explored[name] += 1
        yield first
        yield Trial(call, OWN_WITHOUT, True, *self._try(function, own, is_off=True))
        for is_close, changes in variants(own)[:_MAX_VARIANTS]:
            label = ", ".join(f"{route} = {described(part)}" for route, part in changes.items())
            with suppress(Exception):
                near = reduce(lambda value, change: changed(value, *change), changes.items(), own)
                yield Trial(call, label, is_close, *self._try(function, near))

    def _try(
        self, function: Any, given: _Arguments, *, is_off: bool = False
    ) -> tuple[tuple[str, str], str, bool, bool]:
        arguments, ran, steps = cloned(given), set(), itertools.count()
        positional = [value for key, value in arguments.items() if isinstance(key, int)]
        named = {key: value for key, value in arguments.items() if isinstance(key, str)}

        def trace(frame: FrameType, event: str, argument: object) -> Any:
            if not frame.f_code.co_filename.startswith(self._project):
                return None
            frame.f_trace_opcodes = True  # a line may hold a branch
            ran.add((frame.f_code.co_name, frame.f_code.co_firstlineno, frame.f_lasti))
            if next(steps) > _MAX_STEPS:
                raise _TooManyStepsError
            return trace

        self._has_matched = self._was_checked = False
        self._is_off, tracer = is_off, sys.gettrace()
        sys._getframe().f_trace_opcodes = True  # Python 3.12 needs one such frame beforehand
        sys.settrace(trace)
        try:
            result = _finished(function(*positional, **named))
        except BaseException as error:
            result = f"raises {type(error).__name__}"
        finally:
            sys.settrace(tracer)
        outcome = _digest(described(result)), _digest(described(arguments))
        has_missed = self._was_checked and not self._has_matched
        return outcome, _digest(str(sorted(ran))), self._has_matched, has_missed


def _finished(result: Any) -> object:
    """Run a generator, and a coroutine as far as it gets without waiting."""
    if inspect.iscoroutine(result):
        try:
            result.send(None)
            result.close()
        except StopIteration as end:
            return end.value
    return [*itertools.islice(result, _MAX_YIELDED)] if isinstance(result, Iterator) else result


def _digest(text: str) -> str:
    return sha256(text.encode("ascii", "backslashreplace")).hexdigest()[:16]
