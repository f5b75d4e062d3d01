"""Which statements a process that runs tests is asked to trace."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class ProbedFile:
    path: str
    #: Its number in this run, which starts the name of each of its probes.
    number: int
    text: str
    #: Its real path, and then those of identical copies that are installed.
    locations: Sequence[str]
    #: The names of the statements to trace.
    probes: frozenset[str]


@dataclass(frozen=True)
class TraceRequest:
    root: str
    targets: Sequence[ProbedFile]
    #: Folders that are the tests' own, even inside `root`.
    private: Sequence[str]
