"""Look after this machine's keys. Each function returns plain data, and raises `VerelError`."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pytest_verel.bus.digests import sha256
from pytest_verel.errors import SigningKeyError
from pytest_verel.receipts.keyring import Keyring, read_public_key
from pytest_verel.receipts.keys import PrivateKey, PublicKey
from pytest_verel.system.files import locked, write_atomically

KeyInfo = dict[str, str | None]
_WHOLE_ID = re.compile(r"SHA256:[A-Za-z0-9+/]{43}|hmac-sha256:[0-9a-f]{16}")


def show() -> KeyInfo:
    keyring = Keyring(os.environ)
    identity = keyring.identity()
    if identity.origin == "throwaway" and not keyring.from_file():
        raise SigningKeyError(f"there is no key, and none can be kept in {keyring.folder}")
    if not isinstance(identity.signer, PrivateKey):
        raise SigningKeyError("VEREL_RUNNER_SECRET is set, and a shared secret has no public key")
    return _about(identity.signer.public) | {"origin": identity.origin, "note": identity.note}


def listing() -> list[dict[str, str]]:
    keyring = Keyring(os.environ)
    keys = [
        *((key.key_id, "own", "the environment") for key in keyring.from_environment()),
        *((key.key_id, "own", str(keyring.key_file)) for key in [keyring.from_file()] if key),
        *((key.key_id, "trusted", str(file)) for file, key in keyring.trusted().items()),
    ]
    revoked = keyring.revoked()
    keys = [key for key in keys if key[0] not in revoked]
    keys += [(key_id, "revoked", str(keyring.revoked_file)) for key_id in revoked]
    return [dict(zip(("key_id", "status", "source"), key, strict=True)) for key in keys]


def trust(file: Path) -> KeyInfo:
    key = read_public_key(file)
    with _changing() as keyring:
        if key.key_id in keyring.revoked():
            raise SigningKeyError(f"{key.key_id} is revoked, as {keyring.revoked_file} records")
        _remember(keyring, key)
    return _about(key)


def revoke(name: str) -> KeyInfo:
    """Revoke a key. If it is this machine's own, make a new one."""
    with _changing() as keyring:
        key_id = _find(name.strip())
        revoked = {"version": 1, "revoked": [*dict.fromkeys([*keyring.revoked(), key_id])]}
        write_atomically(keyring.revoked_file, json.dumps(revoked, indent=2).encode() + b"\n")
        own, successor = keyring.from_file(), None
        if own and own.key_id == key_id:
            keyring.store(successor := PrivateKey.generate(), replace=True)
    return {"key_id": key_id, "new_key_id": successor.key_id if successor else None}


def rotate() -> KeyInfo:
    """Make a new key. The old one stays trusted, so that its receipts still verify."""
    with _changing() as keyring:
        if old := keyring.from_file():
            _remember(keyring, old.public)
        keyring.store(key := PrivateKey.generate(), replace=True)
    return _about(key.public) | {"old_key_id": old.key_id if old else None}


def make_for_ci(public_file: Path) -> KeyInfo:
    """Make a key that is not stored here. The caller puts its seed into CI's secrets."""
    key = PrivateKey.generate()
    try:
        with public_file.open("xb") as file:
            file.write(key.public.pem)
    except OSError as error:
        raise SigningKeyError(f"cannot create {public_file}: {error.strerror}") from error
    return _about(key.public) | {"seed": key.seed.hex()}


def _about(key: PublicKey) -> KeyInfo:
    return {"key_id": key.key_id, "public_key": key.pem.decode()}


def _remember(keyring: Keyring, key: PublicKey) -> None:
    keyring.trusted_folder.mkdir(parents=True, exist_ok=True)
    # An id can hold a slash, so it cannot be the name.
    write_atomically(keyring.trusted_folder / f"{sha256(key.raw)[:16]}.pub", key.pem)


def _find(name: str) -> str:
    if _WHOLE_ID.fullmatch(name):
        return name
    known = {key["key_id"] for key in listing()}
    matches = [key for key in known if key.partition(":")[2].startswith(name.rpartition(":")[2])]
    if len(matches) != 1 or len(name.rpartition(":")[2]) < 6:
        raise SigningKeyError(f"{name!r} does not start the id of one key in `verel key list`")
    return matches[0]


@contextmanager
def _changing() -> Iterator[Keyring]:
    keyring = Keyring(os.environ)
    try:
        keyring.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with locked(keyring.folder):
            yield keyring
    except OSError as error:
        raise SigningKeyError(f"cannot write to {keyring.folder}: {error.strerror}") from error
