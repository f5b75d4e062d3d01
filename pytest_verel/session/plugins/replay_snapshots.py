"""Inside a replay: expectations that are recorded text, as snapshots and doctests are."""

import os
import re
from collections.abc import Iterator
from typing import Any

from pytest_verel.messages.checks import CheckKind, CheckResult, Leaf, Operand

_VERB = "(update|regen|regenerate|overwrite|rewrite|record|accept|bless)"
_NOUN = "(snapshots?|goldens?|expected|baselines?)"
#: Such as syrupy's `update_snapshots`, a conftest's `update_golden`, or `UPDATE_GOLDEN=1`.
_UPDATES = re.compile(
    rf"{_VERB}_(\w+_)?{_NOUN}(_\w+)?|(\w+_)?{_NOUN}_{_VERB}|force_regen|regen_all", re.IGNORECASE
)


def stop_updates(options: Any) -> None:
    """An old test that may rewrite its own snapshot passes on any code."""
    for name, value in [*vars(options).items()]:
        if value is True and _UPDATES.fullmatch(name):
            setattr(options, name, False)
    if hasattr(options, "inline_snapshot"):
        options.inline_snapshot = "disable"  # `snapshot(5)` is then just 5
    for name in [*filter(_UPDATES.fullmatch, os.environ)]:
        del os.environ[name]


def syrupy_texts(value: Any) -> tuple[object, object] | None:
    """If it is syrupy's fixture, return the snapshot that it last read and the one that it made."""
    if type(value).__name__ != "SnapshotAssertion" or not value.num_executions:
        return None
    last = value.executions[value.num_executions - 1]
    return last.recalled_data, last.asserted_data


def recorded(source: str, *texts: object) -> list[Operand]:
    plain = (text if isinstance(text, str) else repr(text) for text in texts)
    return [Operand(source, text, [Leaf("", text, True)]) for text in plain]


def doctest_checks(error: BaseException) -> Iterator[CheckResult]:
    """Yield the examples that failed, if the error is that of a doctest."""
    is_doctest = type(error).__name__ == "MultipleDoctestFailures"
    for failure in vars(error)["failures"] if is_doctest else ():
        source = failure.example.source.strip()
        want, got = failure.example.want.rstrip(), getattr(failure, "got", "").rstrip()
        if message := failure.example.exc_msg:
            want = message.strip()
            got = got.rpartition("\n")[2] if got.startswith("Traceback") else got
        raised = raising(failure.exc_info[1]) if hasattr(failure, "exc_info") else ""
        operands = recorded(source, want or "no output", got or "no output")
        yield CheckResult("doctest", source, CheckKind.RECORDED, operands, True, raised)


def raising(error: BaseException) -> str:
    """Spell an exception as the value of the code that raised it."""
    try:
        text = str(error) if isinstance(error, KeyError) else repr(str(error))  # a key is quoted
    except Exception:
        text = ""
    return f"{type(error).__name__}({text if text != repr('') else ''}) raised"
