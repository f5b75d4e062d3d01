"""Which folder is the project. It is usually pytest's rootdir."""

import os
from pathlib import Path

from pytest_verel.messages.pytest_session import PytestSession
from pytest_verel.system.inputs import Checkout
from pytest_verel.system.paths import TEST_FOLDERS, is_test


def member_of(session: PytestSession) -> Path | None:
    """Return the monorepo package that this run is limited to, if all share one rootdir."""
    here, options = session.here.resolve(), session.options
    rootdir = session.rootdir.resolve()
    between = (up for up in (here, *here.parents) if rootdir in up.parents)
    member = next(filter(_is_package, between), None)
    if (
        member is None
        or member.name in TEST_FOLDERS
        or options["rootdir"]
        or options["inifilename"]
    ):
        return None
    if not all((here / path).resolve().is_relative_to(member) for path in options["file_or_dir"]):
        return None
    checkout = Checkout.at(rootdir, os.environ)
    tests = (checkout.root / path for path in checkout.inputs() if _holds_tests(path))
    sides = {member in file.parents for file in tests if rootdir in file.parents}
    return member if sides == {True, False} else None


def checkout_of(rootdir: Path) -> Checkout:
    """Return the project for a rootdir. If that is `tests/`, the project is its parent."""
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


def _holds_tests(path: str) -> bool:
    return path.endswith(".py") and is_test(path) and not path.endswith("conftest.py")
