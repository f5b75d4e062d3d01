"""Expected failures, as values."""

from collections.abc import Callable
from typing import Any

from pytest_verel.errors import VerelError


def as_result(name: str, work: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    """What the work returns, or else only the `error`."""
    schema = {"schema": f"verel-{name}/1"}
    try:
        return schema | work() | {"error": None}
    except (VerelError, OSError) as error:
        return schema | {"error": str(error)}
