"""Inside a replay: decide whether an exception only shows that the code's API has changed.

Each `frames` are those of the project's code that lie between the test and the error.
"""

import inspect
import re
from collections.abc import Sequence
from types import FrameType

from pytest_verel.messages.replay import ApiChanges

_BAD_CALL = re.compile(
    r"([\w.<>]+)\(\) (got (an unexpected|multiple|some positional)|missing \d+ required|takes )"
)
_CONTAINERS = ("module", "type", "function")
_QUOTED_NAME = re.compile(r"(?:attribute|name|named) '([\w.]+)'")


def new_parameter(api: ApiChanges, error: BaseException, frames: Sequence[FrameType]) -> str:
    """A new parameter keeps an old test from running, but removes nothing that it was about."""
    name = _badly_called(error, frames, api.widened)
    return name and f"`{name}` has a new parameter"


def api_change(api: ApiChanges, error: BaseException, frames: Sequence[FrameType]) -> str:
    name = missing_name(error)
    if name in api.gone or name in api.renamed.values():
        owner = type(getattr(error, "obj", None))
        # A bug that returns None does not remove the attributes of what it should return.
        is_of_a_value = owner.__module__ == "builtins" and owner.__name__ not in _CONTAINERS
        has_owner = isinstance(error, AttributeError) and error.name is not None
        is_direct = all(frame.f_code.co_name.startswith("__getattr") for frame in frames)
        if is_direct and not (has_owner and is_of_a_value):
            return f"`{name}` was removed or renamed"
    called = _badly_called(error, frames, api.reshaped)
    return called and f"`{called}` takes other parameters"


def _badly_called(error: BaseException, frames: Sequence[FrameType], among: frozenset[str]) -> str:
    call = _BAD_CALL.match(str(error)) if isinstance(error, TypeError) else None
    passes_on = inspect.CO_VARKEYWORDS | inspect.CO_VARARGS
    is_direct = all(frame.f_code.co_flags & passes_on for frame in frames)
    return call[1] if call and is_direct and not among.isdisjoint(call[1].split(".")) else ""


def missing_name(error: BaseException) -> str | None:
    if not isinstance(error, ImportError | AttributeError | NameError):
        return None
    quoted = _QUOTED_NAME.findall(str(error))  # mocks and `from` imports set no `name`
    return str(quoted[-1] if quoted else error.name or "").rpartition(".")[2]
