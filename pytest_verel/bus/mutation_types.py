"""What is asked of mutation testing, and what became of each mutant."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum

#: The built-in grader, and the one that a policy can put in its place.
MUTATION, MUTMUT = "mutation", "mutmut"


@dataclass(frozen=True)
class MutationSettings:
    """`[tool.verel.mutation]`."""

    #: The most mutants that one run tries, and the seconds that it may take over them.
    cap: int = 500
    budget: float = 300
    #: How many run at once. None for one on each core.
    jobs: int | None = None
    #: Patterns for files to leave alone, from the project folder.
    exclude: Sequence[str] = ()


class Fate(str, Enum):
    KILLED = "killed"
    #: Killed, by a loop, a hang or a hunger for memory.
    STOPPED = "stopped"
    SURVIVED = "survived"
    UNREACHED = "unreached"
    #: A test runs this statement, which is all that is asked where no operator applies.
    REACHED = "reached"
    #: No test reaches it, and perhaps none can, here.
    EXCUSED = "excused"
    UNTRIED = "untried"
    OTHER_SHARD = "other-shard"


@dataclass(frozen=True)
class MutantRecord:
    """An entry of `mutants` in `report.json`."""

    id: str
    path: str
    line: int
    #: The function or class around it, and the last line of its block.
    scope: str
    block_end: int
    #: None for a statement that only has to be reached.
    operator: str | None
    fate: Fate
    #: The lines that it takes away, from `line` on, and those that it puts in their place.
    before: Sequence[str] = ()
    after: Sequence[str] = ()
    #: Some of the tests that ran a survivor, and how many did.
    tests: Sequence[str] = ()
    tests_run: int = 0
    #: Why it went untried.
    why: str = ""
    #: The test that killed it, unless it never got as far as a test.
    killer: str = ""
