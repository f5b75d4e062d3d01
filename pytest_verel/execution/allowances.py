"""`allow` in `[tool.verel.confinement]`, and the refusals that it can lift."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from pytest_verel.execution.child import addresses
from pytest_verel.execution.child.rules import REFUSED_PATH, REFUSED_SERVER, Rules
from pytest_verel.messages.text import some_of
from pytest_verel.system.paths import typed

CONFINEMENT = "confinement"
_HOST_AND_PORT = re.compile(
    r"(?:\[(?P<number>[\da-fA-F:.]+)\]|(?P<name>[\w.-]+)):(?P<port>\d{1,5})"
)
_PROGRAM = re.compile(r"program:(?P<name>[\w.+-]+)")


class Refusal(NamedTuple):
    kind: str
    subject: str

    def __str__(self) -> str:
        if self.kind == REFUSED_PATH:
            return f"a change to {self.subject}"
        if self.kind != REFUSED_SERVER:
            return f"program:{self.subject}"
        address, _, database = self.subject.partition(addresses.DATABASE_SEPARATOR)
        return f"the database {database} at {address}" if database else f"a connection to {address}"


def explain(refusals: Collection[Refusal]) -> str:
    return (
        f"confinement refused {some_of({*map(str, refusals)}, 3)}. "
        f"If that is safe, add it to `allow` in [tool.verel.{CONFINEMENT}]"
    )


def is_allowance(entry: object) -> bool:
    """A URL is none, and nor is a port by itself."""
    if not isinstance(entry, str) or "\0" in entry or "://" in entry:
        return False
    is_named = _HOST_AND_PORT.fullmatch(entry) or _PROGRAM.fullmatch(entry)
    return bool(is_named) or not re.fullmatch(r"[\s:\d]*|[\w.-]{2,}:[^/\\]*", entry)


@dataclass(frozen=True)
class Allowances:
    paths: list[str] = field(default_factory=list)
    servers: list[str] = field(default_factory=list)
    programs: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, rules: Rules) -> "Allowances":
        return cls([*rules.allowed], [*rules.servers], [*rules.programs])

    @classmethod
    def in_tables(cls, tables: Mapping[str, Mapping[str, Any]], folder: Path) -> "Allowances":
        """A path starts at `folder`. The kernel takes no rule for one that does not exist."""
        parsed = cls()
        for entry in tables.get(CONFINEMENT, {}).get("allow", ()):
            if server := _HOST_AND_PORT.fullmatch(entry):
                host = server["name"] or server["number"]
                parsed.servers.append(addresses.spell((host, int(server["port"]))))
            elif program := _PROGRAM.fullmatch(entry):
                parsed.programs.append(program["name"])
            elif entry.startswith("@"):
                parsed.servers.append(entry)
            elif (path := (folder / typed(entry)).resolve()).is_socket():
                parsed.servers.append(str(path))
            elif path.exists():
                parsed.paths.append(str(path))
        return parsed
