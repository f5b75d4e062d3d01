"""Encrypt one row. It does no input or output.

The body and the labels are encrypted together with XChaCha20-Poly1305, and bound to the row's
scope, id and new labels. Those are keyed digests of the old ones, so the store can still search.
"""

import base64
import hashlib
from collections.abc import Iterable

from nacl.exceptions import CryptoError
from nacl.secret import Aead

from pytest_verel.memory.stores.protocol import Row

#: A key's id starts with the version of this format.
KEY_ID_PATTERN = r"v1-[0-9a-f]{16}"
#: Rows are padded to a multiple of this, so that a length does not tell "yes" from "no".
_BLOCK = 64


class Cipher:
    def __init__(self, key: bytes) -> None:
        def derived(purpose: bytes) -> bytes:
            return hashlib.blake2b(key=key, person=purpose, digest_size=32).digest()

        self.key_id = f"v1-{derived(b'verel key id')[:8].hex()}"
        self._aead, self._label_key = Aead(derived(b"verel rows")), derived(b"verel labels")

    def labels(self, labels: Iterable[str]) -> tuple[str, ...]:
        """Return their keyed digests. Sorted, or their order would be that of the words."""
        keyed = (hashlib.blake2s(x.encode(), key=self._label_key, digest_size=8) for x in labels)
        return tuple(sorted(label.hexdigest() for label in keyed))

    def encrypt(self, scope: str, row: Row) -> Row:
        labels, plain = self.labels(row.labels), f"{' '.join(row.labels)}\n{row.body}".encode()
        padded = b" " * (-len(plain) % _BLOCK) + plain
        encrypted = self._aead.encrypt(padded, _bound_to(scope, row.id, labels))
        return Row(row.id, labels, base64.b64encode(encrypted).decode(), row.recalled)

    def decrypt(self, scope: str, row: Row) -> Row | None:
        """Return None if the row was edited, moved, or not written with this key."""
        try:
            encrypted = base64.b64decode(row.body)
            plain = self._aead.decrypt(encrypted, _bound_to(scope, row.id, row.labels))
        except (CryptoError, ValueError):
            return None
        labels, _, body = plain.decode().partition("\n")
        return Row(row.id, tuple(labels.split()), body, row.recalled)


def _bound_to(scope: str, name: str, labels: Iterable[str]) -> bytes:
    return f"{scope}\0{name}\0{' '.join(labels)}".encode(errors="backslashreplace")
