"""The project's own modules, by the names under which they are imported."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pytest_verel.graders.mutant_reports import product_code
from pytest_verel.graders.workspace import Workspace


@dataclass(frozen=True)
class Modules:
    #: By path.
    names: dict[str, str]
    #: The folders that they are imported from.
    roots: list[str]

    @classmethod
    def of(cls, workspace: Workspace, declared: Sequence[Path]) -> "Modules":
        usual = [*(root.resolve() for root in declared), workspace.folder / "src", workspace.folder]
        names, roots = {}, set()
        product = product_code(workspace)
        for path in (path for path in workspace.files if path in product):
            file = workspace.root / path
            root = _root_of(file, usual)
            parts = file.relative_to(root).with_suffix("").parts
            if all(part.isidentifier() for part in parts) and file.stem != "__main__":
                names[path] = ".".join(parts).removesuffix(".__init__")
                roots.add(str(root))
        return cls(names, sorted(roots))

    @property
    def packages(self) -> set[str]:
        return {name.partition(".")[0] for name in self.names.values()}


def _root_of(file: Path, usual: Sequence[Path]) -> Path:
    """Return the folder that the file is imported from."""
    for folder in file.parents:
        if folder in usual and not (folder / "__init__.py").exists():
            inner = [up for up in file.parents if up.is_relative_to(folder) and up.name == "src"]
            return next((up for up in inner if not (up / "__init__.py").exists()), folder)
    return next(folder for folder in file.parents if not (folder / "__init__.py").exists())
