import pytest
from support.projects import Project

from verel_hooks import api


@pytest.fixture
def hooked(project):
    """A project with the native hooks."""
    assert api.install(project.root)["error"] is None
    return project


@pytest.fixture
def origin(project, tmp_path):
    """The project's remote, which has `main`."""
    remote = Project(tmp_path / "origin")
    remote.git("init", "--bare", "--initial-branch=main")
    project.git("remote", "add", "origin", remote.root)
    project.git("push", "--no-verify", "origin", "main")
    return remote
