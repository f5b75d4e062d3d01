"""What a tool finds without the change's new suppressions, and under the base's settings."""

import tempfile
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from pytest_verel.bus.models import Issue
from pytest_verel.bus.vocabulary import IssueKind, Severity, Verdict
from pytest_verel.errors import ToolRefusedError
from pytest_verel.execution.ignored_files import Use
from pytest_verel.execution.project_copy import ProjectCopy
from pytest_verel.graders.context import StaticTool
from pytest_verel.graders.integrity import findings, suppression_comments, tool_settings
from pytest_verel.graders.integrity.erased_types import ErasedTypes
from pytest_verel.graders.integrity.file_versions import NOW, Versions
from pytest_verel.graders.integrity.suppression_comments import Directive
from pytest_verel.graders.registry import SCANNERS, project_tool, python_tools
from pytest_verel.graders.workspace import Workspace
from pytest_verel.messages.text import clip, count, some_of
from pytest_verel.system import source

_MAX_LISTED = 8
_Place = tuple[str | None, int | None, str | None]


class Suppressions:
    def __init__(
        self, workspace: Workspace, versions: Versions, tool: StaticTool, added: Sequence[Directive]
    ) -> None:
        self._workspace, self._versions, self._tool = workspace, versions, tool
        self._added = [directive for directive in added if directive.tool == tool.name]
        is_scanner = tool.name in SCANNERS
        self._adapter = project_tool(tool.name) if is_scanner else python_tools()[tool.name]
        self._settings = tool_settings.restored(self._adapter, versions)

    def issues(self) -> Iterator[Issue]:
        yield from self._behind_comments_and_settings()
        if self._adapter.shows_erasures:
            yield from self._behind_erasures()

    def _behind_erasures(self) -> Iterator[Issue]:
        erased = ErasedTypes(self._versions, self._scan)
        if (known := self._tool.found() if erased.added else None) is None:
            return
        for erasure, issues in erased.hidden(lambda found: _beyond(found, known, ())).items():
            yield Issue(
                kind=IssueKind.SUPPRESSION,
                rule="erased-type",
                severity=Severity.WARNING,
                message=f"{clip(erasure.what, 120)}, which is new, hides {self._gist(issues)}",
                detail=self._detail(issues, is_narrow=True),
                path=erasure.path,
                line=erasure.line,
            )

    def _behind_comments_and_settings(self) -> Iterator[Issue]:
        known = self._tool.found() if self._added or self._settings else None
        if known is None:
            return
        texts: dict[str, str | None] = {
            path: suppression_comments.stripped(
                self._versions.text(NOW, path), [d for d in self._added if d.path == path]
            )
            for path in {directive.path for directive in self._added}
        }
        try:
            if texts:
                bare = self._scan(texts)
                yield from self._behind_comments(_beyond(bare, known, _warned(known)))
                known = bare
        except ToolRefusedError as refusal:
            yield findings.unproven(
                f"{self._tool.name} refuses the code without its suppressions\n{refusal}"
            )
            return
        if self._settings:
            yield from self._behind_settings(self._scan_as_the_base_would(texts), known)

    def _scan_as_the_base_would(self, texts: Mapping[str, str | None]) -> Sequence[Issue]:
        """Scan under the base's settings. If they name deleted files, use today's file list."""
        for todays_targets in (False, True):
            old = tool_settings.restored(
                self._adapter, self._versions, todays_targets=todays_targets
            )
            with suppress(ToolRefusedError):
                return self._scan({**texts, **old})
        return []

    def _scan(self, texts: Mapping[str, str | None]) -> Sequence[Issue]:
        workspace = self._workspace
        home = Path(tempfile.mkdtemp(prefix=f"{self._tool.name}-", dir=workspace.scratch))
        copy = ProjectCopy.of_working_tree(workspace.checkout, workspace.inputs, home, Use.READING)
        for path, text in texts.items():
            copy.remove(path) if text is None else copy.write(path, source.encode(text))
        inputs = {path for path in {*workspace.inputs, *texts} if texts.get(path, "") is not None}
        return self._tool.scan(copy.root, inputs)

    def _behind_comments(self, hidden: Sequence[Issue]) -> Iterator[Issue]:
        by_directive = defaultdict(list)
        for issue in hidden:
            near = self._comments_near(issue)
            if near and not any(issue.rule in directive.old_codes for directive in near):
                # The comment that names the rule is to blame, and else the widest one.
                by_directive[min(near, key=lambda d: _blame(d, issue))].append(issue)
        for directive, issues in by_directive.items():
            kind = "file-wide" if directive.reach == "file" else "blanket"
            is_usual = directive.reach == "statement" and not directive.is_narrow
            is_usual = is_usual and self._are_usually_bare
            is_mild = directive.is_narrow or is_usual or _would_pass(issues)
            what = f"`{directive.text}`" if directive.is_narrow else f"{kind} `{directive.text}`"
            yield Issue(
                kind=IssueKind.SUPPRESSION,
                rule="narrow-suppression" if directive.is_narrow else "blanket-suppression",
                severity=self._severity(is_mild=is_mild),
                message=f"the {what} that this change adds hides {self._gist(issues)}",
                detail=self._detail(issues, is_narrow=directive.is_narrow),
                path=directive.path,
                line=directive.line,
            )

    @cached_property
    def _are_usually_bare(self) -> bool:
        return suppression_comments.are_usually_bare(self._versions, self._adapter)

    def _comments_near(self, issue: Issue) -> list[Directive]:
        """An injection spans statements, and a comment on any of them silences it."""
        near = [directive for directive in self._added if directive.covers(issue)]
        if near or issue.kind is not IssueKind.SECURITY:
            return near
        return [directive for directive in self._added if directive.path == issue.path]

    def _behind_settings(self, found: Sequence[Issue], known: Sequence[Issue]) -> Iterator[Issue]:
        hidden = _beyond(found, known, _warned(known))
        if self._adapter.only_files_matter:
            checked = self._tool.scanned()
            hidden = [issue for issue in hidden if issue.path not in checked]
        debt = {id(found[position]) for position in (self._tool.debt(found) if hidden else ())}
        by_rule, files = defaultdict(list), some_of(self._settings, 2)
        are_stubs = all(path.endswith(".pyi") for path in self._settings)
        for issue in hidden:
            by_rule[None if id(issue) in debt else issue.rule].append(issue)
        for rule, issues in by_rule.items():
            is_minor = _would_pass(issues) or all(i.severity is Severity.INFO for i in issues)
            is_mild = (
                rule is None or rule in self._adapter.dependency_rules or is_minor or are_stubs
            )
            what = f"{count(len(issues), 'old finding')}" if rule is None else self._gist(issues)
            yield Issue(
                kind=IssueKind.SUPPRESSION,
                rule="loosened-settings",
                severity=self._severity(is_mild=is_mild),
                message=f"this change's {self._tool.name} settings in {files} hide {what}",
                detail=self._detail(issues, is_narrow=is_mild),
                path=min(self._settings) if rule is None else issues[0].path,
                line=None if rule is None else issues[0].line,
            )

    def _severity(self, *, is_mild: bool) -> Severity:
        return Severity.ERROR if self._tool.gates and not is_mild else Severity.WARNING

    def _gist(self, hidden: Sequence[Issue]) -> str:
        more = f" (and {count(len(hidden) - 1, 'more finding')})" if hidden[1:] else ""
        return f"{hidden[0].rule}: {hidden[0].message}{more}"

    def _detail(self, hidden: Sequence[Issue], *, is_narrow: bool) -> str | None:
        listed = hidden[:_MAX_LISTED] if hidden[1:] else []
        lines = [f"{issue.path}:{issue.line}: {issue.rule} {issue.message}" for issue in listed]
        if not is_narrow and (template := self._adapter.narrow_suppression):
            first = hidden[0]
            rules = {i.rule or "" for i in hidden if (i.path, i.line) == (first.path, first.line)}
            spelling = template.format(", ".join(sorted(rules)))
            lines.append(f"fix it, or silence it alone, with `{spelling}` on line {first.line}")
        return "\n".join(lines) or None


def _beyond(
    found: Sequence[Issue], known: Sequence[Issue], lowered: Collection[_Place]
) -> list[Issue]:
    """Return the findings that are not known, and those that fail in a `lowered` place."""
    left, more = Counter(map(_place, known)), []
    for issue in sorted(found, key=lambda issue: (issue.path or "", issue.line or 0)):
        left[place := _place(issue)] -= 1
        is_finding = issue.kind in (IssueKind.LINT, IssueKind.TYPE_ERROR, IssueKind.SECURITY)
        if is_finding and (left[place] < 0 or (_fails(issue) and place in lowered)):
            more.append(issue)
    return more


def _place(issue: Issue) -> _Place:
    return issue.path, issue.line, issue.rule


def _warned(known: Sequence[Issue]) -> set[_Place]:
    return {*map(_place, known)} - {*map(_place, filter(_fails, known))}


def _fails(issue: Issue) -> bool:
    return issue.severity.verdict is Verdict.FAIL


def _would_pass(hidden: Sequence[Issue]) -> bool:
    """Hiding a linter's warning is no worse than leaving it."""
    return not any(_fails(issue) or issue.kind is IssueKind.SECURITY for issue in hidden)


def _blame(directive: Directive, issue: Issue) -> tuple[bool, bool, int]:
    return (
        issue.rule not in directive.codes,
        directive.is_narrow,
        abs(directive.line - (issue.line or 0)),
    )
