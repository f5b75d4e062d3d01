import pytest
from support.projects import needs


@pytest.fixture(autouse=True)
def _dbos():
    needs(module="dbos")


@pytest.fixture
def project(folder):
    return folder.populate().configure(skip=["integrity"]).start_branch()
