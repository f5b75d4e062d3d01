"""Where a store's key is: in a variable, or else in a file of its own that is named after its id.

No message repeats a key, or what was given as one.
"""

import os
import re
import secrets
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pytest_verel.bus.digests import digest
from pytest_verel.errors import SettingsError, StoreError
from pytest_verel.memory.encryption.cipher import KEY_ID_PATTERN, Cipher
from pytest_verel.receipts.secret_variables import MEMORY_KEY
from pytest_verel.system.ci import in_ci
from pytest_verel.system.files import PRIVATE, config_home, keep_private, replacing

_KEY_BYTES = 32


@dataclass(frozen=True, repr=False)
class MemoryKeys:
    environ: Mapping[str, str]

    @property
    def is_in_variable(self) -> bool:
        return bool(self.environ.get(MEMORY_KEY, "").strip())

    def file_of(self, key_id: str) -> Path:
        return config_home(self.environ) / "verel/memory_keys" / f"{key_id}.key"

    def was_encrypted(self, address: str) -> bool:
        """Whether this machine has seen the store encrypted, and has not decrypted it since."""
        return os.path.exists(self._marker_of(address))  # noqa: PTH110 (Path raises, if forbidden)

    def note_state(self, address: str, *, encrypted: bool) -> None:
        marker = self._marker_of(address)
        with suppress(OSError):  # a home that cannot be written must not keep us from reading
            if encrypted:
                marker.parent.mkdir(parents=True, exist_ok=True)
                marker.touch()
            else:
                marker.unlink()

    def from_variable(self) -> Cipher | None:
        return _parse(self.environ[MEMORY_KEY], MEMORY_KEY) if self.is_in_variable else None

    def find(self, key_id: str, address: str) -> Cipher:
        """Return the cipher of the key that the store at `address` names."""
        if not re.fullmatch(KEY_ID_PATTERN, key_id):
            raise StoreError(f"the memory at {address} is from a later pytest-verel: upgrade")
        file = self.file_of(key_id)
        needs = f"the memory at {address} is encrypted with the key {key_id}"
        try:
            cipher = self.from_variable() or _read(file)
        except FileNotFoundError:
            raise StoreError(
                f"{needs}, which is missing. Set {MEMORY_KEY} to it, or put it in {file}"
            ) from None
        except OSError as error:
            raise StoreError(f"{needs}, and {file} cannot be read: {error.strerror}") from error
        except SettingsError as error:
            raise StoreError(f"{needs}, and {error}") from None
        if cipher.key_id != key_id:
            source = MEMORY_KEY if self.is_in_variable else file
            raise StoreError(f"{needs}, and {source} holds the wrong key, {cipher.key_id}")
        return cipher

    def generate(self) -> Cipher:
        """Make a key, and see it onto the disk before anything depends on it."""
        if in_ci(self.environ):
            raise SettingsError(
                "a key made in CI would be lost with the runner, and the records with it. "
                f"Make it on another machine, or encrypt a plain store with {MEMORY_KEY} set"
            )
        cipher = Cipher(key := secrets.token_bytes(_KEY_BYTES))
        folder = (file := self.file_of(cipher.key_id)).parent
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        (folder / ".gitignore").write_text("*\n")  # a user's dotfiles may be a repository
        with replacing(file, mode=PRIVATE, replace=False) as draft:
            draft.write(f"{key.hex()}\n".encode())
            draft.flush()
            os.fsync(draft.fileno())
        if os.name == "posix":
            descriptor = os.open(folder, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)
        return cipher

    def _marker_of(self, address: str) -> Path:
        return config_home(self.environ) / "verel/encrypted_stores" / digest(address)[:24]


def _read(file: Path) -> Cipher:
    text = file.read_text("utf-8-sig", errors="replace")
    keep_private(file)  # a copy from a teammate has the umask's mode
    return _parse(text, file)


def _parse(text: str, source: object) -> Cipher:
    if not re.fullmatch(r"[0-9a-fA-F]{64}", text.strip()):
        raise SettingsError(f"{source} holds no key: a key is 64 hexadecimal digits, in ASCII")
    return Cipher(bytes.fromhex(text.strip()))
