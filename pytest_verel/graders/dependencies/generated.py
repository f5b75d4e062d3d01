"""Find the ignored modules that a change may have regenerated.

No generator is run, and none is known by name. A changed file is taken for a module's source if one
names the other, if a recipe names both, or if it is a schema that has the module's words.
"""

import os
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path, PurePosixPath

from pytest_verel.graders.dependencies.changed_files import ChangedFiles
from pytest_verel.graders.dependencies.pins import holds_pins
from pytest_verel.system.ignored import ignored_paths
from pytest_verel.system.inputs import is_environment

#: Prose, pictures and the settings of tools name a module without making it.
_MAKES_NOTHING = re.compile(
    r"(^|/)(\.[^/]*|(mypy|ruff|pytest|verel-waivers)\.\w+|tsconfig[^/]*|package(-lock)?\.json)$"
    r"|\.(md|rst|adoc|png|jpe?g|gif|svg|ico|pdf|lock)$"
)
#: A version changes, but its type does not.
_VERSION = re.compile(r"_*(version|about)_*")
_NOT_SEARCHED = re.compile(r"\..*|node_modules|__pycache__|.*\.egg-info")
_DEFINITION = re.compile(r"\b(?:class|def|interface|enum|type) +(\w+)|^[ \t]*(\w+)\?? *[:=]", re.M)
_MAX_ENTRIES, _MAX_BYTES = 20_000, 2**24
#: A schema shares at least this much of its words, or of the names that the module defines.
_SHARED = 1 / 3


def regenerated(change: ChangedFiles, suffixes: tuple[str, ...]) -> dict[str, list[str]]:
    """Return each such ignored file or folder, with the modules in it."""
    root = change.checkout.root
    sources = [path for path in change.paths if _may_generate(path)]
    found = {}
    for path in ignored_paths(change.checkout) if sources else ():
        modules = [file.relative_to(root).as_posix() for file in _modules(root / path, suffixes)]
        if modules and any(map(_Output(change, path, modules, suffixes).comes_from, sources)):
            found[path] = modules
    return found


class _Output:
    def __init__(
        self, change: ChangedFiles, path: str, modules: list[str], suffixes: tuple[str, ...]
    ) -> None:
        self._change, self._path, self._suffixes = change, PurePosixPath(path), suffixes
        self._texts = {module: change.now(module) for module in modules}
        name, stem = re.escape(self._path.name), re.escape(self._path.stem)
        self._mention = re.compile(rf"""(?<![\w.-]){name}(?![\w.-])""")
        self._import = re.compile(rf"^[ \t]*(from|import)\b.*\b{stem}\b", re.MULTILINE)
        if path not in modules:  # a folder's name is a common word, so it must be used as a path
            self._mention = re.compile(
                rf"""(?<![\w.-]){name}/|[/"'=]{name}(?![\w.-])|-\w+ {name}\b"""
            )

    def comes_from(self, source: str) -> bool:
        file = PurePosixPath(source)
        if _size(self._change.checkout.root / source) > _MAX_BYTES:
            return False
        is_named = re.compile(rf"(?<![\w.-]){re.escape(file.name)}\b")
        if source in self._recipes or any(map(is_named.search, self._headers)):
            return True
        if not source.endswith(self._suffixes):
            return any(map(is_named.search, self._recipes.values())) or self._echoes(source)
        if self._import.search(text := self._change.now(source)):
            return False
        imports_it = rf"(\bfrom|\bimport|-m)\b.*\b{re.escape(file.stem)}\b"
        is_used = re.compile(f"{is_named.pattern}|{imports_it}")
        # A generator may build the name, as in `f"{schema}_gen.py"`.
        ending = re.search(r"(?<=\w)_[^_]+\.\w+$", self._path.name)
        builds_name = ending and re.search(rf"""[}}"'s]{re.escape(ending[0])}""", text)
        return bool(builds_name) or any(map(is_used.search, self._recipes.values()))

    @cached_property
    def _headers(self) -> set[str]:
        return {text[:1000] for text in self._texts.values()}

    @cached_property
    def _recipes(self) -> dict[str, str]:
        """Each file that names it and does not import it, with the paragraphs that name it."""
        repository, name = self._change.checkout.repository, self._path.name
        assert repository
        search = ("grep", "-z", "-I", "-l", "-F", "--untracked", "-e", name)
        recipes = {}
        for path in os.fsdecode(repository.read(*search, statuses=(0, 1))).split("\0")[:-1]:
            text = self._change.now(path) if _may_generate(path) else ""
            if self._mention.search(text) and not self._import.search(text):
                parts = [text] if path.endswith(self._suffixes) else text.split("\n\n")
                recipes[path] = "\n".join(filter(self._mention.search, parts))
        return recipes

    def _echoes(self, source: str) -> bool:
        stem = _plain(PurePosixPath(source).name.partition(".")[0])
        if any(stem in map(_plain, re.split(r"[_.]", Path(path).name)) for path in self._texts):
            return True
        words = {*map(_plain, re.findall(r"[A-Za-z]\w+", self._change.now(source)))}
        words = words or {*map(_plain, re.findall(r"[A-Za-z]\w+", self._change.before(source)))}
        shared = ((len(words & names), len(names)) for names in self._definitions)
        return any(both and both >= _SHARED * min(own, len(words)) for both, own in shared)

    @cached_property
    def _definitions(self) -> list[set[str]]:
        found = map(_DEFINITION.findall, self._texts.values())
        return [{_plain(first or second) for first, second in pairs} for pairs in found]


def _may_generate(path: str) -> bool:
    return not (_MAKES_NOTHING.search(path) or (holds_pins(path) and not path.endswith(".py")))


def _modules(start: Path, suffixes: tuple[str, ...]) -> Iterator[Path]:
    pending = [start]
    for path in pending:
        if not path.is_dir():
            is_module = path.name.endswith(suffixes) and os.access(path, os.R_OK)
            if is_module and not _VERSION.fullmatch(path.stem):
                yield path
        elif len(pending) < _MAX_ENTRIES and _is_searched(path):
            pending += sorted(path.iterdir())


def _is_searched(folder: Path) -> bool:
    is_readable = os.access(folder, os.R_OK | os.X_OK) and not folder.is_symlink()
    return is_readable and not (_NOT_SEARCHED.fullmatch(folder.name) or is_environment(folder))


def _plain(word: str) -> str:
    """A generator may spell `unit_price` as `UnitPrice`."""
    return word.replace("_", "").replace("-", "").lower()


def _size(file: Path) -> int:
    return file.stat().st_size if file.is_file() else 0
