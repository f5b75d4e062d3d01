"""The `verel_sight` fixture."""

import os
from collections.abc import Sequence
from typing import Any

import pytest

from pytest_verel.bus.models import Issue
from pytest_verel.bus.optional import SIGHT
from pytest_verel.engine.project_folder import checkout_of
from pytest_verel.engine.settings import read_settings
from pytest_verel.engine.settings_schema import PAGE
from pytest_verel.errors import VerelError
from pytest_verel.graders import notes
from pytest_verel.graders.sight.pages import Look, address_of, look_at
from pytest_verel.graders.workspace import time_limit
from pytest_verel.system.masking import redacted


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
    ) -> list[Issue]:
        __tracebackhide__ = True
        given = {
            "url": os.fspath(page),
            "expect": _listed(expect),
            "watch": watch,
            "intent": intent,
        }
        given |= {} if viewports is None else {"viewports": _listed(viewports)}
        try:
            looks = self._look(given)
        except VerelError as error:
            said = redacted(f"verel_sight: {error}", os.environ)
            raise pytest.fail.Exception(said, pytrace=False) from None
        issues = [issue for look in looks for issue in look.issues()]
        if SIGHT in self._item.config.stash.get(notes.READERS, []):
            notes.leave(self._item, SIGHT, looks=[look.model_dump() for look in looks])
        elif issues:
            said = "\n".join(f"{i.message} [{i.rule}]" for i in issues)
            pytest.fail(redacted(said, os.environ), pytrace=False)
        return issues

    def watch(
        self, page: str | os.PathLike[str], seconds: float = 3, **options: Any
    ) -> list[Issue]:
        """The same, after that long: it also finds stuck loading, and frozen playback."""
        __tracebackhide__ = True
        return self(page, watch=seconds, **options)

    def _look(self, page: dict[str, Any]) -> list[Look]:
        PAGE.check_keys(page, "verel_sight")
        checkout = checkout_of(self._item.config.rootpath)
        policy = read_settings(checkout.upwards()).policy(None)
        mind_the_time = time_limit(policy.timeout)
        page = page | {"url": address_of(page["url"], checkout.folder)}
        return look_at([page], checkout.root, policy._tables.get(SIGHT, {}), mind_the_time)[0]


def _listed(given: Sequence[str]) -> list[str]:
    return [given] if isinstance(given, str) else [*given]
