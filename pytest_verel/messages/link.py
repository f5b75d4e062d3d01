"""Let two processes use each other's objects, as if they were one process.

Plain data is copied: built-in values, paths, and the classes that both sides have. Anything else
stays where it is, and the other side gets a `Remote` for it. Exceptions cross too, and so does each
change to the environment variables. It is all JSON, since the two Pythons may differ.
"""

import threading
from dataclasses import fields, is_dataclass
from enum import Enum
from importlib import import_module
from os import environ
from pathlib import Path
from typing import Any

from pytest_verel.messages import remote_errors
from pytest_verel.messages.channel import Channel
from pytest_verel.messages.remote_objects import OPERATIONS, Remote, RemoteList, RemoteName

#: Both sides can import these.
COMMON_MODULES = ("pytest_verel.messages.", "pytest_verel.bus.vocabulary")
_COLLECTIONS = {kind.__name__: kind for kind in (list, tuple, set, frozenset)}
_OTHERS: dict[str, Any] = {"bytes": bytes.fromhex, "Path": Path, "slice": slice}
_ORIGINAL = "_verel_original"


class Link:
    def __init__(self, reading: int, writing: int) -> None:
        self.channel = Channel(reading, writing, self._answer)
        #: What the other side may refer to. The run is short, so nothing is ever dropped.
        self._ours: dict[int, Any] = {0: import_module}
        self._theirs: dict[int, Remote] = {}
        self._variables, self._syncing = dict(environ), threading.Lock()

    def module(self, name: str) -> Any:
        """Import a module in the other process."""
        return self._request("__call__", self._remote(0), name)

    def _request(self, operation: str, /, *arguments: Any, **named: Any) -> Any:
        given = {name: self._encode_editable(value) for name, value in named.items()}
        request = [self._changed_variables(), operation, self._encode(arguments), given]
        variables, result, failure = self.channel.ask(request)
        self._set_variables(variables)
        if failure is None:
            return self._decode(result)
        if not isinstance(error := self._decode(result), Remote):  # it was raised here first
            raise error.with_traceback(remote_errors.traceback_of(failure))
        imitation = remote_errors.imitate(failure)
        vars(imitation)[_ORIGINAL] = error
        raise imitation.with_traceback(remote_errors.traceback_of(failure))

    def _answer(self, request: Any) -> Any:
        variables, operation, arguments, named = request
        try:
            self._set_variables(variables)
            given = {name: self._decode(value) for name, value in named.items()}
            value = OPERATIONS[operation](*self._decode(arguments), **given)
            encode = self._encode_editable if operation == "__getattr__" else self._encode
            result, failure = encode(value), None
        except BaseException as error:
            result = self._encode(vars(error).get(_ORIGINAL, error))
            failure = remote_errors.describe(error)
        return [self._changed_variables(), result, failure]

    def _encode_editable(self, value: Any) -> Any:
        """A hook may edit a list that it is given, or an attribute. That must not go unseen."""
        if type(value) in (list, RemoteList):
            return ["RemoteList", self._encode(value), self._lend(value)]
        return self._encode(value)

    def _encode(self, value: Any) -> Any:
        kind = type(value)
        if value is None or kind in (str, int, float, bool):
            return value
        if kind is Remote:
            return ["yours", vars(value)["_number"]]
        if kind is RemoteName:
            return self._encode(value._find())
        if kind in _COLLECTIONS.values() or kind is RemoteList:
            return ["list" if kind is RemoteList else kind.__name__, *map(self._encode, [*value])]
        if str(kind.__module__).startswith(COMMON_MODULES) and (parts := _parts_of(value)):
            return ["common", kind.__module__, kind.__name__, self._encode(parts)]
        return self._encode_other(value)

    def _encode_other(self, value: Any) -> Any:
        match value:
            case str() | int():  # JSON writes a subclass as its value
                return value
            case dict():
                return ["dict", *([*map(self._encode, item)] for item in [*value.items()])]
            case bytes():
                return ["bytes", value.hex()]
            case Path():
                return ["Path", str(value)]
            case slice():
                return ["slice", value.start, value.stop, value.step]
        return self._lend(value)

    def _lend(self, value: Any) -> Any:
        self._ours[id(value)] = value
        return ["mine", id(value)]

    def _decode(self, data: Any) -> Any:
        match data:
            case ["yours", number]:
                return self._ours[number]
            case ["mine", number]:
                return self._remote(number)
            case ["RemoteList", items, original]:
                return RemoteList(self._decode(items), self._decode(original))
            case ["common", module, name, parts]:
                return getattr(import_module(module), name)(**self._decode(parts))
            case ["dict", *items]:
                return {self._decode(key): self._decode(value) for key, value in items}
            case [str(kind), *parts] if kind in _COLLECTIONS:
                return _COLLECTIONS[kind](map(self._decode, parts))
            case [str(kind), *parts]:
                return _OTHERS[kind](*parts)
        return data

    def _remote(self, number: int) -> Remote:
        return self._theirs.setdefault(number, Remote(self._request, number))

    def _changed_variables(self) -> dict[str, str | None]:
        with self._syncing:
            before, now = self._variables, dict(environ)
            self._variables = now
        return {name: now.get(name) for name, _ in before.items() ^ now.items()}

    def _set_variables(self, changed: dict[str, str | None]) -> None:
        with self._syncing:
            for name, value in changed.items():
                for variables in (environ, self._variables):
                    if value is None:
                        variables.pop(name, None)
                    else:
                        variables[name] = value


def _parts_of(value: Any) -> dict[str, Any] | None:
    """Return the arguments from which its class makes an equal value."""
    if isinstance(value, Enum):
        return {"value": value.value}
    return {f.name: getattr(value, f.name) for f in fields(value)} if is_dataclass(value) else None
