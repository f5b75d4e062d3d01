import os

import pytest

from pytest_verel.bus.digests import digest
from pytest_verel.system.inputs import Checkout


@pytest.fixture
def warm_up(warm_mypy, tmp_path):
    """Give the gates of a project in git a mypy that has analysed the builtins already."""

    def give_cache(project):
        checkout = Checkout.at(project.root, os.environ)
        caches = checkout.repository.path("verel") / "cache"
        caches.mkdir(parents=True)
        (tmp_path / "cache").rename(caches / digest(checkout.prefix)[:12])
        return project

    return give_cache
