"""`allow` in `[tool.verel.confinement]`, and the refusals that it can lift."""

import os
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from pytest_verel.execution.child import addresses
from pytest_verel.execution.child.rules import (
    REFUSED_PATH,
    REFUSED_PROGRAM,
    REFUSED_SERVER,
    REFUSED_SIGNAL,
    Rules,
)
from pytest_verel.messages.text import some_of
from pytest_verel.system.paths import typed

CONFINEMENT = "confinement"
_HOST_AND_PORT = re.compile(
    r"(?:\[(?P<number>[\da-fA-F:.]+)\]|(?P<name>[\w.-]+)):(?P<port>\d{1,5})"
)
_NAMED = re.compile(r"(?P<kind>program|database):(?P<name>[^/\\]+)")
#: Stands for a database whose name an encrypted connection would hide.
UNSEEN_DATABASE = "?"
_WORDS = {
    REFUSED_PATH: "a change to {}",
    REFUSED_SERVER: "a connection to {}",
    REFUSED_PROGRAM: "to start {}",
    REFUSED_SIGNAL: "a signal to {}",
}


class Refusal(NamedTuple):
    kind: str
    subject: str

    def __str__(self) -> str:
        address, _, database = self.subject.partition(addresses.DATABASE_SEPARATOR)
        if database == UNSEEN_DATABASE:
            return f"an encrypted connection to the PostgreSQL at {address}"
        if database:
            return f"the database {database} at {address}"
        return _WORDS[self.kind].format(self.subject)

    @property
    def allowance(self) -> str:
        """The entry that would lift it. The kernel takes no rule for a path that is missing."""
        if self.kind == REFUSED_PATH:
            path = Path(self.subject)
            return str(next(up for up in (path, *path.parents) if os.path.exists(up)))  # noqa: PTH110
        if self.kind != REFUSED_SERVER:
            return f"program:{self.subject}"
        address, _, database = self.subject.partition(addresses.DATABASE_SEPARATOR)
        return address if database in ("", UNSEEN_DATABASE) else f"database:{database}"


def explain(refusals: Collection[Refusal]) -> str:
    entries = some_of({f'"{refusal.allowance}"' for refusal in refusals}, 3)
    return (
        f"confinement refused {some_of({*map(str, refusals)}, 3)}. "
        f"If that is safe, add {entries} to `allow` in [tool.verel.{CONFINEMENT}]"
    )


def is_allowance(entry: object) -> bool:
    """Whether this may stand in `allow`. A URL may not, and nor may a port by itself."""
    if not isinstance(entry, str) or "\0" in entry or "://" in entry:
        return False
    is_named = _HOST_AND_PORT.fullmatch(entry) or _NAMED.fullmatch(entry)
    return bool(is_named) or not re.fullmatch(r"[\s:\d]*|[\w.-]{2,}:[^/\\]*", entry)


@dataclass(frozen=True)
class Allowances:
    paths: list[str] = field(default_factory=list)
    servers: list[str] = field(default_factory=list)
    programs: list[str] = field(default_factory=list)
    databases: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, rules: Rules) -> "Allowances":
        return cls([*rules.allowed], [*rules.servers], [*rules.programs])

    @classmethod
    def in_tables(cls, tables: Mapping[str, Mapping[str, Any]], folder: Path) -> "Allowances":
        """Parse `allow`. Paths are relative to `folder`, and missing ones are left out."""
        parsed = cls()
        for entry in tables.get(CONFINEMENT, {}).get("allow", ()):
            if server := _HOST_AND_PORT.fullmatch(entry):
                host = server["name"] or server["number"]
                parsed.servers.append(addresses.spell((host, int(server["port"]))))
            elif named := _NAMED.fullmatch(entry):
                names = parsed.programs if named["kind"] == "program" else parsed.databases
                names.append(named["name"])
            elif entry.startswith("@"):
                parsed.servers.append(entry)
            elif (path := (folder / typed(entry)).resolve()).is_socket():
                parsed.servers.append(str(path))
            elif path.exists():
                parsed.paths.append(str(path))
        return parsed
