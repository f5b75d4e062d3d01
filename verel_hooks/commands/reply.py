"""What a command hands back to be printed."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum
from typing import Any


class Exit(IntEnum):
    YES = 0
    NO = 1
    ERROR = 2


@dataclass(frozen=True)
class Reply:
    status: Exit
    #: For `--json`, and for a person.
    data: Mapping[str, Any]
    text: str = ""

    @classmethod
    def of(cls, result: Mapping[str, Any], *, yes: bool, text: str = "") -> "Reply":
        """The reply for a result of `verel_hooks.api`."""
        if result["error"]:
            return cls(Exit.ERROR, result, result["error"])
        return cls(Exit.YES if yes else Exit.NO, result, text)
