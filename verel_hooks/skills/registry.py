"""Signed skills, by the digest of their content, in a folder or behind `verel serve`.

A signature says who published a skill and that it is unchanged, and nothing of whether it works.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, ValidationError

from pytest_verel.bus.digests import digest
from pytest_verel.errors import SettingsError, StoreError, VerelError
from pytest_verel.memory.stores import TOKEN
from pytest_verel.receipts.envelope import Flaw, ReceiptError, check_fields, sign_fields
from pytest_verel.receipts.keys import PrivateKey, PublicKey, Signer, Trust
from pytest_verel.system import input_limits
from pytest_verel.system.files import write_atomically
from pytest_verel.system.http_client import Server
from pytest_verel.system.paths import typed
from verel_hooks.skills.models import Skill, StrictModel

VARIABLE = "VEREL_REGISTRY"
_KIND = "application/vnd.pytest-verel.skill+json"


class SignedSkill(StrictModel):
    version: Literal[1]
    digest: str = Field(pattern=r"^[0-9a-f]{64}$")
    skill: Skill
    #: With it a registry can refuse what is damaged. An importer never takes its word.
    public_key: str
    alg: str
    key_id: str
    signature: str

    @classmethod
    def of(cls, skill: Skill, signer: Signer) -> "SignedSkill":
        if not isinstance(signer, PrivateKey):
            raise VerelError("publishing needs a key that others can check, not a shared secret")
        fields = {"digest": skill.digest, "skill": skill.model_dump()}
        fields["public_key"] = signer.public.pem.decode()
        return cls(**sign_fields(fields, signer, _KIND))

    def checked(self, trust: Trust | None = None) -> Skill:
        """Return the skill if its signature is valid and, given `trust`, by a trusted key."""
        try:
            own = PublicKey.from_pem(self.public_key.encode(), "its key")
            check_fields(self.model_dump(), Trust([own]), _KIND)
            if (self.digest, self.key_id) != (self.skill.digest, own.key_id):
                raise ReceiptError(Flaw.BAD_SIGNATURE, "")
        except VerelError:
            raise VerelError(f"the skill {self.digest:.12} has been tampered with") from None
        if trust:
            check_fields(self.model_dump(), trust, _KIND)
        return self.skill


@dataclass(frozen=True)
class FolderRegistry:
    path: Path

    def entries(self) -> dict[str, str]:
        """Return each file's text by its name. No signature is checked."""
        files = sorted(filter(Path.is_file, self.path.glob("*.skill.json")))
        return {
            file.name: input_limits.SETTINGS.read(file).decode("utf-8-sig", "replace")
            for file in files
        }

    def add(self, signed: SignedSkill) -> None:
        """Write one file for each signer, so that nobody can block a skill by being first."""
        signed.checked()
        self.path.mkdir(parents=True, exist_ok=True)
        name = f"{signed.digest}.{digest(signed.key_id)[:12]}.skill.json"
        write_atomically(self.path / name, signed.model_dump_json(indent=2).encode())


@dataclass(frozen=True)
class RemoteRegistry:
    server: Server

    def entries(self) -> dict[str, str]:
        listed: Any = self.server.call("skills/list", {})
        if not isinstance(listed, dict):
            raise StoreError(f"{self.server.address} is not `verel serve`")
        return {name: str(text) for name, text in listed.items()}

    def add(self, signed: SignedSkill) -> None:
        self.server.call("skills/add", signed.model_dump())


def registry_at(
    where: object, environ: Mapping[str, str], *, reading: bool
) -> FolderRegistry | RemoteRegistry:
    if not (where := str(where or environ.get(VARIABLE, "")).strip()):
        raise SettingsError(f"name a registry, a folder or a URL, with --registry or {VARIABLE}")
    if "://" in where:
        return RemoteRegistry(Server(where, environ.get(TOKEN, "").strip()))
    if reading and not typed(where).is_dir():
        raise SettingsError(f"there is no registry at {where}")
    return FolderRegistry(typed(where))


@dataclass(frozen=True)
class RegistryEntry:
    """One file of a registry. It has a `skill` only if a trusted key signed just that."""

    digest: str
    name: str | None = None
    key_id: str | None = None
    skill: Skill | None = None
    flaw: str | None = None

    @classmethod
    def of(cls, file: str, text: str, trust: Trust) -> "RegistryEntry":
        address = file.partition(".")[0]
        try:
            signed = SignedSkill.model_validate_json(text)
        except ValidationError:
            return cls(address, flaw="it is damaged, tampered with, or from a later version")
        try:
            if signed.digest != address:
                raise VerelError(f"the skill {address:.12} has been tampered with")
            return cls(address, signed.skill.name, signed.key_id, signed.checked(trust))
        except VerelError as error:
            return cls(address, signed.skill.name, signed.key_id, flaw=str(error))
