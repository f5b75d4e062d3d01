"""The store behind `verel serve`."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from pytest_verel.memory.stores.protocol import Commit, Row, unusable
from pytest_verel.system.http_client import Server

_T = TypeVar("_T")
_SCOPES, _ROWS, _DONE = TypeAdapter(list[str]), TypeAdapter(list[Row]), TypeAdapter(bool)
_ENTRIES = TypeAdapter(list[tuple[int, str]])
_NOTHING: TypeAdapter[None] = TypeAdapter(None)
_SOURCE: TypeAdapter[str | None] = TypeAdapter(str | None)


class RemoteStore:
    def __init__(self, url: str, token: str) -> None:
        self._server = Server(url, token)
        self.address = self._server.address

    def scopes(self) -> list[str]:
        return self._ask("scopes", _SCOPES)

    def find(self, scope: str, labels: Sequence[str] | None, limit: int | None = None) -> list[Row]:
        return self._ask("find", _ROWS, scope=scope, labels=labels, limit=limit)

    def journal(self, scope: str, start: int | None) -> list[tuple[int, str]]:
        return self._ask("journal", _ENTRIES, scope=scope, start=start)

    def commit(self, scope: str, commit: Commit) -> bool:
        return self._ask("commit", _DONE, scope=scope, commit=asdict(commit))

    def touch(self, scope: str, ids: Sequence[str], time: float) -> None:
        self._ask("touch", _NOTHING, scope=scope, ids=ids)  # the server has its own clock

    def scrub(self) -> None:
        self._ask("scrub", _NOTHING)

    def source_in(self, scope: str) -> str | None:
        return self._ask("source", _SOURCE, scope=scope)

    def _ask(self, action: str, shape: TypeAdapter[_T], **question: Any) -> _T:
        try:
            return shape.validate_python(self._server.call(f"memory/{action}", question))
        except ValidationError:
            raise unusable(self.address, "its answer is not that of `verel serve`") from None
