"""Find the suppression comments that a change added, and remove them from the code."""

import io
import re
import tokenize
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from pytest_verel.bus.debt import FindingInContext, find_debt
from pytest_verel.bus.models import Issue
from pytest_verel.graders.finding_context import FindingContext
from pytest_verel.graders.integrity.file_versions import BASE, NOW, Version, Versions
from pytest_verel.graders.registry import python_tools
from pytest_verel.graders.tool import ToolGrader

_LEAST_FOR_A_HABIT = 5


@dataclass(frozen=True)
class Directive:
    tool: str
    path: str
    line: int
    #: Where it stands in its line.
    start: int
    end: int
    text: str
    #: The rules that it names. With none, it is a blanket.
    codes: frozenset[str]
    #: `statement`, `block` (some lines from here on) or `file`.
    reach: str
    #: The lines of its statement.
    lines: range
    #: The rules that the base silenced here already.
    old_codes: frozenset[str] = frozenset()

    @property
    def is_narrow(self) -> bool:
        return bool(self.codes) and self.reach != "file"

    def covers(self, issue: Issue) -> bool:
        line = issue.line or 0
        is_near = line in self.lines or (self.reach == "block" and line >= self.line)
        return issue.path == self.path and (is_near or self.reach == "file")


def added(versions: Versions, paths: Iterable[str]) -> list[Directive]:
    """Return the new suppressions. One that moved, was narrowed or lightly edited is not new."""
    modules = [path for path in paths if path.endswith((".py", ".pyi", ".pyw"))]
    now = [found for path in modules for found in _directives(path, versions.text(NOW, path))]
    if not now:
        return []
    before = [found for path in modules for found in _directives(path, versions.text(BASE, path))]
    old, new = (_code(versions, version) for version in Version)

    def unmatched(
        claims: list[tuple[Directive, str]], had: list[FindingInContext]
    ) -> list[tuple[Directive, str]]:
        known = find_debt([_in_context(new, d, code) for d, code in claims], had, new.lacks)
        return [claim for position, claim in enumerate(claims) if position not in known]

    had = [_in_context(old, d, code) for d in before for code in d.codes or [""]]
    fresh = unmatched([(d, code) for d in now for code in sorted(d.codes) or [""]], had)
    fresh_codes = defaultdict(set)
    for directive, code in fresh:
        fresh_codes[directive].add(code)
    narrowed = [(d, "") for d in fresh_codes if d.codes]
    kept = [_in_context(old, d, "") for d in before if not d.codes]
    narrowed = [*{*narrowed} - {*unmatched(narrowed, kept)}]
    return [
        replace(directive, old_codes=directive.codes - codes)
        for directive, codes in fresh_codes.items()
        if (directive, "") not in narrowed
    ]


def are_usually_bare(versions: Versions, tool: ToolGrader) -> bool:
    """Whether the base silences most of this tool's findings without naming their rules."""
    modules = (path for path in versions.files(BASE) if path.endswith(".py"))
    texts = ((path, versions.text(BASE, path)) for path in modules)
    marked = ((path, text) for path, text in texts if tool.has_suppression(text))
    found = (directive for path, text in marked for directive in _directives(path, text))
    is_bare = [not d.codes for d in found if (d.tool, d.reach) == (tool.name, "statement")]
    return sum(is_bare) >= max(_LEAST_FOR_A_HABIT, len(is_bare) / 2)


def stripped(text: str, directives: Sequence[Directive]) -> str:
    """Return the text without these suppressions. Every line keeps its number."""
    lines = text.split("\n")
    for directive in sorted(directives, key=lambda d: d.start, reverse=True):
        line = lines[directive.line - 1]
        head, tail = line[: directive.start], line[directive.end :]
        lines[directive.line - 1] = (head + tail).rstrip() or head + "# removed"
    return "\n".join(lines)


def _directives(path: str, text: str) -> Iterator[Directive]:
    tools = python_tools().values()
    decorators = {tool.name: name for tool in tools if (name := tool.suppression_decorator)}
    is_decorated = any(name in text for name in decorators.values())
    if not (is_decorated or any(tool.has_suppression(text) for tool in tools)):
        return
    comments: list[tokenize.TokenInfo] = []
    first, has_code = 0, False
    text = re.sub(r"[\0\ud800-\udfff]", "?", text)  # these crash the tokenizer of Python 3.12
    with suppress(tokenize.TokenError, SyntaxError):
        for token in tokenize.generate_tokens(io.StringIO(text).readline):
            if token.type == tokenize.COMMENT and not first:
                alone = range(token.start[0], token.start[0] + 1)
                yield from _in_comment(tools, path, token, alone, is_at_top=not has_code)
            elif token.type == tokenize.COMMENT:
                comments.append(token)
            elif token.type == tokenize.NEWLINE:
                lines = range(first, token.start[0] + 1)
                yield from (
                    d for c in comments for d in _in_comment(tools, path, c, lines, is_at_top=False)
                )
                for tool, name in decorators.items():
                    if found := re.fullmatch(rf"\s*(@[\w.]*\b{name}\b.*)", token.line.rstrip()):
                        place = (path, first, *found.span(1))
                        yield Directive(tool, *place, found[1], frozenset(), "block", lines)
                comments, first = [], 0
            elif token.string.strip():
                first, has_code = first or token.start[0], True


def _in_comment(
    tools: Iterable[ToolGrader],
    path: str,
    comment: tokenize.TokenInfo,
    lines: range,
    *,
    is_at_top: bool,
) -> Iterator[Directive]:
    line, column = comment.start
    for tool in tools:
        for form in tool.suppression_comments:
            reach = "file" if is_at_top and form.covers_file_at_top else form.scope
            for found in form.find(comment.string):
                codes = frozenset(tool.rules_named(found.groupdict().get("codes") or ""))
                start, end = (column + offset for offset in found.span())
                text = found[0].strip()
                yield Directive(tool.name, path, line, start, end, text, codes, reach, lines)


def _code(versions: Versions, version: Version) -> FindingContext:
    text, tree = partial(versions.text, version), partial(versions.tree, version)
    return FindingContext(versions.root, text, tree)


def _in_context(code: FindingContext, directive: Directive, rule: str) -> FindingInContext:
    is_for_file = directive.reach == "file"
    line = None if is_for_file else directive.line
    finding = code.in_context(Issue(message="", path=directive.path, line=line))
    return replace(finding, what=f"{directive.tool} {directive.reach} {rule}")
