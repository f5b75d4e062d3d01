"""Split a change into code and harness: tests, their helpers and data, and pytest's settings."""

import ast
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import cache, cached_property
from glob import iglob
from pathlib import Path, PurePosixPath

from pytest_verel.graders.integrity import doctests
from pytest_verel.graders.integrity.file_versions import NOW, Version, Versions
from pytest_verel.messages.pytest_session import PytestSession
from pytest_verel.system import pytest_settings, toml_files
from pytest_verel.system.paths import lies_in, relative

_TEST_FOLDER = re.compile(
    r"(\w+[_-])?(tests?|specs?)|tests?[_-]\w+|testing|(unit|smoke)tests?|testsuite"
    r"|e2e|integration|functional|acceptance"
)
_DATA_FOLDER = re.compile(r"test_?(data|files)|_*snapshots_*|cassettes|goldens?")
_EXPECTED = re.compile(r"golden|expected|snapshot|approved|\.(ambr|out|stdout|stderr)$")
_DATA = (".json", ".jsonl", ".yaml", ".yml", ".csv", ".tsv", ".xml", ".txt", ".golden", ".snap")
_DOCUMENTS = (
    ".md",
    ".rst",
    ".html",
    ".svg",
    ".png",
    ".jpg",
    ".pdf",
    ".eml",
    ".ics",
    ".bin",
    ".log",
)
_SERVED = {"templates", "static", "locale"}
_HELPER = re.compile(r".*(test|helper|fixture|factor(y|ies)|assert|support|check|mock|fake).*")
_TESTS_SOMETHING = re.compile(r"^\s*(assert\b|(import|from) (pytest|unittest)\b)", re.MULTILINE)
_REQUIREMENTS = re.compile(r"[^/]*\.lock|(requirements/|requirements|.*-requirements).*")
#: Files that make no difference to how the tests run.
_IRRELEVANT = re.compile(
    r"\.(git|pre-commit|readthedocs).*|(docs?|changes?(log)?(\.d)?)/.*\.(md|rst|txt|png|svg)"
    r"|[^/]*\.(md|rst|lock)|[A-Z]+(\.txt)?|\.?(pyproject|ruff|mypy|tox|setup|verel-waivers)\.(toml|ini|cfg)"
    r"|(requirements/|requirements|.*-requirements).*|Makefile|MANIFEST\.in"
)


@dataclass(frozen=True)
class Conventions:
    """What the session's pytest takes for a test. Paths start at the repository's root."""

    file_patterns: Sequence[str]
    function_patterns: Sequence[str]
    testpaths: Sequence[str]
    doctest_modules: bool
    doctest_patterns: Sequence[str]
    settings_file: str | None
    #: The files in which it found tests.
    collected: Collection[str]
    #: The project's modules that it loaded by `-p` or `pytest_plugins`.
    plugins: Collection[str] = ()

    @classmethod
    def of(cls, pytest: PytestSession, root: Path, test_files: set[str]) -> "Conventions":
        patterns = pytest.ini("testpaths")
        found = (name for p in patterns for name in iglob(p, root_dir=pytest.rootdir))  # noqa: PTH207
        has_doctests = bool(pytest.options.get("doctestmodules"))
        return cls(
            pytest.ini("python_files"),
            pytest.ini("python_functions"),
            [*filter(None, (relative(pytest.rootdir / name, root) for name in found))],
            has_doctests,
            pytest.options.get("doctestglob") or ["test*.txt"],
            relative(pytest.inifile, root) if pytest.inifile else None,
            {path for path in test_files if not (has_doctests and path.endswith(".py"))},
            {*filter(None, (relative(file, root) for file in pytest.plugin_files()))},
        )

    def names_a_test(self, function: str) -> bool:
        patterns = ("test", *self.function_patterns)  # unittest's, whatever the settings say
        return any(function.startswith(p) or fnmatch(function, p) for p in patterns)


class SplitChange:
    def __init__(self, versions: Versions, conventions: Conventions) -> None:
        self.versions, self.conventions = versions, conventions
        self.is_test_file = cache(self._is_test_file)
        self.is_harness = cache(self._is_harness)
        changed = sorted(versions.changed)
        #: The files in which pytest's settings changed.
        self.settings = [path for path in changed if self._changes_settings(path)]
        #: The other changed files, of the harness and of the code.
        self.harness = [p for p in changed if self.is_harness(p) and not self._holds_settings(p)]
        self.code = [path for path in changed if not self.is_harness(path)]

    @cached_property
    def behaviour_may_differ(self) -> bool:
        """Whether a test could do anything else with this change than it did without."""
        return any(map(self._matters, self.code)) or any(map(self._changes_packages, self.code))

    @cached_property
    def logic(self) -> list[str]:
        """The changed files of the code that a test could notice."""
        return [*filter(self._matters, self.code)] or [*filter(self._changes_packages, self.code)]

    @cached_property
    def documented(self) -> list[str]:
        """The changed modules whose doctests belong to the harness."""
        if not (self.conventions.doctest_modules or self.settings):
            return []
        texts = self.versions.text
        modules = (path for path in self.code if path.endswith(".py"))
        return [p for p in modules if any(">>>" in texts(version, p) for version in Version)]

    def modules(self, version: Version) -> list[str]:
        """All Python files of the harness."""
        files = self.versions.files(version)
        return sorted(path for path in files if path.endswith(".py") and self.is_harness(path))

    def _is_test_file(self, path: str) -> bool:
        name, conventions = PurePosixPath(path).name, self.conventions
        if not name.endswith(".py"):
            is_doctest = any(fnmatch(name, pattern) for pattern in conventions.doctest_patterns)
            return path in conventions.collected or (is_doctest and self._contains(path, ">>>"))
        patterns = {"test_*.py", "*_test.py", *conventions.file_patterns} - {"*.py"}
        if any(fnmatch(name, p) or fnmatch(path, f"*/{p}") for p in patterns):
            return path in conventions.collected or self._contains(path, r"\b[tT]est|\bassert")
        return "*.py" in conventions.file_patterns and self._contains(path, r"\bdef test")

    def _is_harness(self, path: str) -> bool:
        file = PurePosixPath(path)
        if file.name == "conftest.py" or path in self.conventions.plugins:
            return True
        if not lies_in(path, self.versions.prefix):
            return False
        if any(lies_in(path, folder) for folder in self._test_folders) or self.is_test_file(path):
            return True
        if any(map(_DATA_FOLDER.fullmatch, file.parts[:-1])):
            return True
        if path not in self.versions.changed:  # both versions have the same, so it matters little
            return False
        if file.suffix == ".py":
            may_help = _HELPER.fullmatch(file.stem) and self._contains(path, _TESTS_SOMETHING)
            imported = rf"(import|from) [\w., (]*\b{re.escape(file.stem)}\b"
            return bool(may_help) and self._only_tests_contain(imported, path)
        if _EXPECTED.search(self._local(path)):  # its name may be put together from a row's id
            names = {file.name, file.parent.name} - {""}
            if any(self._only_tests_contain(rf"""['"/]{re.escape(n)}['"/]""", path) for n in names):
                return True
        return not _IRRELEVANT.fullmatch(self._local(path)) and self._is_test_data(path)

    def _is_test_data(self, path: str) -> bool:
        """Whether only tests name the file, or its folder. A framework may load a package's."""
        file, local = PurePosixPath(path), PurePosixPath(self._local(path))
        name = rf"\b{re.escape(file.name)}\b"
        if file.suffix in _DATA and self._only_tests_contain(name, path):
            return True
        is_in_package = any(self.versions.has(NOW, f"{up}/__init__.py") for up in file.parents)
        if is_in_package or file.suffix not in (*_DATA, *_DOCUMENTS) or _SERVED & {*local.parts}:
            return False
        folders = (rf"""['"/]{re.escape(folder)}['"/]""" for folder in local.parts[:-1])
        return self._only_tests_contain("|".join([name, *folders]), path)

    @cached_property
    def _test_files(self) -> list[str]:
        files = self.versions.files(NOW) | self.versions.changed
        inside = (path for path in files if lies_in(path, self.versions.prefix))
        return [path for path in inside if path.endswith(".py") and self.is_test_file(path)]

    @cached_property
    def _test_folders(self) -> set[str]:
        """`pkg/testing` is one only if it holds tests, and `src` is none though it may."""
        holders = {folder for path in self._test_files for folder in PurePosixPath(path).parents}
        prefix = self.versions.prefix
        return {
            str(folder)
            for folder in holders
            if lies_in(str(folder), prefix) and str(folder) != prefix
            if _TEST_FOLDER.fullmatch(folder.name.lower()) or self._is_mostly_tests(str(folder))
        }

    def _is_mostly_tests(self, folder: str) -> bool:
        if folder not in self.conventions.testpaths:
            return False
        files = (path for path in self.versions.files(NOW) if lies_in(path, folder))
        modules = [p for p in files if re.search(r"(?<!__init__)(?<!conftest)\.py$", p)]
        return 3 * sum(map(self.is_test_file, modules)) >= 2 * len(modules)

    def _only_tests_contain(self, pattern: str, about: str) -> bool:
        modules = (p for p in self.versions.files(NOW) if p.endswith(".py") and p != about)
        users = [path for path in modules if self._contains(path, pattern)]
        return bool(users) and all(
            self.is_test_file(path)
            or path.endswith("conftest.py")
            or any(lies_in(path, folder) for folder in self._test_folders)
            for path in users
        )

    def _contains(self, path: str, pattern: str | re.Pattern[str]) -> bool:
        return any(re.search(pattern, self.versions.text(version, path)) for version in Version)

    def _holds_settings(self, path: str) -> bool:
        is_usual = PurePosixPath(path).name in pytest_settings.FILES
        folder = str(PurePosixPath(path).parent)
        is_read = lies_in(self.versions.prefix, folder) or folder in self._test_folders
        return (is_usual and is_read) or path == self.conventions.settings_file

    def _changes_settings(self, path: str) -> bool:
        if not self._holds_settings(path):
            return False
        old, new = (
            pytest_settings.read(path, self.versions.text(version, path))
            if self.versions.has(version, path)
            else None
            for version in Version
        )
        return old != new

    def _matters(self, path: str) -> bool:
        if _IRRELEVANT.fullmatch(self._local(path)):
            return False
        if not (path.endswith(".py") and all(self.versions.has(v, path) for v in Version)):
            return True
        old, new = (doctests.without_examples(self.versions.text(v, path)) for v in Version)
        return old is None or new is None or ast.dump(old) != ast.dump(new)

    def _changes_packages(self, path: str) -> bool:
        if self._local(path) != "pyproject.toml":
            return bool(_REQUIREMENTS.fullmatch(self._local(path)))
        with suppress(ValueError):  # which is for pytest to report
            old, new = (toml_files.loads(self.versions.text(v, path)) for v in Version)
            was, now = (each.get("project", {}).get("dependencies") for each in (old, new))
            return bool(was != now)
        return False

    def _local(self, path: str) -> str:
        return path.removeprefix(self.versions.prefix + "/")
