"""Check a `uv.lock` with the user's own uv, and with no network."""

import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from pytest_verel.errors import ToolError
from pytest_verel.graders.external_programs import find
from pytest_verel.graders.workspace import Workspace
from pytest_verel.messages.text import last_lines
from pytest_verel.system import toml_files
from pytest_verel.system.interpreters import project_python

_CHECK = ("lock", "--check", "--offline", "--verbose", "--color=never")
#: These would skip the check, aim it at another project, or silence the log.
_UNWANTED = ("UV_FROZEN", "UV_LOCKED", "UV_PROJECT", "UV_WORKING_DIR", "RUST_LOG")
#: Offline, uv seldom gets to its verdict on a stale lock. Its log says why it set out to resolve.
_REJECTED = re.compile(r"(?:Resolving despite|Ignoring) existing lockfile(?::| due to) (.*)")
_LOCKED = ("name", "version", "requires-python", "dependencies", "optional-dependencies")


class UvLock:
    def __init__(self, file: Path) -> None:
        self._folder = file.parent
        lock, root = (_read(each) for each in (file, self._folder / "pyproject.toml"))
        sources = (package.get("source", {}) for package in lock.get("package", ()))
        local = [
            s[key] for s in sources for key in ("editable", "virtual", "directory") if key in s
        ]
        members = (toml_files.tool_table(root, "uv") or {}).get("workspace", {}).get("members", ())
        manifests = [self._folder / name / "pyproject.toml" for name in (".", *local)]
        manifests += (f for glob in members for f in self._folder.glob(f"{glob}/pyproject.toml"))
        self._manifests = sorted({Path(os.path.normpath(f)) for f in manifests if f.is_file()})
        self.files = [file, self._folder / "uv.toml", *self._manifests]

    def declared(self) -> list[Any]:
        """Return what the lock is made from."""
        return [
            [
                [settings.get("project", {}).get(key) for key in _LOCKED],
                settings.get("dependency-groups"),
                toml_files.tool_table(settings, "uv"),
            ]
            for settings in map(_read, self._manifests)
        ]

    def why_stale(self, workspace: Workspace) -> str | None:
        """Raise `ToolError` if uv is missing, or cannot tell."""
        environ = {k: v for k, v in workspace.environ.items() if k not in _UNWANTED}
        workspace = replace(workspace, environ=environ)
        command = [find("uv", self._folder, environ), *_CHECK]
        # `.python-version` may name one that uv would have to download, and ours may be too old.
        for python in ([f"--python={project_python(environ)}"], []):
            finished = workspace.run([*command, *python], cwd=self._folder)
            if finished.returncode == 0:
                return None
            rejected = _REJECTED.search(finished.stderr)
            # Which index it uses depends on the machine.
            if rejected and not re.search(r"(?i)missing (remote|local) index", rejected[1]):
                return rejected[1]
            if not rejected and "needs to be updated" in finished.stderr:
                return "uv would change it"
        raise ToolError(last_lines(re.sub(r"(?m)^DEBUG .*", "", finished.stderr), 4))


def _read(file: Path) -> dict[str, Any]:
    return toml_files.parse(file, toml_files.read(file))
