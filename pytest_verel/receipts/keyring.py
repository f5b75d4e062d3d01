"""This machine's signing key, and the keys that it trusts.

signing_key.pem     the private key
throwaway           present if that key was made on a CI runner
trusted_keys/*.pub  other signers, and this machine's earlier keys
revoked_keys.json   {"version": 1, "revoked": [key ids]}
"""

import json
import os
import re
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pytest_verel.errors import SigningKeyError
from pytest_verel.receipts.keys import (
    PrivateKey,
    PublicKey,
    SharedSecret,
    Signer,
    Trust,
    Verifier,
    verifier_of,
)
from pytest_verel.receipts.secret_variables import SECRET, SEED
from pytest_verel.system.ci import in_ci
from pytest_verel.system.files import config_home, write_atomically

_THROWAWAY = (
    "This receipt is signed with a throwaway key, made on this CI runner, which no other machine "
    'trusts. "A lasting key for CI" in pytest-verel\'s docs/guide/ci.md has the three steps to one.'
)


@dataclass(frozen=True)
class Identity:
    signer: Signer
    origin: Literal["environment", "file", "throwaway"]
    #: What the user should know about it.
    note: str | None = None


@dataclass(frozen=True, repr=False)
class Keyring:
    environ: Mapping[str, str]

    @property
    def folder(self) -> Path:
        return config_home(self.environ) / "verel"

    @property
    def key_file(self) -> Path:
        return self.folder / "signing_key.pem"

    @property
    def throwaway_marker(self) -> Path:
        return self.folder / "throwaway"

    @property
    def trusted_folder(self) -> Path:
        return Path(self.environ.get("VEREL_TRUSTED_KEYS") or self.folder / "trusted_keys")

    @property
    def revoked_file(self) -> Path:
        return self.folder / "revoked_keys.json"

    def identity(self) -> Identity:
        """Who signs: the seed, else the shared secret, else the key file, made on first use."""
        given = self.from_environment()
        identity = Identity(given[0], "environment") if given else self._lasting_identity()
        if identity.signer.key_id in self.revoked():
            raise SigningKeyError(f"the signing key {identity.signer.key_id} has been revoked")
        return identity

    def trust(
        self, key_files: Iterable[Path] = (), allowed_algs: Collection[str] | None = None
    ) -> Trust:
        """This machine's own keys, those in its trust folder, and those that the caller names."""
        own = [*self.from_environment(), *filter(None, [self.from_file()])]
        keys: list[Verifier] = [*map(verifier_of, own), *self.trusted().values()]
        return Trust([*keys, *map(read_public_key, key_files)], allowed_algs, self.revoked())

    def trusted(self) -> dict[Path, PublicKey]:
        files = []
        with suppress(OSError):  # no home folder that we may look into
            files = sorted(self.trusted_folder.glob("*.pub"))
        return {file: read_public_key(file) for file in files}

    def revoked(self) -> list[str]:
        if not _exists(self.revoked_file):
            return []
        with suppress(ValueError, RecursionError):
            match json.loads(_read(self.revoked_file)):
                case {"version": 1, "revoked": [*ids]}:
                    return [str(key_id) for key_id in ids]
        raise SigningKeyError(f"{self.revoked_file} is damaged, or from a later version")

    def from_environment(self) -> list[Signer]:
        seed, secret = (self.environ.get(name, "").strip() for name in (SEED, SECRET))
        if seed and not re.fullmatch(r"[0-9a-fA-F]{64}", seed):
            raise SigningKeyError(f"{SEED} must be 64 hexadecimal digits")
        signers: list[Signer] = [PrivateKey(bytes.fromhex(seed))] if seed else []
        return signers + ([SharedSecret(os.fsencode(secret))] if secret else [])

    def from_file(self) -> PrivateKey | None:
        if not _exists(self.key_file):
            return None
        return PrivateKey.from_pem(_read(self.key_file), self.key_file)

    def store(self, key: PrivateKey, *, replace: bool) -> None:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        # The folder may lie in a repository: a user's dotfiles, or a container's checkout.
        write_atomically(self.folder / ".gitignore", f"{self.key_file.name}\n".encode())
        if in_ci(self.environ):
            self.throwaway_marker.touch()
        else:
            self.throwaway_marker.unlink(missing_ok=True)
        write_atomically(self.key_file, key.pem, mode=0o600, replace=replace)

    def _lasting_identity(self) -> Identity:
        key, note = self.from_file(), None
        if key is None:
            key, note = PrivateKey.generate(), f"Made a signing key: {self.key_file}"
            try:
                self.store(key, replace=False)
            except OSError as error:
                if not _exists(self.key_file):
                    return Identity(key, "throwaway", self._unwritable_note(error))
                key = self.from_file() or key  # another run got there first, and its key stands
        elif os.name == "posix" and self.key_file.stat().st_mode & 0o077:
            note = f"Other users could read {self.key_file}. If any did, run `verel key new`."
            with suppress(OSError):
                self.key_file.chmod(0o600)
        if _exists(self.throwaway_marker) and in_ci(self.environ):
            return Identity(key, "throwaway", _THROWAWAY)
        return Identity(key, "file", note)

    def _unwritable_note(self, error: OSError) -> str:
        return (
            f"No signing key can be kept in {self.folder} ({error.strerror}), so this receipt has "
            f"a throwaway key, which no machine trusts, not even this one. Set XDG_CONFIG_HOME "
            f"to a writable folder, or {SEED}."
        )


def read_public_key(file: Path) -> PublicKey:
    return PublicKey.from_pem(_read(file), file)


def _exists(path: Path) -> bool:
    return os.path.exists(path)  # noqa: PTH110 (false, where Path raises, without permission)


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(2**20)
    except OSError as error:
        raise SigningKeyError(f"cannot read the key {path}: {error.strerror}") from error
