"""What the type checker finds without the casts and `Any`s that the change added."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial

from pytest_verel.bus.debt import FindingInContext, find_debt
from pytest_verel.bus.models import Issue
from pytest_verel.bus.vocabulary import IssueKind
from pytest_verel.errors import ToolRefusedError
from pytest_verel.graders.finding_context import FindingContext
from pytest_verel.graders.integrity import type_erasures
from pytest_verel.graders.integrity.file_versions import BASE, NOW, Version, Versions
from pytest_verel.graders.integrity.type_erasures import Erasure

#: Runs the checker on the project with these texts in place of its files.
ScanWith = Callable[[Mapping[str, str | None]], Sequence[Issue]]

#: Taking an erasure out causes these by itself. They say that a type is missing, not wrong.
_NO_CONTRADICTION = {
    *("no-any-return", "no-any-unimported", "no-untyped-def", "no-untyped-call", "explicit-any"),
    *("untyped-decorator", "var-annotated", "type-arg", "has-type", "valid-type", "no-redef"),
    *("name-defined", "used-before-def", "import-not-found", "import-untyped", "unused-ignore"),
    *("redundant-cast", "redundant-expr", "unreachable", "truthy-bool"),
}
_MAX_ROUNDS = 3


class ErasedTypes:
    def __init__(self, versions: Versions, scan: ScanWith) -> None:
        self._versions, self._scan = versions, scan
        self._code = FindingContext(versions.root)
        self.added = type_erasures.only_in(NOW, versions)

    def hidden(
        self, beyond_known: Callable[[Sequence[Issue]], list[Issue]]
    ) -> dict[Erasure, list[Issue]]:
        """Return the errors behind each erasure, but none that the base had, hidden or not."""
        found: dict[tuple[object, ...], tuple[Erasure, Issue, FindingInContext]] = {}
        for erasures, code, issues in self._trials(NOW, self.added):
            for issue in filter(self._is_contradiction, beyond_known(issues)):
                cause = min(erasures, key=lambda erasure: self._distance(erasure, issue))
                found.setdefault(_place(issue), (cause, issue, code.in_context(issue)))
        contexts = [context for _, _, context in found.values()]
        old = find_debt(contexts, self._on_base(), self._code.lacks) if found else set()
        by_erasure = defaultdict(list)
        for position, (erasure, issue, _) in enumerate(found.values()):
            if position not in old:
                by_erasure[erasure].append(issue)
        return by_erasure

    def _on_base(self) -> list[FindingInContext]:
        trials = self._trials(BASE, type_erasures.only_in(BASE, self._versions))
        return [
            *{_place(i): code.in_context(i) for _, code, found in trials for i in found}.values()
        ]

    def _trials(
        self, version: Version, erasures: Sequence[Erasure]
    ) -> Iterator[tuple[Sequence[Erasure], FindingContext, Sequence[Issue]]]:
        versions = self._versions
        modules = [path for path in versions.changed if path.endswith((".py", ".pyi"))]
        for chosen in self._rounds(version, erasures):
            texts = {
                path: type_erasures.undone(
                    versions.text(version, path), [each for each in chosen if each.path == path]
                )
                for path in modules
                if versions.has(version, path)
            }
            code = FindingContext(versions.root, partial(_text, versions, texts))
            with suppress(ToolRefusedError):
                yield chosen, code, self._scan({path: texts.get(path) for path in modules})

    def _rounds(self, version: Version, erasures: Sequence[Erasure]) -> list[Sequence[Erasure]]:
        """Take them out one to a function, and then all at once.

        Without its cast a value may be `Any`, which hides what the next cast hid. And two
        erasures of one value hide an error until both are gone.
        """
        code = FindingContext(self._versions.root, partial(self._versions.text, version))
        rounds, seen = defaultdict(list), Counter[tuple[str, str]]()
        for erasure in erasures:
            scope = erasure.path, code.outline(erasure.path).scope(erasure.line)
            rounds[seen[scope] % _MAX_ROUNDS].append(erasure)
            seen[scope] += 1
        return [*rounds.values(), erasures] if len(rounds) > 1 else [erasures]

    def _distance(self, erasure: Erasure, issue: Issue) -> tuple[int, ...]:
        """Blame the erasure in the same statement, or else the one of a name that it uses."""
        outline, line = self._code.around(issue)
        is_here, words = erasure.path == issue.path, outline.statement(line)
        return (
            not (is_here and outline.statement(erasure.line) == words),
            erasure.name not in words,
            not (is_here and outline.scope(erasure.line) == outline.scope(line)),
            not is_here,
            abs(erasure.line - line),
        )

    def _is_contradiction(self, issue: Issue) -> bool:
        outline, line = self._code.around(issue)
        is_about_any = issue.rule == "misc" and '"Any"' in issue.message
        is_in_code = issue.kind is IssueKind.TYPE_ERROR and 0 < line <= len(outline.lines)
        return is_in_code and not (is_about_any or issue.rule in _NO_CONTRADICTION)


def _place(issue: Issue) -> tuple[object, ...]:
    return issue.path, issue.line, issue.rule


def _text(versions: Versions, texts: Mapping[str, str], path: str) -> str:
    return texts[path] if path in texts else versions.text(NOW, path)
