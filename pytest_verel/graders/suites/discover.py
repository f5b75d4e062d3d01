"""Find the files that hold a language's tests."""

from collections.abc import Collection, Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from pytest_verel.bus.optional_graders import GO_TEST, NODE_TEST
from pytest_verel.graders.external_programs import is_the_projects
from pytest_verel.graders.suites import go, node
from pytest_verel.graders.suites.node_files import NodeFiles
from pytest_verel.graders.suites.suite import LanguageSuite
from pytest_verel.system import source
from pytest_verel.system.change import Change
from pytest_verel.system.inputs import Checkout
from pytest_verel.system.paths import lies_in

LANGUAGES = {NODE_TEST: node, GO_TEST: go}


def suite_of(
    name: str,
    checkout: Checkout,
    table: Mapping[str, Any],
    timeout: float,
    change: Change | None = None,
) -> LanguageSuite:
    folder, arguments = checkout.folder, [*table.get("args", ())]
    inputs = (checkout.root / path for path in checkout.inputs() if lies_in(path, checkout.prefix))
    paths = [file.relative_to(folder).as_posix() for file in inputs if file.is_file()]
    if name == GO_TEST:
        files = [str(folder / path) for path in _go_files(paths, table)]
        return LanguageSuite(name, files, arguments, timeout)

    manifests = {path: source.read_text(folder / path) for path in filter(_is_manifest, paths)}
    today = NodeFiles(folder, paths, manifests)
    if "files" in table:
        chosen = _matching(paths, table["files"])
    else:
        chosen = today.files()
        # Taking a file out of the script must not hide that it fails now.
        if old := _old_manifests(checkout, change, manifests):
            dropped = NodeFiles(folder, paths, manifests | old).files() - chosen
            chosen.update(filter(today.imports_tests, dropped))
    calls = {str(folder / path): today.calls(path) for path in sorted(chosen)}
    return LanguageSuite(name, [*calls], arguments, timeout, calls)


def _go_files(paths: Collection[str], table: Mapping[str, Any]) -> list[str]:
    folders = [Path(each).as_posix() for each in table.get("folders", ["."])]
    inside = (path for path in paths if any(lies_in(path, each) for each in folders))
    return [*filter(go.TEST_FILES.fullmatch, filter(is_the_projects, inside))]


def _matching(paths: Collection[str], patterns: Collection[str]) -> set[str]:
    return {path for path in paths if any(fnmatchcase(path, each) for each in patterns)}


def _is_manifest(path: str) -> bool:
    return Path(path).name == "package.json" and is_the_projects(path)


def _old_manifests(
    checkout: Checkout, change: Change | None, paths: Collection[str]
) -> dict[str, str]:
    """Return the base's text of those that the change edits."""
    repository, local = checkout.repository, {Path(checkout.prefix, p).as_posix(): p for p in paths}
    if not (repository and change and change.since and (edited := change.files & local.keys())):
        return {}
    entries = [entry for entry in repository.tree(change.since) if entry.path in edited]
    texts = map(source.decode, repository.blobs([entry.object_id for entry in entries]))
    return {local[entry.path]: text for entry, text in zip(entries, texts, strict=True)}
