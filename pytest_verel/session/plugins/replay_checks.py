"""Inside a replay: record what each check of a test sees, and go on after one that fails.

`graders/integrity/record_checks.py` rewrites the tests so that they use `Check`.
"""

import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from typing import TypeVar

import pytest

from pytest_verel.messages.checks import CheckKind, CheckResult, Leaf, Operand
from pytest_verel.session.plugins.replay_snapshots import raising, recorded, syrupy_texts
from pytest_verel.session.plugins.replay_values import operand

_T = TypeVar("_T")
_FAILURES = (AssertionError, pytest.fail.Exception)
#: How many characters one test may record.
_MAX_SIZE = 10 * 2**20


@dataclass
class Recorder:
    portable: Callable[[str], str] = str
    #: The checks of the running test.
    results: list[CheckResult] = field(default_factory=list)
    size: int = 0
    has_failure: bool = False
    #: How many blocks are open that wait for an exception, which must therefore reach them.
    waiting: int = 0

    def begin(self) -> None:
        self.results, self.size, self.has_failure = [], 0, False


RECORDER = Recorder()


@dataclass
class Check(AbstractContextManager["Check"]):
    site: str
    statement: str
    kind: str
    sources: Sequence[str]
    #: False inside a `try`, which may be there to catch the failure.
    may_go_on: bool
    _seen: dict[int, object] = field(default_factory=dict)
    _raised_in_block: str = ""

    def see(self, index: int, value: _T) -> _T:
        self._seen[index] = value
        return value

    def holds(self, condition: object) -> None:
        if not condition:
            raise AssertionError

    @contextmanager
    def block(self) -> Iterator[None]:
        """Watch the body of a `raises`."""
        RECORDER.waiting += 1
        try:
            yield
        except BaseException as error:
            self._raised_in_block = RECORDER.portable(raising(error))
            raise
        finally:
            RECORDER.waiting -= 1

    def __exit__(self, kind: object, error: BaseException | None, frames: object) -> bool:
        if error is not None and not isinstance(error, (Exception, SystemExit, *_FAILURES)):
            return False
        goes_on = error is not None and self.may_go_on and not RECORDER.waiting
        is_echo = error is not None and RECORDER.has_failure and _follows_from_a_failure(error)
        if RECORDER.size < _MAX_SIZE and not is_echo:
            RECORDER.results.append(result := self._result(error))
            RECORDER.size += 200 + sum(len(each.text or "") for each in result.operands)
        RECORDER.has_failure |= goes_on
        return goes_on

    def _result(self, error: BaseException | None) -> CheckResult:
        kind, seen = CheckKind(self.kind), self._seen
        is_cut_short = kind is CheckKind.EQUAL and len(seen) < 2
        has_raised = kind is not CheckKind.RAISES and (
            is_cut_short or not isinstance(error, _FAILURES)
        )
        raised = RECORDER.portable(raising(error)) if error is not None and has_raised else ""
        snapshots = {i: texts for i, v in seen.items() if not raised and (texts := syrupy_texts(v))}
        if snapshots and len(self.sources) == 2:
            index, texts = snapshots.popitem()
            kind, operands = CheckKind.RECORDED, recorded(self.sources[1 - index], *texts)
        else:
            operands = [*map(self._operand, range(len(self.sources)))]
        if kind is CheckKind.EQUAL and any(type(v).__name__[:6] == "Approx" for v in seen.values()):
            kind = CheckKind.OTHER
        return CheckResult(self.site, self.statement, kind, operands, error is not None, raised)

    def _operand(self, index: int) -> Operand:
        source, is_block = self.sources[index], index == 0 and self.kind == CheckKind.RAISES.value
        if is_block and (self._raised_in_block or index not in self._seen):
            text = self._raised_in_block or "no error"
            return Operand(source, text, [Leaf("", text)])
        if index not in self._seen:
            return Operand(source)
        return operand(source, self._seen[index], RECORDER.portable)


def _follows_from_a_failure(error: BaseException) -> bool:
    """Whether it only misses what a failed check would have given it, such as an `excinfo`."""
    *_, (frame, _) = traceback.walk_tb(error.__traceback__)
    return isinstance(error, NameError) or frame.f_globals.get("__name__") == "_pytest._code.code"
