"""A mutant is one edit to a file's text, so that a fork and a copy run the same code."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

#: The file in which the answer to a `ChosenMutantsRequest` is left: one line, a list of records.
MUTANT_RECORDS = "mutants.jsonl"


class Edit(NamedTuple):
    operator: str
    #: Offsets into the file's text, as UTF-8.
    start: int
    end: int
    replacement: str

    def apply(self, text: str) -> str:
        data = text.encode()
        return data[: self.start].decode() + self.replacement + data[self.end :].decode()

    def diff(self, text: str) -> tuple[list[str], list[str]]:
        """Return the whole lines that it touches, before and after."""
        data = text.encode() + b"\n"
        head = data[data.rfind(b"\n", 0, self.start) + 1 : self.start].decode()
        tail = data[self.end : data.index(b"\n", self.end)].decode()
        old = data[self.start : self.end].decode()
        return (head + old + tail).split("\n"), (head + self.replacement + tail).split("\n")


class OuterFunction(NamedTuple):
    """The outermost function around a statement, which is all that a fork compiles again."""

    classes: tuple[str, ...]
    first_line: int
    last_line: int


@dataclass(frozen=True)
class Mutant:
    path: str
    line: int
    #: None for a statement that no operator applies to. A test must still reach it.
    edit: Edit | None
    #: The probe of the statement that must run for the edit to matter.
    probe: str
    #: The qualified name of the function or class, and the last line of the block.
    scope: str
    block_end: int
    outer: OuterFunction | None
    #: The parameter whose default it edits, if a fork can simply assign that.
    parameter: str | None = None
    #: It may be unable to run here, so it is no fault if no test reaches it.
    optional: bool = False


@dataclass(frozen=True)
class ChosenMutantsRequest:
    """The mutants that another grader wants tried, by the tests of a copy of the project."""

    root: Path
    prefix: str
    #: The fields of `MutationTerms`.
    terms: Mapping[str, Any]
    shard: tuple[int, int]
    #: The lines to mutate in each file, and the ids of the mutants to try, or None for all.
    lines: Mapping[str, set[int]]
    only: Collection[str] | None
    #: The arguments with which to start a new pytest.
    arguments: Sequence[str]
