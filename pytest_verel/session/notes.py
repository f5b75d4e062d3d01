"""What a test leaves for a grader. It travels with the test's report, from an xdist worker too."""

import pytest

from pytest_verel.messages.test_run import Note

_LEFT = pytest.StashKey[list[Note]]()
#: The graders of this session that will read their notes.
READERS = pytest.StashKey[list[str]]()


def leave(item: pytest.Item, grader: str, **content: object) -> None:
    item.stash.setdefault(_LEFT, []).append({"grader": grader, "test": item.nodeid, **content})


def attach(item: pytest.Item, report: pytest.TestReport) -> None:
    if left := item.stash.get(_LEFT, None):
        report.verel_notes, item.stash[_LEFT] = left, []  # type: ignore[attr-defined]
