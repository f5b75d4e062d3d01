import pytest
from support.projects import needs

from pytest_verel.system import environment_digest


@pytest.fixture(autouse=True)
def _dbos():
    needs(module="dbos")


@pytest.fixture(autouse=True)
def _no_editable_installs(monkeypatch):
    """Or each `Runner` in this process would list all of this repository, for no test's sake."""
    monkeypatch.setattr(environment_digest, "editable_folders", lambda interpreter: ())


@pytest.fixture
def project(folder):
    return folder.populate().configure(skip=["integrity"]).start_branch()
