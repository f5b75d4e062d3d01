"""Encryption at rest. Everything above `unlocked` sees plain rows, and every store below it keeps
what it is given.

cipher.py     what an encrypted row is
keys.py       where the key is
store.py      the wrapper, which follows the store from key to key
migration.py  encrypting and decrypting a whole store
"""

from collections.abc import Mapping

from pytest_verel.memory.encryption.keys import MemoryKeys
from pytest_verel.memory.encryption.store import UnlockedStore
from pytest_verel.memory.stores.encryptable import EncryptableStore
from pytest_verel.memory.stores.protocol import Store


def unlocked(store: Store, environ: Mapping[str, str]) -> Store:
    """Wrap a store that may be encrypted. Nothing is opened until it is used."""
    if isinstance(store, EncryptableStore):
        return UnlockedStore(store, MemoryKeys(environ))
    return store


def key_id_of(store: Store) -> str | None:
    """Return the id of the key that we open the store with. A missing key is a `StoreError`."""
    cipher = store.current_cipher() if isinstance(store, UnlockedStore) else None
    return cipher.key_id if cipher else None


def why_it_refuses_records(store: Store) -> str | None:
    """Say why a plain store must be encrypted before anything is added to it, if it must."""
    if isinstance(store, UnlockedStore) and not store.current_cipher():
        return store.why_not_plain()
    return None
