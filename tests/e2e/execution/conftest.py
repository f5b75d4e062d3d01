import os
from functools import cache
from pathlib import Path

import pytest
from support.projects import do_without

from pytest_verel.execution.detect_confinement import working_means

#: What each kind of machine leaves us, and how a run there names its means.
MACHINES = {
    "overlay": ("overlay+landlock+seccomp", "overlay+seccomp"),
    "ubuntu-or-docker": ("landlock-4+seccomp", "landlock+seccomp"),
    "floor": ("audit-hook", "audit-hook"),
}
#: As inside another confined run, or in a container that forbids a seccomp supervisor.
WITHOUT_SECCOMP = {
    "overlay-alone": ("overlay", "overlay+audit-hook"),
    "landlock-alone": ("landlock-4", "landlock+audit-hook"),
}


@cache
def _works(limit):
    return working_means(Path.cwd(), {**os.environ, "VEREL_CONFINEMENT": limit})


def _use(limit, name, monkeypatch):
    if _works(limit) != name:
        do_without(f"this machine has no {name}")
    monkeypatch.setenv("VEREL_CONFINEMENT", limit)
    return name


@pytest.fixture(params=MACHINES)
def means(request, monkeypatch):
    return _use(*MACHINES[request.param], monkeypatch)


@pytest.fixture(params=MACHINES | WITHOUT_SECCOMP)
def any_means(request, monkeypatch):
    return _use(*(MACHINES | WITHOUT_SECCOMP)[request.param], monkeypatch)


@pytest.fixture
def no_overlay(monkeypatch):
    """Where a write outside the private folders is refused, and not absorbed."""
    return _use(*MACHINES["ubuntu-or-docker"], monkeypatch)


@pytest.fixture(autouse=True)
def _own_home(home):
    """These tests try to do harm, so none of them gets the real home folder."""


@pytest.fixture
def change(folder):
    """Commit `base`, and make a change to it on a branch. A text of None deletes the file."""

    def make(base, files, *, verel=""):
        folder.configure(verel=verel, skip=["smell", "secrets"]).write(base).start_branch()
        for path in (path for path, text in files.items() if text is None):
            (folder / path).unlink()
        return folder.write({path: text for path, text in files.items() if text is not None})

    return make
