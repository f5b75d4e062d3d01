"""Encrypt a store, decrypt it, or change its key.

The rows change in one transaction, so a store is never partly encrypted. The journal is left as it
is: its digests are of the plain rows.
"""

from collections.abc import Callable
from functools import cache

from pytest_verel.bus.error_as_dict import Result
from pytest_verel.errors import StoreError, VerelError
from pytest_verel.memory.encryption.cipher import Cipher
from pytest_verel.memory.encryption.store import Access, UnlockedStore
from pytest_verel.memory.stores.protocol import Row, Store


class EncryptionResult(Result, total=False):
    store: str
    #: False if the store was as asked already.
    changed: bool
    #: How many were rewritten, in all scopes.
    records: int
    #: None for a plain store. The id is no secret.
    key_id: str | None
    #: None too if the key is in the variable.
    key_file: str | None


def encrypt(store: Store, *, new_key: bool = False) -> EncryptionResult:
    unlocked = _encryptable(store)
    generate, given = cache(unlocked.keys.generate), unlocked.keys.from_variable()
    result = _migrate(unlocked, lambda old: generate() if new_key else old or given or generate())
    if (key_id := result["key_id"]) and (new_key or not given):
        result["key_file"] = str(unlocked.keys.file_of(key_id))
    return result


def decrypt(store: Store) -> EncryptionResult:
    return _migrate(_encryptable(store), lambda old: None)


def _encryptable(store: Store) -> UnlockedStore:
    if isinstance(store, UnlockedStore):
        return store
    raise VerelError(
        f"the memory at {store.address} cannot be encrypted or decrypted from here. For `verel "
        "serve`, do it on the server. mem0 needs the plain text for its own embedder"
    )


def _migrate(
    store: UnlockedStore, choose: Callable[[Cipher | None], Cipher | None]
) -> EncryptionResult:
    """Move to the cipher that `choose` gives for the present one."""

    def rewrite(access: Access) -> EncryptionResult:
        access.store.journal("", None)  # so that no key is made for a store that has one
        old, new = access.cipher, choose(access.cipher)

        def convert(scope: str, row: Row) -> Row:
            if not (plain := old.decrypt(scope, row) if old else row):
                raise StoreError(
                    f"record {row.id} of {scope} is damaged, so nothing was changed. Erase its "
                    "subject, or restore it from a backup"
                )
            return new.encrypt(scope, plain) if new else plain

        changed, key_id = new is not old, new.key_id if new else None
        records = access.store.rewrite(key_id or "", convert) if changed else 0
        return EncryptionResult(
            store=store.address, changed=changed, records=records, key_id=key_id, key_file=None
        )

    result = store.call(rewrite)
    store.keys.note_state(store.address, encrypted=bool(result["key_id"]))
    if key_id := result["key_id"]:
        try:
            store.scrub()  # even if nothing changed, to finish a run that was interrupted
        except StoreError as error:
            raise StoreError(
                f"the records are encrypted with the key {key_id}, but the store's files may still "
                f"hold their old form. Run `verel memory encrypt` again: {error}"
            ) from error
    return result
