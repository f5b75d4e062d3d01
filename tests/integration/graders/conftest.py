import shutil
from functools import cache

import pytest
from support.projects import MYPY, Project


@pytest.fixture
def warm_mypy_for(tmp_path, _mypy_caches):
    """As `warm_mypy`, for a mypy with these settings. Under other options it would start anew."""

    def warm(settings=""):
        shutil.rmtree(tmp_path / "cache", ignore_errors=True)
        shutil.copytree(_mypy_caches(settings), tmp_path / "cache")

    return warm


@pytest.fixture(scope="session")
def _mypy_caches(tmp_path_factory):
    @cache
    def cache_for(settings):
        home = tmp_path_factory.mktemp("mypy")
        files = {"mypy.ini": f"[mypy]\n{settings}", "warm_up.py": ""}
        Project(home / "project").write(files).grade(MYPY)
        return home / "cache"

    return cache_for
