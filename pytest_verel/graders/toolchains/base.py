"""The base of the adapters for tools that are not Python packages."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from pytest_verel.bus.models import Suite
from pytest_verel.errors import ToolError
from pytest_verel.graders.external_programs import find, is_the_projects
from pytest_verel.graders.tool import ToolGrader
from pytest_verel.graders.workspace import Workspace


class ToolchainGrader(ToolGrader):
    """Runs `program` in each folder that holds one of `project_files`, or that `folders` names."""

    program: str
    project_files: Sequence[str]

    def projects(self, workspace: Workspace) -> list[Path]:
        if chosen := workspace.table.get("folders"):
            folders = [(workspace.folder / name).resolve() for name in chosen]
            if absent := [folder for folder in folders if not folder.is_dir()]:
                name = os.path.relpath(absent[0], workspace.folder)
                raise ToolError(f"there is no folder {name}")
            return folders
        names = self.project_files
        files = (workspace.root / path for path in workspace.files if is_the_projects(path))
        if not (folders := sorted({file.parent for file in files if file.name in names})):
            raise ToolError(f"the project has no {names[0]}, so there is nothing to check")
        return folders

    def settings_of(self, project: Path) -> Iterable[Path]:
        return (project / name for name in self.project_files)

    def command(self, workspace: Workspace, cwd: Path) -> list[str]:
        return [find(self.program, cwd, workspace.environ)]

    def suite(self, arguments: Sequence[str], files: Mapping[str, str]) -> Suite:
        return Suite(tool=self.program, arguments=[*arguments], files=dict(files))
