"""Give each file the module name that the project's own imports know it by.

`mypy .` stops at two files with one name, such as two `conftest.py`, and at one file with two,
as in a package without `__init__.py`. Here a file's name follows from its base: the folder that
would be on `sys.path`.
"""

import re
import sys
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from pytest_verel.system.source import read_text

_CORE_MODULES = ("abc", "builtins", "collections", "sys", "types", "typing", "typing_extensions")
_IMPORT = re.compile(r"^[ \t]*(?:from +([\w.]+) +)?import +(\([^)]*|[^\n#]*)", re.MULTILINE)


@dataclass(frozen=True)
class Batch:
    """Files that one run of mypy can check together."""

    files: list[Path]
    #: Every base, with those of these files first.
    bases: list[Path]


def arrange(imports: Mapping[Path, set[str]], project: Path) -> list[Batch]:
    """`imports` has each file, with its `imports_of`."""
    files = imports.keys()
    everywhere = set().union(*imports.values())
    packages = {file.parent for file in files if file.stem == "__init__"}
    natural_base = cache(lambda folder: _natural_base(folder, packages, project))
    natural = _group({file: natural_base(file.parent) for file in files})
    bases = {project} | {
        _imported_base(base, members, project, imports, everywhere)
        for base, members in natural.items()
    }
    bases -= _dispensable(_by_nearest(files, bases), project, imports)
    return _pack(_by_nearest(files, bases), bases)


def unnameable_folders(files: Iterable[Path], project: Path) -> set[Path]:
    """Return folders like `my-scripts/` that hold a `types.py`, which would stop mypy."""
    return {
        file.parent
        for file in files
        if file.stem in _CORE_MODULES
        and not all(map(_is_importable, file.parent.relative_to(project).parts[-1:]))
    }


def imports_of(file: Path) -> list[str]:
    """Each dotted name that the file imports, and each of its prefixes."""
    names: set[str] = set()
    for module, listed in _IMPORT.findall(read_text(file)):
        for name in re.findall(r"[\w.]+|\*", listed):
            parts = (f"{module.removesuffix('.')}.{name}" if module else name).split(".")
            names.update(".".join(parts[:end]) for end in range(1, len(parts) + 1))
    return sorted(names)


def _natural_base(start: Path, packages: Collection[Path], project: Path) -> Path:
    """The folder above a folder's outermost package, as mypy and pytest both see it."""
    base = start
    for folder in (start, *start.parents):
        if not folder.is_relative_to(project) or not _is_importable(folder.name):
            break
        if folder in packages:
            base = folder.parent
    return base


def _imported_base(
    base: Path,
    members: Collection[Path],
    project: Path,
    imports: Mapping[Path, set[str]],
    everywhere: set[str],
) -> Path:
    """Return a folder higher up if imports show that `base` is itself a package."""
    tops = _top_names(base, members)
    for above in reversed([up for up in base.parents if up.is_relative_to(project)]):
        package = ".".join(base.relative_to(above).parts)
        if any(f"{package}.{top}" in everywhere for top in tops):
            return above
    loose = (imports[file] for file in members if file.parent == base)
    if _is_importable(base.name) and any("" in names for names in loose):  # a relative import
        return base.parent
    return base


def _dispensable(
    groups: Mapping[Path, list[Path]], project: Path, imports: Mapping[Path, set[str]]
) -> set[Path]:
    """Return the bases whose names clash, and whose files nothing imports by those names."""
    tops = {base: _top_names(base, members) for base, members in groups.items()}
    taken = Counter([*sys.stdlib_module_names, *(top for names in tops.values() for top in names)])
    return {
        base
        for base, members in groups.items()
        if project in base.parents
        and all(map(_is_importable, base.relative_to(project).parts))
        and any(taken[top] > 1 for top in tops[base])
        and not any(_imports_sibling(file, base, tops[base], imports[file]) for file in members)
        and not any(file.stem == "__init__" for file in members)
    }


def _pack(groups: Mapping[Path, list[Path]], bases: set[Path]) -> list[Batch]:
    """Fill as few runs as possible, none with two modules of one name."""
    runs: list[tuple[set[str], list[Path]]] = []
    for base, members in sorted(groups.items()):
        names = {_module(file, base) for file in members}
        run = next((run for run in runs if run[0].isdisjoint(names)), None)
        if run is None:
            runs.append(run := (set(), []))
        run[0].update(names)
        run[1].append(base)
    return [
        Batch([file for base in own for file in groups[base]], own + sorted(bases.difference(own)))
        for _, own in runs
    ]


def _imports_sibling(file: Path, base: Path, tops: set[str], imported: set[str]) -> bool:
    return bool(imported & tops - sys.stdlib_module_names - _top_names(base, [file]))


def _by_nearest(files: Collection[Path], bases: Collection[Path]) -> dict[Path, list[Path]]:
    nearest = cache(lambda folder: next(up for up in (folder, *folder.parents) if up in bases))
    return _group({file: nearest(file.parent) for file in files})


def _group(base_of: Mapping[Path, Path]) -> dict[Path, list[Path]]:
    groups = defaultdict(list)
    for file, base in base_of.items():
        groups[base].append(file)
    return groups


def _module(file: Path, base: Path) -> str:
    return ".".join([*file.parts[len(base.parts) : -1], file.stem]).removesuffix(".__init__")


def _top_names(base: Path, files: Iterable[Path]) -> set[str]:
    return {_module(file, base).partition(".")[0] for file in files}


def _is_importable(name: str) -> bool:
    return name.removesuffix("-stubs").isidentifier()
