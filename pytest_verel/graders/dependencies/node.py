"""Placeholders for tsc: for the packages that the change pins anew, and the modules it regenerates.

An empty file will do. tsc complains of each import from it, and gives the names any type.
"""

import json
import re
from contextlib import suppress
from pathlib import PurePosixPath

from pytest_verel.graders.dependencies.changed_files import ChangedFiles
from pytest_verel.graders.dependencies.generated import regenerated
from pytest_verel.graders.dependencies.placeholders import Placeholders

_PINS = re.compile(r"package(-lock)?\.json|npm-shrinkwrap\.json|yarn\.lock|pnpm-lock\.yaml")
_LOCKED = re.compile(r"""^ {0,2}["'/]*((?:@[\w.-]+/)?[\w.-]+)@(.*:(?:\n +version.*)?)""", re.M)
_TYPES = (".ts", ".tsx", ".mts", ".cts")


def placeholders(change: ChangedFiles) -> Placeholders:
    root, replaced = change.checkout.root, regenerated(change, _TYPES)
    for file in map(PurePosixPath, filter(change.is_near, change.paths)):
        if _PINS.fullmatch(file.name) and (before := change.before(str(file))):
            names = {name for name, _ in _pins(before) ^ _pins(change.now(str(file)))}
            for name in names - {"typescript"}:  # which checks the base too
                folders = (root / up / "node_modules" / name for up in file.parents)
                found = [each for folder in folders for each in folder.glob("**/*.d.*ts")]
                replaced[name] = [each.relative_to(root).as_posix() for each in found]
    names = {name for name, files in replaced.items() if files}
    return Placeholders(sorted(names), {file: "" for name in names for file in replaced[name]})


def _pins(text: str) -> set[tuple[str, str]]:
    with suppress(ValueError, AttributeError):
        document = json.loads(text)
        tables = (table for key, table in document.items() if key.lower().endswith("dependencies"))
        asked = {(name, str(version)) for table in tables for name, version in table.items()}
        locked = (each for each in document.get("packages", {}).items() if each[0])
        return asked | {
            (path.rpartition("node_modules/")[2], str(entry.get("version")))
            for path, entry in locked
        }
    return set(_LOCKED.findall(text))
