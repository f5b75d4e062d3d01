"""The parts of a test's id, such as `tests/test_cart.py::TestCart::test_total[1-2]`."""

from typing import NamedTuple


def without_group(nodeid: str) -> str:
    """Remove the `@group` that xdist's `loadgroup` appends, which no other pytest knows."""
    name, at, group = nodeid.rpartition("@")
    return name if at and "::" in name and "]" not in group else nodeid


def file_of(nodeid: str) -> str:
    return nodeid.partition("::")[0]


class TestId(NamedTuple):
    path: str
    #: With its classes: `TestCart::test_total`.
    function: str
    #: `[1-2]`, for one row of a parametrized test.
    row: str = ""

    @classmethod
    def parse(cls, nodeid: str) -> "TestId":
        path, _, name = without_group(nodeid).partition("::")
        function, bracket, row = name.partition("[")
        return cls(path, function, bracket + row[: row.rfind("]") + 1])

    @property
    def name(self) -> str:
        return self.function.rpartition("::")[2]

    @property
    def without_row(self) -> "TestId":
        return TestId(self.path, self.function)

    def __str__(self) -> str:
        return f"{self.path}::{self.function}{self.row}"
