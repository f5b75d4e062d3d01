"""A store whose callers see plain rows, whether or not it is encrypted."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from pytest_verel.errors import StoreError
from pytest_verel.memory.encryption.cipher import Cipher
from pytest_verel.memory.encryption.keys import MemoryKeys
from pytest_verel.memory.stores.encryptable import EncryptableStore, OtherKeyError
from pytest_verel.memory.stores.protocol import Commit, Row
from pytest_verel.receipts.secret_variables import MEMORY_KEY

_T = TypeVar("_T")


@dataclass(frozen=True)
class Access:
    """A store, and the cipher that it was last seen to need."""

    store: EncryptableStore
    cipher: Cipher | None


class UnlockedStore:
    def __init__(self, store: EncryptableStore, keys: MemoryKeys) -> None:
        self.address, self.keys = store.address, keys
        self._plain = self._access = Access(store, None)

    def scopes(self) -> list[str]:
        return self.call(lambda access: access.store.scopes())

    def find(self, scope: str, labels: Sequence[str] | None, limit: int | None = None) -> list[Row]:
        def read(access: Access) -> list[Row]:
            if not (cipher := access.cipher):
                return access.store.find(scope, labels, limit)
            rows = access.store.find(scope, labels and cipher.labels(labels), limit)
            # An empty row is reported as damaged, and can be erased, as in a plain store.
            return [cipher.decrypt(scope, row) or Row(row.id, (), "") for row in rows]

        return self.call(read)

    def journal(self, scope: str, start: int | None) -> list[tuple[int, str]]:
        return self.call(lambda access: access.store.journal(scope, start))

    def commit(self, scope: str, commit: Commit) -> bool:
        def write(access: Access) -> bool:
            if cipher := access.cipher:
                rows = [cipher.encrypt(scope, row) for row in commit.rows]
                return access.store.commit(scope, replace(commit, rows=rows))
            if commit.rows and (why := self.why_not_plain()):
                access.store.journal(scope, None)  # it may have been encrypted meanwhile
                raise StoreError(
                    f"the memory at {self.address} is not encrypted, so nothing was stored. {why}"
                )
            return access.store.commit(scope, commit)

        return self.call(write)

    def touch(self, scope: str, ids: Sequence[str], time: float) -> None:
        self.call(lambda access: access.store.touch(scope, ids, time))

    def scrub(self) -> None:
        self._plain.store.scrub()

    def current_cipher(self) -> Cipher | None:
        self.journal("", None)
        return self._access.cipher

    def call(self, work: Callable[[Access], _T]) -> _T:
        """Do the work. If the store names another key, fetch that one and start again."""
        while True:
            try:
                return work(self._access)
            except OtherKeyError as error:
                self._access = self._access_with(error.key_id)

    def _access_with(self, key_id: str) -> Access:
        if not key_id:
            return self._plain
        cipher = self.keys.find(key_id, self.address)
        self.keys.note_state(self.address, encrypted=True)
        return Access(self._plain.store.expecting(key_id), cipher)

    def why_not_plain(self) -> str | None:
        """A store that was deleted, set aside or restored no longer says that it is encrypted."""
        if self.keys.is_in_variable:
            return f"{MEMORY_KEY} is set: run `verel memory encrypt`, or unset it"
        if self.keys.was_encrypted(self.address):
            return "It used to be: run `verel memory encrypt`, or `decrypt` to leave it plain"
        return None
