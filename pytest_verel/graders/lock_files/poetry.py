"""Check a `poetry.lock` as `poetry check --lock` does: by its hash of the declared dependencies.

Poetry is seldom installed where the tests run, and takes over a second to start.
"""

import json
import re
from pathlib import Path
from typing import Any

from pytest_verel.bus.digests import sha256
from pytest_verel.errors import ToolError
from pytest_verel.graders.workspace import Workspace
from pytest_verel.system import toml_files

_OF_THE_PROJECT = ("requires-python", "dependencies", "optional-dependencies")
_OF_POETRY = ("dependencies", "source", "extras", "dev-dependencies")


class PoetryLock:
    def __init__(self, file: Path) -> None:
        self.files = [file, file.with_name("pyproject.toml")]
        self._lock, self._settings = (toml_files.parse(f, toml_files.read(f)) for f in self.files)
        writer = re.match(rb".*Poetry (\d+)\.(\d+)", toml_files.read(file))
        self._version = (int(writer[1]), int(writer[2])) if writer else (1, 0)

    def declared(self, *, project: bool = True, groups: bool = True) -> dict[str, Any]:
        """Return what Poetry hashes. It reads `[project]` since 2.0, and groups since 2.3."""
        table = self._settings.get("project", {}) if project else {}
        standard = {
            "project": {key: table[key] for key in _OF_THE_PROJECT if key in table},
            "dependency-groups": groups and self._settings.get("dependency-groups"),
        }
        standard = {key: value for key, value in standard.items() if value}
        poetry = toml_files.tool_table(self._settings, "poetry") or {}
        own = {key: poetry[key] for key in (*_OF_POETRY, "group") if key in poetry}
        return standard | {"tool": {"poetry": own}} if standard else dict.fromkeys(_OF_POETRY) | own

    def why_stale(self, workspace: Workspace) -> str | None:
        is_poetrys = toml_files.tool_table(self._settings, "poetry") is not None
        if not is_poetrys and self.files[0].with_name("uv.lock").exists():
            return None  # it was left behind when the project moved to uv
        as_written = self.declared(project=self._version >= (2, 0), groups=self._version >= (2, 3))
        texts = (json.dumps(each, sort_keys=True) for each in (self.declared(), as_written))
        if self._lock.get("metadata", {}).get("content-hash") in [
            sha256(t.encode()) for t in texts
        ]:
            return None
        if self._version >= (3, 0):
            raise ToolError("this version of Poetry may hash the dependencies in another way")
        return "it was made for other dependencies than pyproject.toml has"
