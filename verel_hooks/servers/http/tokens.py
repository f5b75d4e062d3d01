"""Who may use `verel serve`. The file holds each token's digest, and never a token."""

import hmac
import json
import os
import secrets
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from pytest_verel.bus.digests import sha256
from pytest_verel.errors import ForbiddenError, VerelError
from pytest_verel.memory.records import checked
from pytest_verel.system.files import config_home, locked, write_atomically


@dataclass(frozen=True)
class Grant:
    name: str
    #: One that ends in `*` stands for all that start so.
    scopes: Sequence[str]
    write: bool
    sha256: str

    def covers(self, scope: str) -> bool:
        return any(
            scope.startswith(each[:-1]) if each.endswith("*") else scope == each
            for each in self.scopes
        )

    def require(self, scope: str | None, *, write: bool = False) -> None:
        if scope is not None and not self.covers(scope):
            raise ForbiddenError(f"the token {self.name!r} is not for the scope {scope!r:.320}")
        if write and not self.write:
            raise ForbiddenError(f"the token {self.name!r} can only read")


def token_file() -> Path:
    return config_home(os.environ) / "verel/tokens.json"


def grants() -> list[Grant]:
    if not (file := token_file()).exists():
        return []
    with suppress(ValueError, TypeError):
        match json.loads(file.read_bytes()):
            case {"version": 1, "tokens": [*listed]}:
                return [*map(_grant, listed)]
    raise VerelError(f"{file} is damaged, or from a later version")


def grant_for(token: str) -> Grant | None:
    """Look a token up. The file is read each time, so that a revocation holds at once."""
    given = sha256(token.encode(errors="replace"))
    return next((each for each in grants() if hmac.compare_digest(each.sha256, given)), None)


def issue(name: str, scopes: Sequence[str], *, write: bool) -> str:
    token = f"verel_{secrets.token_urlsafe(32)}"
    scopes = [checked("scope", scope) for scope in scopes]
    grant = Grant(checked("name", name, 100), scopes, write, sha256(token.encode()))
    _replace(grant.name, grant)
    return token


def revoke(name: str) -> None:
    _replace(name, None)


def _grant(fields: object) -> Grant:
    match fields:
        case {"name": str(name), "scopes": [*scopes], "write": bool(write), "sha256": str(known)}:
            return Grant(name, [*map(str, scopes)], write, bytes.fromhex(known).hex())
    raise ValueError


def _replace(name: str, grant: Grant | None) -> None:
    (file := token_file()).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with locked(file.parent):
        others = [each for each in grants() if each.name != name]
        is_taken = len(others) < len(grants())
        if grant and is_taken:
            raise VerelError(f"there is a token named {name!r} already")
        if not (grant or is_taken):
            raise VerelError(f"there is no token named {name!r}")
        listed = [asdict(each) for each in (*others, grant) if each]
        write_atomically(file, json.dumps({"version": 1, "tokens": listed}).encode(), mode=0o600)
