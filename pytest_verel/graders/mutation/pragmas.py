"""`# pragma: no mutate` and `# pragma: no cover`, which reach as far as they do for coverage.py."""

import io
import re
import tokenize
from collections.abc import Iterator
from dataclasses import dataclass, field

PRAGMA = re.compile(r"#.*\bpragma[:\s]?\s*no\s*(mutate|cover)\b", re.IGNORECASE)


@dataclass
class _LogicalLine:
    first: int
    indent: int
    is_decorator: bool
    last: int = 0
    pragmas: set[int] = field(default_factory=set)


def muted_lines(text: str) -> set[int]:
    """A pragma on a statement's first or last line mutes its block. Others mute one line."""
    muted: set[int] = set()
    block: int | None = None  # the indent of the muted line that we are under
    decorated = False
    for line in _logical_lines(text) if PRAGMA.search(text) else ():
        if block is not None and line.indent <= block and not decorated:
            block = None
        if block is None and line.pragmas & {line.first, line.last}:
            block = line.indent
        decorated = line.is_decorator
        muted.update(line.pragmas if block is None else range(line.first, line.last + 1))
    return muted


def pragma_lines(text: str) -> list[int]:
    lines = _logical_lines(text) if PRAGMA.search(text) else ()
    return sorted(number for line in lines for number in line.pragmas)


def _logical_lines(text: str) -> Iterator[_LogicalLine]:
    line = None
    for token in tokenize.generate_tokens(io.StringIO(text).readline):
        if line is None:
            if token.string.strip() and token.type != tokenize.COMMENT:
                line = _LogicalLine(*token.start, is_decorator=token.string == "@")
        elif token.type == tokenize.COMMENT and PRAGMA.search(token.string):
            line.pragmas.add(token.start[0])
        elif token.type == tokenize.NEWLINE:
            line.last = token.start[0]
            yield line
            line = None
