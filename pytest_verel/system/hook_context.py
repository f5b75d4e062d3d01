"""What a hook tells the gate that it starts, which may run in a copy of the project."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path


@dataclass(frozen=True)
class HookContext:
    #: The digest of the user's environment, before the hook changed it.
    surroundings: str | None
    #: The files whose state in the working tree is left out of the commit.
    withheld: list[str]
    #: Where the user's checkout keeps its records for test selection, and the branch it is on.
    records: str | None = None
    branch: str | None = None
    #: The tests that failed before an agent's work. They still fail, but hold no grader back.
    old_failures: Sequence[str] = ()

    @classmethod
    def read(cls, file: str) -> "HookContext":
        return cls(**json.loads(Path(file).read_bytes()))

    def write(self, file: Path) -> None:
        file.write_text(json.dumps(asdict(self)), encoding="ascii")
