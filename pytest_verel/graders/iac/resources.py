"""What the rules look at, and what they find."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from typing import Any, NamedTuple

#: The keys and indexes that lead to a value.
Trail = tuple[Any, ...]


class Unknown(Enum):
    VALUE = "known only after apply"


@dataclass(frozen=True)
class Resource:
    address: str
    #: Terraform's type, or Kubernetes' kind.
    type: str
    #: None if it is to be destroyed.
    values: Any
    #: As it is now, where a plan says so.
    before: Any = None
    #: "destroyed" or "replaced".
    fate: str | None = None
    line_of: Callable[[Trail], int | None] = lambda trail: None
    #: It changes an object that is declared elsewhere.
    is_patch: bool = False


class Violation(NamedTuple):
    rule: str
    message: str
    #: The values that tell it from another of its rule. They may be secret.
    gist: str
    trail: Trail
    #: False if it turns on a value that is known only after apply.
    is_certain: bool
