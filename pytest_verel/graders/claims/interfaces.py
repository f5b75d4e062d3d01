"""What the author of a check is told of the project, fitted to a budget of tokens."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property

from pytest_verel.bus.digests import digest
from pytest_verel.graders.claims.fixtures import Fixtures
from pytest_verel.graders.claims.signatures import outline
from pytest_verel.graders.claims.usage import uses_in
from pytest_verel.graders.project_modules import Modules
from pytest_verel.graders.workspace import Workspace
from pytest_verel.system import source, toml_files
from pytest_verel.system.paths import is_test
from pytest_verel.system.prompt_size import tokens_in

#: Of the budget, for the fixtures and for the calls. The signatures get all that is left.
_SHARE = 0.25
_MOST_FILES, _USES_OF_A_FILE = 40, 15


class Interfaces:
    def __init__(self, workspace: Workspace, modules: Modules) -> None:
        self._workspace, self.modules = workspace, modules
        self._uses: dict[str, list[str]] = {}
        python = (p for p in workspace.files if p.endswith(".py") and p not in modules.names)
        self.test_files = [p for p in python if is_test(p) or re.search("(^|/)tests?/", p)]

    @cached_property
    def fixtures(self) -> Fixtures:
        return Fixtures({path: self._texts[path] for path in self.test_files})

    @cached_property
    def digest(self) -> str:
        """It changes with a name, a signature, a route or an option, and not with a body."""
        return digest([sorted(self._outlines.items()), self._commands, self.fixtures.signatures()])

    @cached_property
    def classes_and_functions(self) -> set[str]:
        return set(re.findall(r"(?m)^\s*(?:class|def|async def) (\w+)", self.product_text))

    @cached_property
    def product_text(self) -> str:
        return "\n".join([*(self._texts[path] for path in self.modules.names), *self._commands])

    def shown(self, claim: str, tokens: int) -> str:
        """Changed files come first, and then those that share most words with the claim."""
        words = {word for word in re.findall(r"[^\W_]+", claim.lower()) if len(word) > 2}

        def shared(text: str) -> int:
            return sum(map(text.lower().__contains__, words))

        def rank(path: str) -> tuple[bool, int]:
            return path not in self._workspace.changed_inputs, -shared(self._texts[path])

        order = {path: n for n, path in enumerate(sorted(self._texts, key=rank))}
        listings = sorted(self.fixtures.listings(), key=lambda it: (-shared(it[1]), order[it[0]]))
        fixtures = _within(_SHARE * tokens, (f"# fixture in {p}\n{code}" for p, code in listings))
        lines = dict.fromkeys(use for path in [*order][:_MOST_FILES] for use in self._uses_in(path))
        uses = _within(_SHARE * tokens, sorted(lines, key=lambda use: -shared(use)))
        if uses:
            uses = ["\n".join(["# How tests and callers use it, with types for values", *uses])]
        rest = [*self._commands, *uses, *fixtures]
        room = tokens - sum(map(tokens_in, rest))
        stubs = []
        for path in (path for path in order if self._outlines.get(path)):
            parts = re.split(r"\n\n(?=\S)", self._outlines[path])
            fitting = set(_within(room - 30, sorted(parts, key=lambda part: -shared(part))))
            if fitting:
                more = ["# and more, which did not fit"] if fitting != set(parts) else []
                kept = [part for part in parts if part in fitting]
                stubs.append("\n".join([f"# module {self.modules.names[path]}", *kept, *more]))
                room -= tokens_in(stubs[-1])
        return "\n\n".join([*stubs, *rest])

    def _uses_in(self, path: str) -> list[str]:
        if path not in self._uses:
            is_a_test = path not in self.modules.names
            uses = uses_in(self._texts[path], self.classes_and_functions, is_test=is_a_test)
            by_name: dict[str, list[str]] = {}
            for use in dict.fromkeys(uses):
                by_name.setdefault(use.partition("(")[0], []).append(use)
            self._uses[path] = [use for same in by_name.values() for use in same[:_USES_OF_A_FILE]]
        return self._uses[path]

    @cached_property
    def _texts(self) -> dict[str, str]:
        paths = [*self.modules.names, *self.test_files]
        return {path: source.read_text(self._workspace.root / path) for path in paths}

    @cached_property
    def _outlines(self) -> dict[str, str]:
        return {path: outline(self._texts[path]) for path in self.modules.names}

    @cached_property
    def _commands(self) -> list[str]:
        return [f"# command: {command}" for command in self._ways_to_start()]

    def _ways_to_start(self) -> Iterator[str]:
        workspace, names = self._workspace, self.modules.names
        with suppress(ValueError, LookupError, TypeError, AttributeError):
            settings = toml_files.loads(source.read_text(workspace.folder / "pyproject.toml"))
            for name, target in settings["project"]["scripts"].items():
                yield f"{name}, which calls {target}"
        for path in workspace.files:
            package = names.get(posixpath.join(posixpath.dirname(path), "__init__.py"))
            if package and path.endswith("/__main__.py"):
                stub = outline(source.read_text(workspace.root / path))
                yield f"python -m {package}\n{stub}".strip()
            elif path in names and re.search(r"(?m)^if __name__ ==", self._texts[path]):
                yield f"python -m {names[path]}"


def _within(tokens: float, parts: Iterable[str]) -> list[str]:
    kept = []
    for part in parts:
        if (size := tokens_in(part) + 1) <= tokens:
            kept.append(part)
            tokens -= size
    return kept
