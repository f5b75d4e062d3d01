"""Ed25519 keys, in the PEM forms that OpenSSL reads and writes, and shared secrets."""

import base64
import hashlib
import hmac
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from nacl.exceptions import CryptoError
from nacl.signing import SigningKey, VerifyKey

from pytest_verel.errors import SigningKeyError

ED25519, HMAC = "ed25519", "hmac-sha256"

# For Ed25519, PKCS#8 and SPKI are each a fixed header and then the key's 32 bytes.
_DER_HEADERS = {
    "PRIVATE KEY": bytes.fromhex("302e020100300506032b657004220420"),
    "PUBLIC KEY": bytes.fromhex("302a300506032b6570032100"),
}


@dataclass(frozen=True)
class PublicKey:
    raw: bytes
    alg = ED25519

    @classmethod
    def from_pem(cls, pem: bytes, source: object) -> "PublicKey":
        return cls(_from_pem("PUBLIC KEY", pem, source))

    @property
    def pem(self) -> bytes:
        return _to_pem("PUBLIC KEY", self.raw)

    @cached_property
    def key_id(self) -> str:
        """The OpenSSH fingerprint, which is the form that cosign expects."""
        wire = b"\0\0\0\x0bssh-ed25519\0\0\0\x20" + self.raw
        return "SHA256:" + base64.b64encode(hashlib.sha256(wire).digest()).decode().rstrip("=")

    def verifies(self, message: bytes, signature: bytes) -> bool:
        try:
            VerifyKey(self.raw).verify(message, signature)
        except CryptoError:
            return False
        return True


@dataclass(frozen=True)
class PrivateKey:
    seed: bytes = field(repr=False)
    alg = ED25519

    @classmethod
    def generate(cls) -> "PrivateKey":
        return cls(bytes(SigningKey.generate()))

    @classmethod
    def from_pem(cls, pem: bytes, source: object) -> "PrivateKey":
        return cls(_from_pem("PRIVATE KEY", pem, source))

    @property
    def pem(self) -> bytes:
        return _to_pem("PRIVATE KEY", self.seed)

    @cached_property
    def public(self) -> PublicKey:
        return PublicKey(bytes(SigningKey(self.seed).verify_key))

    @property
    def key_id(self) -> str:
        return self.public.key_id

    def sign(self, message: bytes) -> bytes:
        return SigningKey(self.seed).sign(message).signature


@dataclass(frozen=True)
class SharedSecret:
    """Whoever can verify with it can also forge, so it is used only on request."""

    secret: bytes = field(repr=False)
    alg = HMAC

    @property
    def key_id(self) -> str:
        return f"{HMAC}:{self.sign(b'pytest-verel key id').hex()[:16]}"

    def sign(self, message: bytes) -> bytes:
        return hmac.digest(self.secret, message, "sha256")

    def verifies(self, message: bytes, signature: bytes) -> bool:
        return hmac.compare_digest(self.sign(message), signature)


Signer = PrivateKey | SharedSecret
Verifier = PublicKey | SharedSecret


def verifier_of(signer: Signer) -> Verifier:
    return signer.public if isinstance(signer, PrivateKey) else signer


@dataclass(frozen=True)
class Trust:
    """Whose signatures count. It never comes from a receipt, or from the checkout beside one."""

    keys: Sequence[Verifier]
    allowed_algs: Collection[str] | None = None
    #: The ids of keys that never count, however they come to be listed.
    revoked: Collection[str] = ()

    def allows(self, alg: str) -> bool:
        return self.allowed_algs is None or alg in self.allowed_algs


def _to_pem(label: str, key: bytes) -> bytes:
    body = base64.b64encode(_DER_HEADERS[label] + key).decode()
    return f"-----BEGIN {label}-----\n{body}\n-----END {label}-----\n".encode()


def _from_pem(label: str, pem: bytes, source: object) -> bytes:
    if pem.count(f"-----BEGIN {label}-----".encode()) > 1:
        raise SigningKeyError(f"{source} holds several keys. Give each a file of its own.")
    block = re.search(rf"-----BEGIN {label}-----([^-]*)-----END".encode(), pem)
    try:
        der = base64.b64decode(block[1]) if block else b""
    except ValueError:
        der = b""
    header, key = der[:-32], der[-32:]
    if header != _DER_HEADERS[label]:
        secret = "; it holds a private key" if not block and b"PRIVATE KEY" in pem else ""
        raise SigningKeyError(f"{source} is not an Ed25519 {label.lower()} in PEM form{secret}")
    return key
