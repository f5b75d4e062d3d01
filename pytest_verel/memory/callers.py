"""Through `verel serve`, a source is the name and the role of the caller, who cannot choose it."""

import re
from typing import Protocol, runtime_checkable

from pytest_verel.memory.stores.protocol import Store

#: Each role that may write, and its authority. `writer` is the role of `verel token new --write`.
AUTHORITY = {"agent": 1, "writer": 1, "member": 2, "admin": 3}
_WITH_ROLE = re.compile(rf"(?s).* \(({'|'.join(AUTHORITY)})\)")


@runtime_checkable
class NamesItsCaller(Protocol):
    def source_in(self, scope: str) -> str | None:
        """The name that the caller must write under, or None if it may choose."""


def source_for(store: Store, scope: str, given: str) -> str:
    return (store.source_in(scope) if isinstance(store, NamesItsCaller) else None) or given


def with_role(name: str, role: str) -> str:
    return f"{name} ({role})"


def authority_of(source: str) -> int:
    """The authority of the role that a source names, or 0 if it names none."""
    return AUTHORITY[named[1]] if (named := _WITH_ROLE.fullmatch(source)) else 0
