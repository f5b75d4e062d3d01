"""Find a trial's tests among what was collected with the mutant in place."""

from collections import defaultdict
from collections.abc import Generator

import pytest

from pytest_verel.messages.test_id import TestId
from pytest_verel.messages.trial import TrialRequest


class CollectedTests:
    """A plugin."""

    def __init__(self) -> None:
        self._items: dict[str, pytest.Item] = {}

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Generator[None]:
        self._items = {item.nodeid: item for item in items}  # a sharder may now pick others
        yield

    def steps(
        self, session: pytest.Session, request: TrialRequest
    ) -> tuple[list[list[pytest.Item]], str | None]:
        """Return the items of each test, and words for a test that is missing.

        A test's parameters, and so its ids, may come from the mutant.
        """
        known, newcomers = set(request.suite), defaultdict(list)
        for item in session.items:
            if item.nodeid not in known:
                newcomers[_function(item.nodeid)].append(item)
        steps = []
        for test in request.tests:
            own = [self._items[test]] if test in self._items else []
            steps.append(own + newcomers.pop(_function(test), []) if newcomers else own)
        absent = [test for test in request.tests if test not in self._items]
        functions = set(map(_function, self._items)) if absent else set()
        missing = next((test for test in absent if _function(test) not in functions), None)
        return steps, missing and f"a fresh pytest does not collect {missing}"


def _function(test: str) -> TestId:
    return TestId.parse(test).without_row
