"""What the rules look at."""

from dataclasses import dataclass
from enum import Enum
from typing import Any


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
