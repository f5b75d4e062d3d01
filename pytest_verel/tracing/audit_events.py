"""One audit hook for all who listen in a session, since Python calls each hook for every event."""

import sys
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

Listener = Callable[[str, tuple[Any, ...]], None]

#: It tells objects apart as `id` does, but raises no audit event.
address = object.__hash__

_listeners: dict[str, tuple[Listener, ...]] = {}


def listen(events: Iterable[str], listener: Listener) -> None:
    """It is for good, as any audit hook is."""
    _install()
    for event in events:
        _listeners[event] = (*_listeners.get(event, ()), listener)


@cache
def _install() -> None:
    sys.addaudithook(_hook)


def _hook(event: str, arguments: tuple[Any, ...]) -> None:
    if event in _listeners:
        for listener in _listeners[event]:
            listener(event, arguments)
