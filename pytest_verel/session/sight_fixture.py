"""The `verel_sight` fixture."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import pytest

from pytest_verel.errors import VerelError
from pytest_verel.session import engine_client, notes

if TYPE_CHECKING:
    from pytest_verel.bus.models import Issue

_GRADER = "sight"


class Sight:
    """Where the gate runs `sight`, its faults are that grader's. Elsewhere they fail the test."""

    def __init__(self, item: pytest.Item) -> None:
        self._item = item

    def __call__(
        self,
        page: str | os.PathLike[str],
        *,
        expect: Sequence[str] = (),
        viewports: Sequence[str] | None = None,
        watch: float = 0,
        intent: str = "",
    ) -> "list[Issue]":
        __tracebackhide__ = True
        given = {
            "url": os.fspath(page),
            "expect": _listed(expect),
            "watch": watch,
            "intent": intent,
        }
        given |= {} if viewports is None else {"viewports": _listed(viewports)}
        try:
            issues, looks = engine_client.look_at(given, self._item.config.rootpath)
        except VerelError as error:
            said = engine_client.masked(f"verel_sight: {error}", os.environ)
            raise pytest.fail.Exception(said, pytrace=False) from None
        if _GRADER in self._item.config.stash.get(notes.READERS, []):
            notes.leave(self._item, _GRADER, looks=looks)
        elif issues:
            said = "\n".join(f"{i.message} [{i.rule}]" for i in issues)
            pytest.fail(engine_client.masked(said, os.environ), pytrace=False)
        return issues

    def watch(
        self, page: str | os.PathLike[str], seconds: float = 3, **options: Any
    ) -> "list[Issue]":
        """The same, after that long: it also finds stuck loading, and frozen playback."""
        __tracebackhide__ = True
        return self(page, watch=seconds, **options)


def _listed(given: Sequence[str]) -> list[str]:
    return [given] if isinstance(given, str) else [*given]
