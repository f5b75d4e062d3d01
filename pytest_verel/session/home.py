"""Which folder is the project. It is usually pytest's rootdir."""

import os
from pathlib import Path

import pytest

from pytest_verel.system.inputs import Checkout
from pytest_verel.system.paths import TEST_FOLDERS, is_test


def rootdir_of(config: pytest.Config) -> Path:
    """`-c` moves the rootdir to that file's folder, even if it is `/dev`."""
    here, options = config.invocation_params.dir, config.known_args_namespace
    starts = [here, *(here / path for path in options.file_or_dir)]
    astray = not any(start.resolve().is_relative_to(config.rootpath.resolve()) for start in starts)
    return here if options.inifilename and not options.rootdir and astray else config.rootpath


def member_around(here: Path, rootdir: Path) -> Path | None:
    """The package of a monorepo that pytest was started in, where all share pytest's settings."""
    here, rootdir = here.resolve(), rootdir.resolve()
    between = (up for up in (here, *here.parents) if rootdir in up.parents)
    member = next(filter(_is_package, between), None)
    if member is None or member.name in TEST_FOLDERS:
        return None
    checkout = Checkout.at(rootdir, os.environ)
    modules = (checkout.root / p for p in checkout.inputs() if p.endswith(".py") and is_test(p))
    others = (file for file in modules if rootdir in file.parents and member not in file.parents)
    return member if any(file.name != "conftest.py" for file in others) else None


def checkout_of(rootdir: Path) -> Checkout:
    """A `pytest.ini` in `tests/` makes that the rootdir, but the project is the folder above."""
    checkout = Checkout.at(rootdir, os.environ)
    below_root = checkout.upwards()[:-1] if checkout.repository else [checkout.folder]
    for folder in below_root:
        if (folder / "pyproject.toml").exists():
            break
        if folder.name in TEST_FOLDERS:
            return Checkout.at(folder.parent, os.environ)
    return checkout


def _is_package(folder: Path) -> bool:
    return any((folder / name).is_file() for name in ("pyproject.toml", "setup.py"))
