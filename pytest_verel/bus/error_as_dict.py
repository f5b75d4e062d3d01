"""Turn expected exceptions into result dicts with an `error` field."""

from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any, TypedDict, TypeVar, cast

from pytest_verel.errors import VerelError

_Method = TypeVar("_Method", bound=Callable[..., Mapping[str, object]])


class Result(TypedDict, total=False):
    """Every result has these two. Check `error` first: if it is set, the rest may be missing."""

    schema: str
    error: str | None


def as_result(name: str, work: Callable[[], Mapping[str, object]]) -> dict[str, Any]:
    """Return what `work` returns, or only an `error` if it raises an expected one."""
    schema = {"schema": f"verel-{name}/1"}
    try:
        return {**schema, **work(), "error": None}
    except (VerelError, OSError) as error:
        return schema | {"error": str(error)}


def returning_results(prefix: str) -> Callable[[_Method], _Method]:
    """`as_result` as a decorator. The schema is named after the method."""

    def decorate(method: _Method) -> _Method:
        @wraps(method)
        def answer(*args: Any, **kwargs: Any) -> dict[str, Any]:
            name = f"{prefix}-{method.__name__.strip('_').replace('_', '-')}"
            return as_result(name, lambda: method(*args, **kwargs))

        return cast(_Method, answer)

    return decorate
