"""Find the project that a command means, when it is run somewhere inside one."""

import os
from dataclasses import replace
from pathlib import Path

from pytest_verel.errors import VerelError
from pytest_verel.receipts.names import DEFAULT_FOLDER
from pytest_verel.receipts.secret_variables import without_secrets
from pytest_verel.system.git import Repository
from pytest_verel.system.inputs import Checkout
from pytest_verel.system.paths import TEST_FOLDERS
from verel_hooks.project.errors import existing

PathLike = str | os.PathLike[str]
SIGNS = ("pytest.toml", "pytest.ini", "tox.ini", "setup.cfg", "setup.py", DEFAULT_FOLDER)


def project_at(repo: Path) -> Checkout:
    """Return the nearest folder with project settings, from here up, or else the git root."""
    checkout = Checkout.at(existing(repo), without_secrets(os.environ))
    return replace(checkout, folder=next(filter(_is_project, checkout.upwards()), checkout.root))


def repository_of(checkout: Checkout) -> Repository:
    if checkout.repository is None:
        raise VerelError(f"this needs git, and {checkout.folder} is in no repository")
    return checkout.repository


def optional_path(given: PathLike | None) -> Path | None:
    return None if given is None else Path(given)


def _is_project(folder: Path) -> bool:
    signs = () if folder.name in TEST_FOLDERS else SIGNS
    return any((folder / name).exists() for name in ("pyproject.toml", *signs))
