"""The server's own tokens, and the people whom it refuses. The file holds only tokens' digests."""

import hmac
import json
import os
import secrets
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from pytest_verel.bus.digests import sha256
from pytest_verel.errors import VerelError
from pytest_verel.memory.records import DAY, checked
from pytest_verel.messages.text import timestamp, unknown
from pytest_verel.system.files import config_home, locked, write_atomically
from verel_hooks.servers.http.errors import TokenError
from verel_hooks.servers.http.roles import RIGHTS, ROLES, WRITER, Caller, Grant

PREFIX = "verel_"
_MAX_DAYS = 36_500


@dataclass(frozen=True)
class Token(Grant):
    name: str
    sha256: str
    expires: float | None = None


@dataclass
class TokenFile:
    tokens: list[Token] = field(default_factory=list)
    #: People who may not sign in, whatever the issuer says of them.
    blocked: list[str] = field(default_factory=list)

    def caller_for(self, token: str) -> Caller:
        given = sha256(token.encode(errors="replace"))
        found = next((t for t in self.tokens if hmac.compare_digest(t.sha256, given)), None)
        if found is None:
            raise TokenError("the token is unknown, or was revoked: see `verel token new`")
        if found.expires is not None and found.expires <= time.time():
            raise TokenError(f"the token {found.name!r} expired at {timestamp(found.expires)}")
        return Caller(found.name, [found])


def token_file() -> Path:
    return config_home(os.environ) / "verel/tokens.json"


def read() -> TokenFile:
    """The server reads the file for each request, so that a revocation holds at once."""
    if not (file := token_file()).exists():
        return TokenFile()
    with suppress(ValueError, TypeError):
        match json.loads(file.read_bytes()):
            case {"version": 1, "tokens": [*listed]}:
                return TokenFile([*map(_token, listed)])
            case {"version": 2, "tokens": [*listed], "blocked": [*blocked]}:
                return TokenFile([*map(_token, listed)], [*map(str, blocked)])
    raise VerelError(f"{file} is damaged, or from a later version")


def grants() -> list[Token]:
    return read().tokens


def issue(
    name: str,
    scopes: Sequence[str],
    *,
    role: str | None = None,
    write: bool = False,
    days: float | None = None,
) -> str:
    if role is not None and role not in ROLES:
        raise VerelError(unknown("role", role, ROLES))
    if days is not None and not 0 < days <= _MAX_DAYS:
        raise VerelError(f"a token must last more than 0 days, and at most {_MAX_DAYS:,}")
    role, expires = role or _role_of(write=write), days and time.time() + days * DAY
    name, scopes = checked("name", name, 100), [checked("scope", scope) for scope in scopes]
    token = PREFIX + secrets.token_urlsafe(32)
    with _editing() as file:
        if any(each.name == name for each in file.tokens):
            raise VerelError(f"there is a token named {name!r} already")
        file.tokens.append(Token(scopes, role, name, sha256(token.encode()), expires))
    return token


def revoke(name: str) -> None:
    with _editing() as file:
        if all(each.name != name for each in file.tokens):
            raise VerelError(
                f"there is no token named {name!r}. For a person who signs in: verel token block"
            )
        file.tokens = [each for each in file.tokens if each.name != name]


def block(person: str) -> None:
    person = checked("person", person)
    with _editing() as file:
        if any(each.name == person for each in file.tokens):
            raise VerelError(f"{person!r} is a token: use `verel token revoke`")
        file.blocked = sorted({*file.blocked, person})


def unblock(person: str) -> None:
    with _editing() as file:
        others = [each for each in file.blocked if each.casefold() != person.casefold()]
        if others == file.blocked:
            raise VerelError(f"{person!r} is not blocked")
        file.blocked = others


def _role_of(*, write: bool) -> str:
    return WRITER if write else "auditor"


def _token(fields: object) -> Token:
    match fields:
        case {"role": str(role)} if role in RIGHTS:
            pass
        case {"write": bool(write), **rest} if "role" not in rest:  # version 1
            role = _role_of(write=write)
        case _:
            raise ValueError
    match fields:
        case {"name": str(name), "scopes": [*scopes], "sha256": str(known), **rest}:
            if isinstance(expires := rest.get("expires"), float | int | None):
                return Token([*map(str, scopes)], role, name, bytes.fromhex(known).hex(), expires)
    raise ValueError


@contextmanager
def _editing() -> Iterator[TokenFile]:
    (path := token_file()).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with locked(path.parent):
        yield (file := read())
        write_atomically(path, json.dumps({"version": 2, **asdict(file)}).encode(), mode=0o600)
