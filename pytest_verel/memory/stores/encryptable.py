"""What a store adds so that it can be encrypted: it knows its key's id, and can rewrite every row.

Each call checks that id in its own transaction. So nobody reads or writes under the wrong key, or
under none, even if another process has just encrypted the store.
"""

from abc import abstractmethod
from collections.abc import Callable
from copy import copy

from typing_extensions import Self

from pytest_verel.errors import StoreError
from pytest_verel.memory.stores.protocol import Row, Store

#: From a scope and one of its rows.
Convert = Callable[[str, Row], Row]


class OtherKeyError(StoreError):
    """The store is not encrypted as the caller expected. Nothing was read or written."""

    def __init__(self, address: str, key_id: str) -> None:
        state = f"encrypted with the key {key_id!r:.40}" if key_id else "no longer encrypted"
        super().__init__(f"the memory at {address} is {state}")
        self.key_id = key_id


class EncryptableStore(Store):
    address: str = ""
    #: The key that the caller uses. Empty for none.
    key_id = ""

    def expecting(self, key_id: str) -> Self:
        """Return the same store, for a caller that uses this key."""
        other = copy(self)
        other.key_id = key_id
        return other

    def check_key(self, stored: str | None) -> None:
        if (stored or "") != self.key_id:
            raise OtherKeyError(self.address, stored or "")

    @abstractmethod
    def rewrite(self, key_id: str, convert: Convert) -> int:
        """Convert every row and store the new key's id, all or nothing. Return how many rows."""
