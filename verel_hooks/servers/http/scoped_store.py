"""Limit a memory store to what one caller may read and write."""

import os
import time
from collections.abc import Sequence
from dataclasses import dataclass

from pytest_verel.errors import VerelError
from pytest_verel.memory.environment import MemoryEnvironment
from pytest_verel.memory.scope_writer import ScopeWriter
from pytest_verel.memory.slots import Slots
from pytest_verel.memory.stores.protocol import Commit, Row, Store
from pytest_verel.receipts.keyring import Keyring
from verel_hooks.servers.http.check_commit import check_commit, source_of
from verel_hooks.servers.http.roles import Caller, Right


@dataclass(frozen=True)
class ScopedStore:
    caller: Caller
    #: The served project's memory, whose declared slots hold in its scope.
    home: MemoryEnvironment

    @property
    def store(self) -> Store:
        return self.home.writer.store

    @property
    def address(self) -> str:
        return self.store.address

    def scopes(self) -> list[str]:
        return [*filter(self.caller.roles_in, self.store.scopes())]

    def source_in(self, scope: str) -> str | None:
        self.caller.require(scope, Right.WRITE)
        return source_of(self.caller, self._writer(scope))

    def find(self, scope: str, labels: Sequence[str] | None, limit: int | None = None) -> list[Row]:
        self.caller.require(scope, Right.EXPORT if labels is None else Right.READ)
        return self.store.find(scope, labels, limit)

    def journal(self, scope: str, start: int | None) -> list[tuple[int, str]]:
        self.caller.require(scope, Right.READ)
        return self.store.journal(scope, start)

    def commit(self, scope: str, commit: Commit) -> bool:
        self.caller.require(scope, Right.WRITE)
        head = (writer := self._writer(scope)).head()
        if commit.position != (head.position + 1 if head else 1):
            return False
        try:
            slots = self.home.slots if scope == self.home.writer.scope else Slots()
            check_commit(self.caller, writer, slots, head, commit)
        except VerelError:
            if writer.head() != head:  # it was judged by a later state than it was made for
                return False
            raise
        return self.store.commit(scope, commit)

    def touch(self, scope: str, ids: Sequence[str], when: float = 0) -> None:
        self.caller.require(scope, Right.READ)
        if ids:
            self.store.touch(scope, ids, time.time())

    def scrub(self) -> None:
        self.caller.require(None, Right.ERASE)
        self.store.scrub()

    def _writer(self, scope: str) -> ScopeWriter:
        return ScopeWriter(self.store, scope, Keyring(os.environ))
