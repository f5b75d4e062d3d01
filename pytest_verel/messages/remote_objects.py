"""What stands for an object of another process. `link.py` makes these."""

import operator
import os
from collections.abc import Callable, Iterable
from typing import Any

#: What can be done to such an object: each special method, and what its own process then does.
OPERATIONS: dict[str, Callable[..., Any]] = {
    "__call__": lambda function, /, *arguments, **named: function(*arguments, **named),
    "__getattr__": getattr,
    "__setattr__": setattr,
    "__delattr__": delattr,
    "__getitem__": operator.getitem,
    "__setitem__": operator.setitem,
    "__contains__": operator.contains,
    "__iter__": iter,
    "__next__": next,
    "__len__": len,
    "__bool__": bool,
    "__hash__": hash,
    "__str__": str,
    "__repr__": repr,
    "__format__": format,
    "__fspath__": os.fspath,
    # Not `==`, which would ask the other operand, and so ask back without end.
    "__eq__": lambda one, other: one is other or one.__eq__(other) is True,
    "__instancecheck__": lambda kind, value: isinstance(value, kind),
    "__enter__": lambda manager: manager.__enter__(),
    "__exit__": lambda manager, *_: manager.__exit__(None, None, None),
}
_LIST_EDITS = (
    *("append", "extend", "insert", "remove", "pop", "clear", "sort", "reverse"),
    *("__setitem__", "__delitem__", "__iadd__", "__imul__"),
)


class Remote:
    """Each of the `OPERATIONS` on it is done to the real object."""

    def __init__(self, request: Callable[..., Any], number: int) -> None:
        vars(self).update(_request=request, _number=number)


def _forwarded(operation: str) -> Callable[..., Any]:
    def method(self: Remote, /, *arguments: Any, **named: Any) -> Any:
        if operation == "__getattr__" and arguments[0].startswith("__"):
            raise AttributeError(arguments[0])  # `copy` and `inspect` look for many of these
        return vars(self)["_request"](operation, self, *arguments, **named)

    return method


for _operation in OPERATIONS:
    setattr(Remote, _operation, _forwarded(_operation))


class RemoteList(list[Any]):
    """A copy of a list, whose edits are made to the original too."""

    def __init__(self, items: Iterable[Any], original: Any) -> None:
        super().__init__(items)
        self.original = original

    def __reduce__(self) -> tuple[Any, ...]:
        return list, ([*self],)


def _repeated(edit: str) -> Callable[..., Any]:
    def method(self: RemoteList, *arguments: Any, **named: Any) -> Any:
        result = getattr(list, edit)(self, *arguments, **named)
        self.original[:] = [*self]
        return result

    return method


for _edit in _LIST_EDITS:
    setattr(RemoteList, _edit, _repeated(_edit))


class RemoteName(type):
    """A class or function of the other process, which is not asked until it is used.

    It is a class itself, so that it can be imported and used in annotations at no cost.
    """

    _find: Callable[[], Any]

    def __init__(cls, name: str, bases: tuple[type, ...], members: dict[str, Any]) -> None:
        if bases:
            raise TypeError(
                f"{name} cannot subclass pytest_verel.{bases[0].__name__}, since verel is "
                "installed apart from the project. Install pytest-verel in its environment."
            )

    def __call__(cls, /, *arguments: Any, **named: Any) -> Any:
        return cls._find()(*arguments, **named)

    def __instancecheck__(cls, value: object) -> bool:
        return type(value) is Remote and isinstance(value, cls._find())

    def __getattr__(cls, name: str) -> Any:
        if name.startswith(("_", "pytest")):  # pytest looks for these on all that a module holds
            raise AttributeError(name)
        return getattr(cls._find(), name)
