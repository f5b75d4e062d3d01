"""Placeholders for mypy: for packages that the change pins anew, and modules it regenerates."""

import re
from collections.abc import Collection, Iterator
from importlib import metadata
from pathlib import Path, PurePosixPath

from pytest_verel.graders.dependencies.changed_files import ChangedFiles
from pytest_verel.graders.dependencies.generated import regenerated
from pytest_verel.graders.dependencies.pins import (
    Pins,
    canonical,
    exactly,
    holds_pins,
    is_lock,
    read_pins,
)
from pytest_verel.graders.dependencies.placeholders import Placeholders
from pytest_verel.system.project_interpreter import project_interpreter

_BLANK = "from typing import Any\n\ndef __getattr__(name: str) -> Any: ...\n"
_SUFFIXES = (".py", ".pyi")
_STUBS = re.compile(r"^types-|-stubs$")
_RULES_ABOUT_ANY = ("unused-ignore", "no-any-return", "untyped-decorator", "misc")


def placeholders(change: ChangedFiles) -> Placeholders:
    packages = {name: files for name in _repinned(change) if (files := _stub_files(name))}
    ignored = regenerated(change, _SUFFIXES)
    stubs = [file for files in packages.values() for file in files]
    modules = {file.partition("-stubs/")[0] for file in stubs}
    return Placeholders(
        sorted([*packages, *ignored]),
        {file: _BLANK for files in ignored.values() for file in files},
        dict.fromkeys(stubs, _BLANK),
        _RULES_ABOUT_ANY,
        sorted(modules.union(PurePosixPath(path).stem for path in ignored)),
    )


def _repinned(change: ChangedFiles) -> set[str]:
    """Return the packages that the base may have had another version of, or that are gone."""
    paths = [path for path in change.paths if holds_pins(path) and change.is_near(path)]
    if not paths:
        return set()
    others = [p for p in change.inputs if holds_pins(p) and change.is_near(p) and p not in paths]
    if not any(is_lock(path) and change.before(path) for path in [*paths, *others]):
        paths = [path for path in paths if not is_lock(path)]  # the first only records what is
    before, now = (read_pins((p, text(p)) for p in paths) for text in (change.before, change.now))
    same = read_pins((path, change.now(path)) for path in others)
    on_base = {name: {*before.get(name, ()), *same.get(name, ())} for name in {*before, *same}}

    def has_moved(name: str) -> bool:
        is_asked_for = name in now or name in same
        if not _installed(name):
            return not is_asked_for
        is_new_stubs = name not in on_base and bool(_STUBS.search(name))
        differs = (before.get(name, set()) ^ now.get(name, set())) - {""}
        return is_asked_for and bool(differs or is_new_stubs) and not _is_as_pinned(name, on_base)

    return _with_requirements([*filter(has_moved, {*before, *now})], on_base)


def _with_requirements(names: list[str], on_base: Pins) -> set[str]:
    """A new version may have brought new versions of what it requires."""
    for name in names:
        for line in getattr(_installed(name), "requires", None) or ():
            required = canonical(re.split(r"[^\w.-]", line)[0])
            is_there = "extra" not in line.partition(";")[2] and _installed(required)
            if is_there and required not in names and not _is_as_pinned(required, on_base):
                names.append(required)
    return set(names)


def _is_as_pinned(name: str, pins: Pins) -> bool:
    exact = {each for each in pins.get(name, ()) if re.fullmatch(r"==[^*,]+|@.*", each)}
    package = _installed(name)
    return package is not None and exact == {exactly(package.version)}


def _installed(name: str) -> metadata.Distribution | None:
    found = metadata.distributions(name=name, path=[*project_interpreter().path])
    return next(iter(found), None) if name else None


def _stub_files(name: str) -> list[str]:
    """Lay it out as `NAME-stubs`, which mypy prefers to all but the project's own files."""
    package = _installed(name)
    if package is None:
        return [f"{top}-stubs/__init__.pyi" for top in _likely_modules(name)]
    files = [PurePosixPath(file) for file in package.files or () if file.suffix in _SUFFIXES]
    if not any(file.parts[0].removesuffix("-stubs").isidentifier() for file in files):
        tops = (package.read_text("top_level.txt") or "").split() or _likely_modules(name)
        files += [file for top in tops for file in _files_on_path(top)]  # as when it is editable
    read = {top for top in {file.parts[0] for file in files} if _is_read_by_mypy(top)}
    stubs = set()
    for top, *rest in (file.with_suffix(".pyi").parts for file in files if file.parts[0] in read):
        stubs.add(f"{top.removesuffix('-stubs')}-stubs/{'/'.join(rest)}")
    return sorted(stubs)


def _likely_modules(name: str) -> Collection[str]:
    """Guess them, for a package that does not say."""
    plain = _STUBS.sub("", name)
    guesses = {plain, re.sub(r"^(python-|py-?)|-python$", "", plain)}
    return sorted(guess.replace("-", "_") for guess in guesses if guess)


def _files_on_path(top: str) -> Iterator[PurePosixPath]:
    for folder in map(Path, project_interpreter().path):
        files = (file for file in (folder / top).rglob("*.py*") if file.suffix in _SUFFIXES)
        yield from (PurePosixPath(file.relative_to(folder).as_posix()) for file in files)


def _is_read_by_mypy(top: str) -> bool:
    """It is not if it has no `py.typed`, or if another package has its stubs."""
    if top.endswith("-stubs"):
        return True
    folders = [Path(folder, top) for folder in project_interpreter().path if top.isidentifier()]
    has_stubs = any(Path(f"{folder}-stubs").is_dir() for folder in folders)
    return not has_stubs and any(any(folder.rglob("py.typed")) for folder in folders)
