"""Spare the garbage collector work, where we make many objects and few cycles."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

#: New objects between two collections. With Python's default, a syntax tree or a report of
#: thousands of findings is walked again and again as it grows.
_SELDOM = 200_000


def collect_seldom() -> None:
    gc.set_threshold(_SELDOM)


@contextmanager
def seldom_collected() -> Iterator[None]:
    """For our own work in the user's process."""
    if (before := gc.get_threshold())[0] == _SELDOM:  # another thread will put it back
        yield
        return
    collect_seldom()
    try:
        yield
    finally:
        gc.set_threshold(*before)
