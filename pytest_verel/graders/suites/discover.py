"""Find the files that hold a language's tests."""

from collections.abc import Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from pytest_verel.bus.optional import GO_TEST, NODE_TEST
from pytest_verel.graders.external_programs import is_the_projects
from pytest_verel.graders.suites import go, node
from pytest_verel.graders.suites.suite import LanguageSuite
from pytest_verel.system.inputs import Checkout
from pytest_verel.system.paths import lies_in

LANGUAGES = {NODE_TEST: node, GO_TEST: go}


def suite_of(
    name: str, checkout: Checkout, table: Mapping[str, Any], timeout: float
) -> LanguageSuite:
    inputs = (checkout.root / path for path in checkout.inputs() if lies_in(path, checkout.prefix))
    files = {file.relative_to(checkout.folder).as_posix(): file for file in inputs}
    folders = [Path(folder).as_posix() for folder in table.get("folders", ["."])]

    def holds_tests(path: str) -> bool:
        if "files" in table:
            return any(fnmatchcase(path, pattern) for pattern in table["files"])
        is_there = is_the_projects(path) and any(lies_in(path, folder) for folder in folders)
        return is_there and bool(LANGUAGES[name].TEST_FILES.fullmatch(path))

    chosen = [str(file) for path, file in files.items() if holds_tests(path) and file.is_file()]
    return LanguageSuite(name, chosen, [*table.get("args", ())], timeout)
