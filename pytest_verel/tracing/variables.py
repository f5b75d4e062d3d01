"""Notice the environment variables that a test patches, or leaves changed."""

import os as live_os
from collections.abc import Callable
from typing import Any

from pytest_verel.tracing.unmocked import os

#: How `os.environ` spells a name inside.
_stored: Callable[[str], object] = os.fsencode if os.name == "posix" else str.upper
_CURRENT_TEST = _stored("PYTEST_CURRENT_TEST")


class Variables:
    def __init__(self) -> None:
        self._before = _undecoded()

    def changes(self) -> list[str]:
        """Return the names of those that have changed since the last time."""
        before, self._before = self._before, (now := _undecoded())
        names = () if before == now else before.keys() | now.keys()
        return [os.fsdecode(name) for name in names if before.get(name) != now.get(name)]

    def is_patched(self, name: str) -> bool:
        stored, now = _stored(name), getattr(live_os.environ, "_data", {})
        return stored != _CURRENT_TEST and now.get(stored) != self._before.get(stored)


def _undecoded() -> dict[Any, Any]:
    variables = dict(getattr(live_os.environ, "_data", ()))
    variables.pop(_CURRENT_TEST, None)
    return variables
