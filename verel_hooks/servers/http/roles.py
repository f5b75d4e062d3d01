"""What each role may do, and where a caller has which role."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum

from pytest_verel.errors import ForbiddenError
from pytest_verel.memory.callers import AUTHORITY


class Right(Enum):
    """Each value completes "may not ..."."""

    READ = "read"
    EXPORT = "audit or export"
    #: Remember, forget, run the gate and publish a skill.
    WRITE = "write"
    DECIDE = "confirm, reject, verify, consolidate or change a protected value"
    ERASE = "erase or rewrite a record"
    SET_POLICY = "set the conflict policy"


ROLES: Mapping[str, frozenset[Right]] = {
    "viewer": frozenset({Right.READ}),
    "auditor": frozenset({Right.READ, Right.EXPORT}),
    "agent": frozenset({Right.READ, Right.WRITE}),
    # To verify by held-out cases, it must search every record for their canary.
    "member": frozenset({Right.READ, Right.EXPORT, Right.WRITE, Right.DECIDE}),
    "admin": frozenset(Right),
}
#: The role of `--write`. It decides and erases only with a key that the server trusts.
WRITER = "writer"
RIGHTS = {**ROLES, WRITER: frozenset(Right) - {Right.SET_POLICY}}


def matches(pattern: str, text: str) -> bool:
    """A pattern that ends in `*` stands for all that start so."""
    return text.startswith(pattern[:-1]) if pattern.endswith("*") else text == pattern


@dataclass(frozen=True)
class Grant:
    scopes: Sequence[str]
    role: str

    @property
    def write(self) -> bool:
        return Right.WRITE in RIGHTS[self.role]

    def covers(self, scope: str) -> bool:
        return any(matches(pattern, scope) for pattern in self.scopes)


@dataclass(frozen=True)
class Caller:
    """A token, or a person who has signed in. Rights add up within a scope, never across two."""

    name: str
    grants: Sequence[Grant]

    def roles_in(self, scope: str | None) -> set[str]:
        """With None, the roles that it has in any scope."""
        return {grant.role for grant in self.grants if scope is None or grant.covers(scope)}

    def highest_role_in(self, scope: str) -> str:
        return max(sorted(self.roles_in(scope)), key=lambda role: AUTHORITY.get(role, 0))

    def rights_in(self, scope: str | None) -> set[Right]:
        return {right for role in self.roles_in(scope) for right in RIGHTS[role]}

    def require(self, scope: str | None, right: Right) -> None:
        if not (roles := self.roles_in(scope)):
            raise ForbiddenError(f"the token of {self.name!r} is not for the scope {scope!r:.320}")
        if right not in (rights := self.rights_in(scope)):
            is_reader = Right.WRITE not in rights and right is not Right.EXPORT
            able = " or ".join(role for role in ROLES if right in ROLES[role])
            raise ForbiddenError(
                f"{self.name!r} {'can only read' if is_reader else f'may not {right.value}'}: "
                f"it has the role {' and '.join(sorted(roles))}, and needs {able}"
            )
