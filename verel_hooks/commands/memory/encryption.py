"""The actions that encrypt and decrypt a store."""

from collections.abc import Callable


def add_actions(action: Callable[..., Callable[..., object]]) -> None:
    pass
