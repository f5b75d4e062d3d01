"""Which Python files are the product, and which are tests, migrations or tooling.

A folder's name counts only outside a package, and only if the product does not import from it.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from functools import cache, cached_property
from pathlib import PurePosixPath

from pytest_verel.system.paths import is_migration, is_test, lies_in

_INSTALLED = re.compile(r"\.?venv|\.env|\.eggs|site-packages|node_modules")
_TESTS = r"(\w+[_-])?tests?|tests?[_-]\w+|(unit|smoke|load)tests?|testing|e2e([_-]\w+)?"
_APART = re.compile(
    r"test(ing)?|e2e|examples?|scripts?|benchmarks?|docs?|migrations|build|dist|env"
)
#: A product's package may have one of these names too, so they need another sign.
_MAY_HOLD_TESTS = re.compile(rf"{_TESTS}|integration|functional|acceptance|smoke|browser|qa")
_MAY_BE_TOOLING = re.compile(
    rf"{_TESTS}|bench|(dev_?)?tool(s|ing)|bin|ci|dev|deploy|ops|perf(ormance)?|profiling"
    r"|load([_-]?testing)?|locust(files)?|stress|demos?|samples?|docs_src"
)
_TOOL_FILE = re.compile(r"setup|manage|(nox|fab)file|dodo|hatch_build")
_ENTRY_POINTS = frozenset({"main", "__main__", "app", "cli", "server"})
_PROGRAM = re.compile(
    r"""\A#!|^if __name__ == ["']__main__|^(from|import) (pytest|locust|behave)\b""", re.MULTILINE
)
_IMPORT = re.compile(r"^[ \t]*(?:from[ \t]+([\w.]+)[ \t]+)?import\b *(\([^)]*|.*)", re.MULTILINE)


class ProductCode:
    """`path in ProductCode(...)`, for a path from the root. Imports are read only if needed."""

    def __init__(
        self, files: Collection[str], read: Callable[[str], str], prefix: str = "."
    ) -> None:
        """`prefix` is the project folder."""
        self._prefix = prefix
        self.modules = frozenset(p for p in files if p.endswith(".py") and lies_in(p, prefix))
        self.text, self._is_apart = cache(read), cache(self._is_folder_apart)

    def __contains__(self, path: str) -> bool:
        if not (path.endswith(".py") and lies_in(path, self._prefix)) or _is_any_test(path):
            return False
        is_hidden = any(name.startswith(".") for name in self._local(path).split("/"))
        return self.ships(path) and not (is_hidden or self._runs_by_itself(path))

    def ships(self, path: str) -> bool:
        """Whether the file lies outside the folders of tests, tooling and installed packages."""
        return not any(map(self._is_apart, self._folders(path)))

    def _is_folder_apart(self, folder: str) -> bool:
        name = posixpath.basename(folder)
        if name == "tests" or _INSTALLED.fullmatch(name):
            return True
        is_named_so = (
            (_MAY_HOLD_TESTS.fullmatch(name) and self._holds_tests(folder))
            or (_APART.fullmatch(name) and not self._is_in_package(folder))
            or (_MAY_BE_TOOLING.fullmatch(name) and not self._is_source(f"{folder}/"))
        )
        is_django_app = f"{folder}/apps.py" in self.modules  # only a string names it
        return bool(is_named_so) and not is_django_app and not self._is_used(folder)

    def _runs_by_itself(self, path: str) -> bool:
        """Whether it is a migration, a tool's own file, or a script outside the package."""
        stem, text = PurePosixPath(path).stem, self.text(path)
        if is_migration(path, text):
            return not self._is_used(path.removesuffix(".py"))
        if _TOOL_FILE.fullmatch(stem):
            return not (self._is_in_package(path) or self._is_used(path.removesuffix(".py")))
        is_program = _PROGRAM.search(text) or not stem.isidentifier()
        if not is_program or stem in _ENTRY_POINTS or self._is_source(path):
            return False
        return not self._holds_modules(posixpath.dirname(path))

    def _holds_modules(self, folder: str) -> bool:
        """Whether the product's modules lie loose in this folder, and not in a package."""
        if (folder or ".") == self._prefix:
            packages = (path for path in self.modules if path.endswith("/__init__.py"))
            if not any(map(self.ships, packages)):
                return True
        loose = {path for path in self.modules if posixpath.dirname(path) == folder}
        importers = (self._importers(path.removesuffix(".py"), by_tests=True) for path in loose)
        return any(is_test(path) or path not in loose for paths in importers for path in paths)

    def _holds_tests(self, folder: str) -> bool:
        """A `tests` folder inside it does not count, since a package may have one."""
        inside = (path.removeprefix(folder) for path in self.modules if lies_in(path, folder))
        return any(_is_any_test(path) for path in inside if "/tests/" not in path)

    def _is_source(self, path: str) -> bool:
        return "src" in self._local(path).split("/") or self._is_in_package(path)

    def _is_in_package(self, path: str) -> bool:
        """A package may lack an `__init__.py`. Then only its being imported shows it."""
        folders = self._folders(path)
        if any(f"{folder}/__init__.py" in self.modules for folder in folders):
            return True
        return any(any(self._importers(folder, by_tests=True)) for folder in folders)

    def _is_used(self, folder: str) -> bool:
        return any(self._importers(folder, by_tests=False))

    def _importers(self, place: str, *, by_tests: bool) -> Iterator[str]:
        """Yield the modules that import from a folder or module, and are not inside it."""
        names = place.split("/")
        for start in range(len(names)):
            for path in self._imports.get(".".join(names[start:]), ()):
                folders = [*map(posixpath.basename, self._folders(path))]
                is_aside = is_test(path) or any(
                    _APART.fullmatch(name) or _MAY_BE_TOOLING.fullmatch(name) for name in folders
                )
                if not lies_in(path, place) and (by_tests or not is_aside):
                    yield path

    @cached_property
    def _imports(self) -> dict[str, set[str]]:
        """The modules that import each dotted name. Parsing them all would take too long."""
        found = defaultdict(set)
        for path in self.modules:
            for package, listed in _IMPORT.findall(self.text(path)):
                for name in re.findall(r"(?:^|[(,])\s*([\w.*]+)", listed):
                    names = [*filter(None, f"{package}.{name}".split("."))]
                    if package.startswith("."):
                        names[:0] = _above(path, package)
                    for end in range(len(names)):
                        found[".".join(names[: end + 1])].add(path)
        return found

    def _folders(self, path: str) -> list[str]:
        """Those that hold the path, from the outermost, below the project folder."""
        ends = (slash.start() for slash in re.finditer("/", path))
        return [path[:end] for end in ends if end >= len(path) - len(self._local(path))]

    def _local(self, path: str) -> str:
        return path.removeprefix(f"{self._prefix}/")


def _is_any_test(path: str) -> bool:
    """Also one that is named so that pytest passes it by."""
    return is_test(path) or bool(re.match(r"e2e_test|locustfile", posixpath.basename(path)))


def _above(path: str, relative_import: str) -> list[str]:
    level = len(relative_import) - len(relative_import.lstrip("."))
    return path.split("/")[:-level]
