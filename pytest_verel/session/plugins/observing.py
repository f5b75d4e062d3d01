"""What the code that `graders/integrity/instrument.py` rewrites calls, in a copy of the project.

It is no pytest plugin, so that it also works in a process that a test starts.
"""

import re
import sys
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from pytest_verel.messages.json_files import ResultFile, read_request
from pytest_verel.messages.observing import (
    EVENT_FILES,
    FOLDER,
    Event,
    Happened,
    ObserveRequest,
    row_name,
)
from pytest_verel.session.plugins.near_calls import NearCalls
from pytest_verel.session.plugins.near_values import described
from pytest_verel.tracing.unmocked import os, path

_T = TypeVar("_T")
#: How often one test reports one thing.
_MAX_REPEATS = 200


def observer_of(file: str) -> "Observer":
    folders = (str(parent / FOLDER) for parent in Path(path.realpath(file)).parents)
    return _observer(next(filter(path.isdir, folders)))


class Observer:
    def __init__(self, folder: Path) -> None:
        request = read_request(folder, ObserveRequest)
        self._file = ResultFile(folder / f"{EVENT_FILES}{os.getpid()}.jsonl")
        self._off, self._test = {*request.off}, ""
        self._subjects: dict[int, object] = {}
        self._counts: Counter[tuple[str, Happened, str]] = Counter()
        self._near = NearCalls(folder, request, self._current_test)
        self.watched = self._near.watched
        #: The test in which a check was last kept from matching.
        self._forced_in: str | None = None

    def subject(self, check: int, value: _T) -> _T:
        self._subjects[check] = value
        return value

    def result(self, check: int, result: object, miss: object, only: Any = None) -> object:
        """`miss` is the result without a match. With `only`, no other subject counts."""
        if miss is None:
            matches = result is not None
        else:  # `==` may also give an array, or part of a query
            matches = type(result) is type(miss) and result != miss
        return miss if self._is_forced(check, matches, only) else result

    def key(self, check: int, key: object, table: Any, only: Any = None) -> object:
        self._subjects[check], matches = key, False
        with suppress(TypeError):
            matches = isinstance(table, Mapping) and key in table
        return object() if self._is_forced(check, matches, only) else key

    def edited(self, check: int, result: object) -> object:
        text = self._subjects.get(check)
        matches = isinstance(text, str | bytes) and result != text
        return text if self._is_forced(check, matches, None) else result

    def rejects(self) -> None:
        if self._forced_in == self._current_test():
            self._note(Happened.REJECTED, "", times=1)

    def attempt(self, handler: int) -> "_Block":
        return _Block(lambda error: None if error else self._completed(handler))

    def handling(self, handler: int) -> "_Block":
        caught = sys.exc_info()[1]
        return _Block(lambda error: None if error else self._swallowed(handler, caught))

    def leaves_finally(self, handler: int) -> None:
        self._swallowed(handler, sys.exc_info()[1])

    def suppressing(self, handler: int, manager: AbstractContextManager[Any]) -> "_Suppressing":
        return _Suppressing(manager, lambda error: self._swallowed(handler, error))

    def raising(self) -> "_Block":
        return _Block(lambda error: self._note(Happened.RAISED, *_named(error)) if error else None)

    def did(self, label: str) -> None:
        self._note(Happened.DID, label)

    def gave(self, label: str, value: _T) -> _T:
        is_scalar = value is None or type(value) in (str, bytes, int, float, bool)
        self._note(Happened.GAVE, label, ascii(value)[:200] if is_scalar else "")
        return value

    def _is_forced(self, check: int, matches: bool, only: Any) -> bool:
        subject = self._subjects.get(check)
        if matches and only is not None:
            parts = subject if type(subject) is tuple else (subject,)
            matches = any(row_name(part) in only for part in parts)
        if self._near.is_trying:
            return self._near.note_check(check, matches=matches)
        if not matches:
            self._note(Happened.MISSED, str(check), times=1)
        elif check in self._off:
            self._forced_in = self._current_test()
        else:
            self._note(Happened.MATCHED, str(check), lambda: described(subject)[:2000])
        return matches and check in self._off

    def _completed(self, handler: int) -> None:
        self._note(Happened.COMPLETED, str(handler), times=1)

    def _swallowed(self, handler: int, error: BaseException | None) -> None:
        if error is not None:
            self._note(Happened.SWALLOWED, str(handler), ": ".join(_named(error)))

    def _note(
        self,
        happened: Happened,
        about: str,
        detail: str | Callable[[], str] = "",
        times: int = _MAX_REPEATS,
    ) -> None:
        key = self._current_test().partition("[")[0], happened, about
        self._counts[key] += 1
        if self._counts[key] <= times and not self._near.is_trying:
            self._file.append(Event(*key, detail if isinstance(detail, str) else detail()))

    def _current_test(self) -> str:
        """A test may clear the environment, and is then still the last one that was seen."""
        self._test = os.environ.get("PYTEST_CURRENT_TEST", "").rpartition(" ")[0] or self._test
        return self._test


@cache
def _observer(folder: str) -> Observer:
    return Observer(Path(folder))


class _Block:
    def __init__(self, on_exit: Callable[[BaseException | None], object]) -> None:
        self._on_exit = on_exit

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._on_exit(error)


class _Suppressing:
    def __init__(
        self,
        manager: AbstractContextManager[Any],
        on_suppress: Callable[[BaseException | None], None],
    ) -> None:
        self._manager, self._on_suppress = manager, on_suppress

    def __enter__(self) -> Any:
        return self._manager.__enter__()

    def __exit__(self, *raised: Any) -> bool:
        if suppresses := bool(self._manager.__exit__(*raised)):
            self._on_suppress(raised[1])
        return suppresses


def _named(error: BaseException) -> tuple[str, str]:
    """Return its class, with the module unless it is built in, and its message."""
    kind, message = type(error), ""
    with suppress(Exception):
        message = re.sub(r" at 0x\w+", "", str(error))[:200]
    return f"{kind.__module__}.{kind.__name__}".removeprefix("builtins."), message
