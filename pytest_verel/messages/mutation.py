"""A mutant is one edit to the text of a file, so that a fork and a copy run the same thing."""

import ast
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple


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
        """The whole lines that it touches, before and after."""
        data = text.encode() + b"\n"
        head = data[data.rfind(b"\n", 0, self.start) + 1 : self.start].decode()
        tail = data[self.end : data.index(b"\n", self.end)].decode()
        old = data[self.start : self.end].decode()
        return (head + old + tail).split("\n"), (head + self.replacement + tail).split("\n")


class Home(NamedTuple):
    """The outermost function around a statement, which is all that a fork compiles again."""

    classes: tuple[str, ...]
    first_line: int
    last_line: int


@dataclass(frozen=True)
class Mutant:
    path: str
    line: int
    #: None for logic that no operator applies to. A test must still reach it.
    edit: Edit | None
    #: Names the statement that must run for the edit to matter.
    probe: str
    #: The qualified name of the function or class, and the last line of the block.
    scope: str
    block_end: int
    home: Home | None
    #: The parameter whose default it edits, if a fork can simply assign that.
    parameter: str | None = None
    #: It may be unable to run here, so it is no fault if no test reaches it.
    optional: bool = False


@dataclass(frozen=True)
class Target:
    """A file that has mutants."""

    path: str
    #: Its number in this run, which starts the name of each of its probes.
    number: int
    text: str
    #: Its real path, and those of identical copies that are installed.
    files: Collection[str]
    mutants: Sequence[Mutant]

    @property
    def probes(self) -> set[str]:
        return {mutant.probe for mutant in self.mutants}


def probe_name(number: int, statement: ast.stmt) -> str:
    """No edit moves the start of its own statement, so a mutant's probe has the same name."""
    return f"{number}-{statement.lineno}-{statement.col_offset}"


def defaults(function: ast.FunctionDef | ast.AsyncFunctionDef) -> dict[str, ast.expr]:
    arguments = function.args
    with_default = [*arguments.posonlyargs, *arguments.args][::-1]
    pairs = [
        *[*zip(with_default, arguments.defaults[::-1], strict=False)][::-1],
        *zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True),
    ]
    return {parameter.arg: default for parameter, default in pairs if default}
